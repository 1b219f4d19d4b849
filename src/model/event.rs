//! The one stream that feeds analysis and recordings, whatever the source.
//!
//! Recordings keep these types as JSON. So names never change, and a new field has a default.

use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize};
use strum::Display;

use super::facts::{Fact, Observed};
use super::gpu_work::KernelCost;
use super::plausibility::Doubt;
use super::program::{Absence, Cycle, Pace, WatchedProcess};
use super::stacks::Looks;
use super::stop::{FailedCalls, Stop};
use super::system::{SystemEvent, Tegrastats};
use super::trace::TraceFacts;
use super::{Knobs, LoopName, Measure, Moment, Nanos, Phase, Sample, StageTimes, Subject};

/// Segments count from 0, in the order in which they start.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(transparent)]
pub struct SegmentId(pub u32);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    /// Always first.
    Run(RunInfo),
    /// Several segments can be open at once: one for each device, or for each loop of a program.
    #[serde(deserialize_with = "SegmentStart::read")]
    SegmentStart(Box<SegmentStart>),
    /// May never come: a probe can be killed and a file cut short.
    SegmentEnd {
        segment: SegmentId,
        at: Moment,
    },
    /// In order for each thread; threads interleave loosely. Where a batch ends means nothing.
    #[serde(skip)]
    Samples {
        segment: SegmentId,
        samples: Vec<Sample>,
    },
    /// The evidence about a watched program's cycles. It comes just before their samples.
    Cycles {
        segment: SegmentId,
        /// The loop's period, while it has a rhythm.
        #[serde(rename = "period_ns")]
        period: Option<Nanos>,
        cycles: Vec<Cycle>,
    },
    /// Where a usual cycle's GPU time goes, the costliest first. The latest replaces the others.
    Kernels {
        segment: SegmentId,
        kernels: Vec<KernelCost>,
    },
    /// The segment has proved to be a warm-up, or a part of a longer cycle. It counts for nothing.
    Withdrawn {
        segment: SegmentId,
    },
    /// How the loop keeps time from this moment on.
    Pace {
        segment: SegmentId,
        at: Moment,
        pace: Pace,
    },
    /// Cycles that fell due and never ran. It comes just before the sample of the next one that did.
    Absent {
        segment: SegmentId,
        #[serde(flatten)]
        absence: Absence,
    },
    /// What the cycles of a watched process were made from. Only `--record-calls` sends it.
    Facts {
        process: Observed,
        facts: Vec<Fact>,
    },
    /// Sent when a watched process opens the driver, about once a second, and when it ends.
    Process(WatchedProcess),
    /// What a watched process's threads were doing. It may come before or after their cycles.
    Stacks(Box<Looks>),
    /// Comes just before the samples whose stages it gives.
    Stages {
        segment: SegmentId,
        times: StageTimes,
    },
    /// Comes before the segment's end.
    Doubt {
        segment: SegmentId,
        doubt: Doubt,
    },
    /// Samples that were measured but found the channel full.
    Dropped {
        segment: SegmentId,
        at: Moment,
        count: u64,
    },
    Clock {
        segment: SegmentId,
        at: Moment,
        fit: ClockFit,
    },
    /// Nothing was measured here, for a reason of our own. It is never a stall.
    Gap {
        segment: SegmentId,
        from: Moment,
        to: Moment,
        reason: GapReason,
    },
    /// `--rate auto` began or stopped holding back for another context's sake.
    Backoff {
        segment: SegmentId,
        at: Moment,
        active: bool,
    },
    /// How many kernels of the bulk work finished during the segment. It comes just before the end.
    BulkWork {
        segment: SegmentId,
        kernels: u64,
    },
    /// A launch is still in flight. This repeats until its sample comes, if it ever does.
    Blocked {
        segment: SegmentId,
        since: Moment,
        at: Moment,
        phase: Phase,
    },
    /// The loop has ceased while its process lives. This repeats until a cycle comes, if one does.
    Stopped {
        segment: SegmentId,
        stop: Stop,
    },
    /// The loop's stop has proved to be a pause before more GPU work.
    StopWithdrawn {
        segment: SegmentId,
    },
    /// Cycles in a row in which this call was the first to fail. They have no samples.
    Failed {
        segment: SegmentId,
        cycles: FailedCalls,
    },
    /// All GPU work has stopped, until the next `Gap` with reason `Halt` or `SegmentStart`.
    Halted {
        at: Moment,
    },
    /// The knobs asked for could not be applied.
    Refused {
        at: Moment,
        reason: String,
    },
    /// Something that the user should read, such as a damaged block or a probe that died.
    Warning {
        text: String,
    },
    /// A part of the run is in no segment, and may have broken any budget. `what` is a clause, such
    /// as "the recording is damaged". A warning says what to do about it.
    Missing {
        what: String,
    },
    System(SystemEvent),
    /// Comes before the end of the segments that it is about.
    Tegrastats(Arc<Tegrastats>),
    #[serde(skip)]
    Trace {
        segment: SegmentId,
        facts: Box<TraceFacts>,
    },
}

impl Event {
    /// When the event became known, if it says.
    pub fn time(&self) -> Option<Moment> {
        match self {
            Self::Samples { samples, .. } => samples.iter().filter_map(Sample::ends).max(),
            Self::SegmentStart(start) => Some(start.at),
            Self::Stopped { stop, .. } => Some(stop.since + stop.so_far),
            Self::Failed { cycles, .. } => Some(cycles.first),
            Self::System(SystemEvent::Reading(reading)) => Some(reading.at),
            Self::SegmentEnd { at, .. }
            | Self::Clock { at, .. }
            | Self::Blocked { at, .. }
            | Self::Halted { at }
            | Self::Gap { to: at, .. } => Some(*at),
            _ => None,
        }
    }

    /// The segment that the event belongs to.
    pub fn segment_mut(&mut self) -> Option<&mut SegmentId> {
        match self {
            Self::SegmentStart(start) => Some(&mut start.id),
            Self::SegmentEnd { segment, .. }
            | Self::Samples { segment, .. }
            | Self::Cycles { segment, .. }
            | Self::Kernels { segment, .. }
            | Self::Withdrawn { segment }
            | Self::Pace { segment, .. }
            | Self::Absent { segment, .. }
            | Self::Stages { segment, .. }
            | Self::Doubt { segment, .. }
            | Self::Dropped { segment, .. }
            | Self::Clock { segment, .. }
            | Self::Gap { segment, .. }
            | Self::Backoff { segment, .. }
            | Self::BulkWork { segment, .. }
            | Self::Blocked { segment, .. }
            | Self::Stopped { segment, .. }
            | Self::StopWithdrawn { segment }
            | Self::Failed { segment, .. }
            | Self::Trace { segment, .. } => Some(segment),
            Self::Run(_)
            | Self::Process(_)
            | Self::Facts { .. }
            | Self::Stacks(_)
            | Self::Halted { .. }
            | Self::Refused { .. }
            | Self::Warning { .. }
            | Self::Missing { .. }
            | Self::Tegrastats(_)
            | Self::System(_) => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, Serialize, Deserialize)]
#[strum(serialize_all = "lowercase")]
#[serde(rename_all = "lowercase")]
pub enum SourceKind {
    Gpu,
    Simulated,
    Imported,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunInfo {
    pub kind: SourceKind,
    /// The scenario of a simulation, or the format of an imported file.
    pub detail: Option<String>,
    /// The wall-clock time of [`Moment::START`].
    pub started_unix_ns: Option<i64>,
    /// The gpulat that made the events.
    pub version: String,
}

impl RunInfo {
    pub fn new(kind: SourceKind, detail: Option<String>, started_unix_ns: Option<i64>) -> Self {
        Self { kind, detail, started_unix_ns, version: env!("CARGO_PKG_VERSION").to_owned() }
    }
}

/// Opens a series of comparable samples: one subject on one device, with one set of knobs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SegmentStart {
    pub id: SegmentId,
    pub at: Moment,
    pub subject: Subject,
    /// Only a watched program has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub program: Option<LoopName>,
    pub device: Option<Device>,
    /// The ones in effect. Only the probe has any.
    pub knobs: Option<Knobs>,
    pub probe: Option<ProbeProcess>,
    /// Whether the results were checked against the CPU's, and matched.
    pub verified: Option<bool>,
    /// First uses, timed while this segment was being set up.
    pub cold_start: Vec<ColdStep>,
    /// How the knobs were adapted to this device, in words.
    pub notes: Vec<String>,
    /// The names of the parts of a log's cycles.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub stages: Vec<String>,
    /// The log gives only durations, so its cycles are laid end to end. Idle time is unknown.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub untimed: bool,
    /// Its absent cycles come as events, so none is inferred from its samples.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub tells_absences: bool,
    /// Tells a log's loop from its others, such as "cam front".
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Measure::is_work")]
    pub measure: Measure,
}

impl SegmentStart {
    pub fn of_probe(knobs: Knobs) -> Self {
        Self { subject: Subject::Probe, knobs: Some(knobs), ..Self::default() }
    }

    /// Recordings up to 0.2.0 state no subject. In those, a segment with knobs is the probe's.
    fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Box<Self>, D::Error> {
        let mut start = Box::<Self>::deserialize(deserializer)?;
        if start.knobs.is_some() {
            start.subject = Subject::Probe;
        }
        Ok(start)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Device {
    pub index: u32,
    pub name: Option<String>,
    /// The CUDA version that the driver supports, such as "12.6".
    pub cuda_driver: Option<String>,
    pub compute_capability: Option<String>,
    /// As NVML spells it: "0000:01:00.0". CUDA and NVML may number devices differently.
    pub pci_bus_id: Option<String>,
    /// Whether the GPU shares the host's memory, as on a Jetson.
    pub integrated: Option<bool>,
}

/// The process that measures.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ProbeProcess {
    pub pid: u32,
    /// The kernel's ids of the submitting threads, indexed by `Sample::thread`.
    pub thread_ids: Vec<u32>,
    /// How many cores it may run on.
    pub cores: Option<u32>,
    pub mps_client: Option<bool>,
    pub lazy_loading: Option<bool>,
}

/// One step of starting up.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ColdStep {
    /// One of the constants of this type.
    pub step: String,
    #[serde(rename = "first_ns")]
    pub first: Nanos,
    /// The tenth time, for a step that was repeated.
    #[serde(rename = "tenth_ns")]
    pub tenth: Option<Nanos>,
}

impl ColdStep {
    pub const DRIVER: &str = "driver";
    pub const CONTEXT: &str = "context";
    pub const MODULE: &str = "module";
    pub const CUBLAS_HANDLE: &str = "cublas-handle";
    pub const ALLOCATION: &str = "allocation";
    pub const COPY: &str = "copy";
    /// A kernel launch, until its result is ready.
    pub const LAUNCH: &str = "launch";
    pub const CUBLAS_SGEMV: &str = "cublas-sgemv";
    pub const GRAPH_INSTANTIATE: &str = "graph-instantiate";
    pub const GRAPH_UPLOAD: &str = "graph-upload";
    /// The launch call of a graph alone.
    pub const GRAPH_LAUNCH: &str = "graph-launch";

    pub fn once(step: &str, took: Nanos) -> Self {
        Self { step: step.to_owned(), first: took, tenth: None }
    }
}

/// How well device time maps to host time.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ClockFit {
    #[serde(rename = "error_bound_ns")]
    pub error_bound: Nanos,
    #[serde(rename = "tick_ns")]
    pub tick: Nanos,
    /// Unknown until two calibrations lie far enough apart.
    pub drift_ppm: Option<f64>,
    /// The GPU's core clock during the calibration, which follows a measured launch at once.
    pub gpu_mhz: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GapReason {
    Calibration,
    Halt,
    /// `--rate auto` stayed off the GPU to spare a neighbour. A long rest comes in several gaps.
    Rest,
    /// Other knobs were tried and refused.
    Switching,
    /// The samples of this stretch could not be placed in time, or read.
    Lost,
}
