//! What a trace shows about one process on one device, beyond its samples.

use serde::Serialize;

use super::Format;
use crate::model::{Moment, Nanos};

/// Follows the samples of its segment.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TraceFacts {
    pub format: Format,
    pub overview: Overview,
    /// Launches that were late on an idle GPU, by what the trace shows about them.
    pub clues: Vec<Clue>,
    /// The median `queue` of the launches that found the GPU idle, if there are enough of them.
    pub idle_queue: Option<Nanos>,
    /// The other GPUs of the trace, whatever the filter.
    pub fellows: Vec<Fellow>,
    /// How often the steps of the program's own loops come round.
    pub rhythms: Vec<Nanos>,
    pub interruptions: Option<Interruptions>,
    /// Launch calls that waited for room in the driver's queue.
    pub queue_full: u64,
    /// Kernels that seem to start before their call does: the profiler's clocks disagree.
    pub before_their_call: u64,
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
    pub reason: Option<Culprit>,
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

/// What the trace shows about a late launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Culprit {
    FirstUse,
    /// Its call overlaps another thread's allocation or free.
    Allocation,
    /// Its call sat in an `ioctl`.
    Ioctl,
    Profiler,
    /// The call launched a graph whose nodes the profiler follows one by one.
    NodeTracing,
    /// The kernel before it ran far longer than it does elsewhere.
    Interruption,
    /// Launches at this place in the program always follow a pause, and are always slow.
    AfterPause,
    /// Calls at this place in the program are always slow.
    RoutineCall,
    /// Kernels at this place in the program always start late.
    RoutineQueue,
    /// Nothing explains it, and the time went in the call.
    Call,
    /// Nothing explains it, and the time went after the call.
    Queue,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Clue {
    pub culprit: Culprit,
    pub launches: u64,
    /// Idle wait beyond the usual. Launches that waited together count once.
    pub time_lost: Nanos,
    /// The median idle wait.
    pub typical: Nanos,
    pub worst: NamedLaunch,
    /// What the worst one overlaps, in words.
    pub beside: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Fellow {
    pub device: u32,
    pub idle_queue: Nanos,
}

/// Kernels that ran far longer than they do elsewhere, at regular times.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interruptions {
    pub count: u64,
    pub period: Nanos,
    /// The median overrun.
    pub typical: Nanos,
    pub time_lost: Nanos,
    pub first: Moment,
    pub last: Moment,
    /// Minus the decimal logarithm of the chance that random times are this regular.
    pub significance: f64,
}
