//! A diagnosis in words, as the dashboard, the text and the JSON show it.

use serde::Serialize;
use strum::Display;

use super::code::Code;
use super::kernels::BlamedKernel;
use crate::model::Nanos;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Diagnosis {
    /// One plain sentence.
    pub verdict: String,
    pub status: Status,
    /// Worst first: recurring trouble before one-off costs, and then by time lost.
    pub findings: Vec<Finding>,
    /// The baseline beside reference figures, or that there are none for this hardware.
    pub baseline: Option<String>,
    /// For stalls of unknown cause.
    pub ruled_out: Vec<String>,
    pub next_steps: Vec<String>,
}

/// What kind of sentence the verdict is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// There are too few samples to judge, or they are too far apart.
    #[default]
    Undecided,
    Fine,
    /// There are stalls, but too few and too short for a finding.
    Stalls,
    /// Something is wrong, with or without a finding.
    Trouble,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Finding {
    pub cause: Cause,
    pub confidence: Confidence,
    /// What happens, in one sentence.
    pub summary: String,
    #[serde(rename = "time_lost_ns")]
    pub time_lost: Option<Nanos>,
    pub processes: Vec<Process>,
    /// The code to blame, the likeliest first.
    pub code: Vec<Code>,
    /// The GPU work to blame, the likeliest first.
    pub kernels: Vec<BlamedKernel>,
    pub evidence: Vec<String>,
    pub fix: String,
    pub side_effects: Option<String>,
    pub undo: Option<String>,
}

/// The name of a cause, such as `gpu-contention`. The list of rules gives the names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Cause(pub &'static str);

impl std::fmt::Display for Cause {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.pad(self.0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, Serialize)]
#[strum(serialize_all = "lowercase")]
#[serde(rename_all = "lowercase")]
pub enum Confidence {
    /// A suspect merely exists.
    Possible,
    /// The signature is clear.
    Likely,
    /// Independent evidence agrees.
    Confirmed,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Process {
    pub pid: u32,
    pub name: String,
}
