//! What a loop gives the GPU to do, how a late cycle's work differed, and who else was on the GPU.
//!
//! Recordings keep these types as JSON. So names never change, and a new field has a default.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Nanos, Reason};

/// A graph goes by this name, since its kernels cannot be timed one by one. A cycle's further graphs
/// have a number after it.
pub const GRAPH: &str = "CUDA graph";

pub fn is_a_graph(name: &str) -> bool {
    name.starts_with(GRAPH)
}

/// One kernel's part of a usual cycle.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct KernelCost {
    pub name: Arc<str>,
    /// As a profiler shows it. Absent for a graph, and where the driver gives no names.
    pub full_name: Option<Arc<str>>,
    pub launches: u32,
    /// Of all those launches together.
    #[serde(rename = "time_ns")]
    pub time: Nanos,
}

/// How the work of a long cycle differed from that of a usual one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct UnusualWork {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compiled: Option<Compilation>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub more: Option<MoreWork>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grown: Option<GrownKernel>,
}

/// What a cycle did beyond its usual work, each with the time that it can have taken.
pub type Additions = [Option<(Reason, Nanos)>; 2];

impl UnusualWork {
    pub fn additions(&self) -> Additions {
        [
            self.compiled.as_ref().map(|it| (Reason::Compiling, it.worth)),
            self.more.as_ref().map(|it| (Reason::MoreWork, it.worth)),
        ]
    }
}

/// The signs that code was compiled, loaded or tried out during a cycle, in any thread.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Compilation {
    pub by: Compiler,
    /// How many kernels were launched for the first time.
    pub new_kernels: u32,
    /// One of those, or else a kernel that was tried out.
    pub kernel: Option<Arc<str>>,
    /// Calls that loaded code, and calls that allocated or freed.
    pub loads: u32,
    pub allocations: u32,
    /// Waits for events beyond the usual. An autotuner times each candidate that way.
    pub trials: u32,
    /// The most time that all this can have taken.
    #[serde(rename = "worth_ns")]
    pub worth: Nanos,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Compiler {
    /// cuDNN tries its algorithms on a new shape.
    CudnnSearch,
    TorchCompile,
    Xla,
    /// Any other code that times candidates against one another.
    Autotuner,
    /// The driver loads a kernel that was compiled beforehand.
    LazyLoading,
    /// Any other compiler that runs in the program, such as CuPy's or Numba's.
    #[default]
    #[serde(other)]
    Other,
}

/// The cycle launched more than a usual one, or costlier kernels in place of others.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct MoreWork {
    pub all: Launches,
    /// Those whose further launches took the most time, the costliest first.
    pub kernels: Vec<MoreOfAKernel>,
    /// The time that the further launches took, on the host or on the GPU.
    #[serde(rename = "worth_ns")]
    pub worth: Nanos,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct MoreOfAKernel {
    pub name: Arc<str>,
    pub launches: Launches,
    #[serde(rename = "worth_ns")]
    pub worth: Nanos,
}

/// A count in one cycle, beside the same count in a usual one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Launches {
    pub here: u32,
    pub usual: u32,
}

/// The kernel whose timed launches took the most time beyond their usual.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct GrownKernel {
    pub name: Arc<str>,
    /// The thread that launched it.
    pub tid: u32,
    #[serde(rename = "took_ns")]
    pub took: Nanos,
    #[serde(rename = "usual_ns")]
    pub usual: Nanos,
    /// Its part of a usual cycle's GPU time, from 0 to 1.
    pub share: f64,
}

/// One stream of one thread, in any of the watched processes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct GpuUser {
    pub pid: u32,
    /// The script, the node or the program.
    pub process: String,
    pub tid: u32,
    pub thread: Option<String>,
}

/// Work of another thread or stream that was unfinished when a cycle needed the GPU.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Neighbour {
    pub user: Arc<GpuUser>,
    /// For how much of the cycle it was unfinished.
    #[serde(rename = "overlap_ns")]
    pub overlap: Nanos,
    /// Its costliest kernel. Until its kernels have been timed, the one that it launches most.
    pub kernel: Arc<str>,
    pub is_timed: bool,
    /// It took far longer than it usually does, so something may have held it up too.
    pub is_stretched: bool,
    pub streams: Streams,
}

/// How a cycle's stream stands to a neighbour's in the same process.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Streams {
    /// They are one stream, or one is the legacy stream and the other synchronises with it.
    Shared,
    /// The cycle's stream has the same priority, or a lower one.
    NotPreferred,
    Preferred,
    #[default]
    #[serde(other)]
    Unknown,
}
