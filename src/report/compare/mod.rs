//! B judged against A. Field names are a contract with scripts.

mod document;
mod parts;
mod reason;

pub use self::document::{document, page};
pub use parts::{PartChange, PartKind};
pub use reason::{Handicap, Reason, Unproven, Which};

use serde::Serialize;
use strum::Display;

use super::{Deadline, Period};
use crate::model::{Nanos, RunInfo, SegmentId, Subject};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Comparison {
    pub schema: u32,
    #[serde(flatten)]
    pub judgement: Judgement,
    pub a: RunSummary,
    pub b: RunSummary,
    /// Only for runs that probed several at once.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub devices: Vec<DeviceVerdict>,
    /// The kernels and functions that account for a change in the usual cycle.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<PartChange>,
    /// In the knobs, the device and the machine.
    pub differences: Vec<SetupDifference>,
    /// Reasons not to trust the figures of the segments that were compared.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub doubts: Vec<String>,
    pub warnings: Vec<String>,
}

/// What two segments alone say.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Judgement {
    pub verdict: Verdict,
    /// What decided it.
    pub reason: Reason,
    pub figures: Vec<Pair>,
    /// The verdict on the stalls alone.
    pub stalls: Verdict,
    /// The verdict on the misses alone, with `--deadline`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub misses: Option<Verdict>,
    pub periods: PeriodChanges,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, Serialize)]
#[strum(serialize_all = "lowercase")]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Better,
    Worse,
    /// No more apart than two runs of the same thing.
    Same,
    Inconclusive,
}

/// One figure of both runs.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Pair {
    /// Such as "launch.p99".
    pub figure: String,
    #[serde(rename = "a_ns")]
    pub a: Nanos,
    #[serde(rename = "b_ns")]
    pub b: Nanos,
    /// Absent for a figure that is only shown.
    pub verdict: Option<Verdict>,
}

/// Harmless periods are left out.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct PeriodChanges {
    pub came: Vec<Period>,
    pub went: Vec<Period>,
    /// As they are in B.
    pub stayed: Vec<Period>,
    /// In one run, while the other had too little chance to show them.
    pub undecided: Vec<Period>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct DeviceVerdict {
    pub device: String,
    /// Absent for a run that lacks the device.
    pub segment_a: Option<SegmentId>,
    pub segment_b: Option<SegmentId>,
    pub verdict: Verdict,
    pub reason: Reason,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct RunSummary {
    pub name: String,
    pub source: RunInfo,
    pub segment: SegmentId,
    pub subject: Subject,
    pub samples: u64,
    #[serde(rename = "measured_ns")]
    pub measured: Nanos,
    pub stalls: u64,
    #[serde(rename = "time_lost_ns")]
    pub time_lost: Nanos,
    /// Of the measured time, from 0 to 1.
    pub share_lost: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deadline: Option<Deadline>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct SetupDifference {
    pub what: String,
    pub a: String,
    pub b: String,
}
