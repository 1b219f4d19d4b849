//! What a trace shows about one process on one device, beyond its samples.

use std::sync::Arc;

use serde::{Serialize, Serializer};

use super::{Format, Step, StepSummary, StepWork};
use crate::model::gpu_work::KernelCost;
use crate::model::{Event, Moment, Nanos, Phase, Reason};

/// Follows the start of its segment.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TraceFacts {
    pub format: Format,
    pub overview: Overview,
    /// Launches that were late on an idle GPU, by what the trace shows about them.
    pub late: Vec<LateLaunches>,
    /// The `queue` of the launches that found the GPU idle, if there are enough of them.
    pub idle_queue: Option<Waits>,
    /// The other GPUs of the trace, whatever the filter.
    pub other_gpus: Vec<OtherGpu>,
    /// How often the steps of the program's own loops come round.
    pub rhythms: Vec<Nanos>,
    /// By how much kernels ran longer than they do elsewhere, over those that did.
    pub overruns: Option<Share>,
    /// The launch calls that waited for room in the driver's queue.
    pub queue_full: Option<Share>,
    pub steps: Arc<[Step]>,
    /// The GPU work of each step, and the costliest kernels of a usual one.
    pub work: Vec<StepWork>,
    pub kernels: Vec<KernelCost>,
    /// The same steps as the cycles of a loop, in a segment of their own.
    pub cycles: Vec<Event>,
    /// The GPU's clock was off and has been aligned by the fastest launches. Stalls still show,
    /// but `launch` and `queue` are not known.
    pub realigned: bool,
    /// Kernels that seem to start before their call does: the profiler's clocks disagree.
    pub before_their_call: u64,
}

impl TraceFacts {
    /// Whether stalls with this period just follow the program's own steps, and so say nothing
    /// about the world outside it.
    pub fn is_own_rhythm(&self, period: Nanos, phase: Option<Phase>) -> bool {
        let from_outside = |late: &LateLaunches| {
            matches!(late.reason, Reason::OtherAllocation | Reason::Profiler) && late.launches >= 4
        };
        let is_alike = |&rhythm: &Nanos| (rhythm - period).max(period - rhythm) <= period / 100;
        let explained = phase == Some(Phase::Call) && self.late.iter().any(from_outside);
        !explained && self.rhythms.iter().any(is_alike)
    }
}

/// The part that reports show as it is. Field names are a contract with scripts.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Overview {
    pub pid: u32,
    pub process: Option<String>,
    pub launches: u64,
    pub graph_launches: u64,
    pub unpaired: Unpaired,
    /// Time behind the program's own earlier work, over the launches that had any.
    pub backlog: Option<Share>,
    /// Of those launches, the ones where timing alone suggests it.
    pub backlog_inferred: u64,
    /// `launch` less backlog, over all launches.
    pub idle_wait: Option<Share>,
    /// The share of the time, from 0 to 1, in which the program's work was on the GPU.
    pub gpu_busy: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub steps: Option<StepSummary>,
    /// By idle wait, worst first.
    pub worst_launches: Vec<NamedLaunch>,
    /// By idle wait beyond the usual, worst first.
    pub worst_kernels: Vec<KernelFigures>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Unpaired {
    pub kernels_without_call: u64,
    pub calls_without_kernel: u64,
}

/// One kind of waiting.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Share {
    pub launches: u64,
    #[serde(rename = "p50_ns")]
    pub p50: Nanos,
    #[serde(rename = "max_ns")]
    pub max: Nanos,
    #[serde(rename = "sum_ns")]
    pub sum: Nanos,
}

/// A launch, with all that it takes to find it in the profiler.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct NamedLaunch {
    /// For a graph, its first.
    pub kernel: String,
    /// How many the call started.
    pub kernels: u32,
    pub function: String,
    /// When the call began, on the profiler's timeline.
    #[serde(rename = "at_ns")]
    pub at: Moment,
    /// The same instant as the file gives it.
    pub timestamp_ns: i64,
    pub correlation: Option<u32>,
    pub tid: i64,
    pub stream: Option<u32>,
    #[serde(rename = "launch_ns")]
    pub launch: Nanos,
    #[serde(rename = "call_ns")]
    pub call: Nanos,
    #[serde(rename = "backlog_ns")]
    pub backlog: Nanos,
    #[serde(rename = "idle_wait_ns")]
    pub idle_wait: Nanos,
    /// Unknown when it was not late.
    #[serde(serialize_with = "with_trace_names")]
    pub reason: Option<Reason>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct KernelFigures {
    pub kernel: String,
    pub idle_wait: Share,
    /// Idle wait beyond the usual, summed over its late launches.
    #[serde(rename = "time_lost_ns")]
    pub time_lost: Nanos,
    /// When its worst launch began, on the profiler's timeline.
    #[serde(rename = "worst_at_ns")]
    pub worst_at: Moment,
}

/// A trace's JSON has names of its own for three of the reasons.
fn with_trace_names<S: Serializer>(reason: &Option<Reason>, to: S) -> Result<S::Ok, S::Error> {
    match reason {
        Some(Reason::OtherAllocation) => to.serialize_some("allocation"),
        Some(Reason::SlowCall) => to.serialize_some("call"),
        Some(Reason::GpuWait) => to.serialize_some("queue"),
        _ => reason.serialize(to),
    }
}

/// The late launches that have one reason.
#[derive(Clone, Debug, PartialEq)]
pub struct LateLaunches {
    pub reason: Reason,
    pub launches: u64,
    /// Idle wait beyond the usual. Launches that waited together count once.
    pub time_lost: Nanos,
    /// The median idle wait.
    pub typical: Nanos,
    pub worst: NamedLaunch,
    pub beside: Option<Beside>,
}

/// What the worst of some late launches overlaps.
#[derive(Clone, Debug, PartialEq)]
pub struct Beside {
    pub name: String,
    pub length: Nanos,
    pub tid: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Waits {
    pub count: u64,
    pub p50: Nanos,
    pub p90: Nanos,
    pub mean: Nanos,
}

#[derive(Clone, Debug, PartialEq)]
pub struct OtherGpu {
    pub index: u32,
    pub name: Option<String>,
    /// The median `queue` of the launches that found it idle.
    pub idle_queue: Nanos,
}
