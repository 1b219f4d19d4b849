//! What the readers keep of a trace. Times are the file's own, and nothing is sorted.

use std::collections::BTreeMap;

use strum::Display;

use super::{Name, Names};
use crate::model::{Moment, Nanos};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Display)]
pub enum Format {
    #[default]
    #[strum(serialize = "Nsight Systems SQLite")]
    NsysSqlite,
    /// Has kernels and their calls only: no streams, copies or other calls.
    #[strum(serialize = "Nsight Systems CSV")]
    NsysCsv,
    #[strum(serialize = "PyTorch profiler JSON")]
    PyTorch,
}

#[derive(Debug, Default)]
pub struct Trace {
    pub format: Format,
    /// The timestamp at which the profiler's own timeline shows zero.
    pub origin: Moment,
    /// The wall-clock time of timestamp zero.
    pub zero_unix_ns: Option<i64>,
    pub names: Names,
    pub calls: Vec<Call>,
    pub operations: Vec<Operation>,
    pub waits: Vec<StreamWait>,
    pub activities: Vec<Activity>,
    pub processes: BTreeMap<u32, String>,
    /// By process and device. No process stands for all of them.
    pub gpus: BTreeMap<(Option<u32>, u32), Gpu>,
    /// The ranges that the program marked as its steps.
    pub steps: Vec<StepRange>,
    /// Calls and GPU work whose events are broken: how many, and where the first is.
    pub unreadable: Option<(u64, String)>,
    /// Records that the filter does not need were dropped, to save memory.
    pub pruned: bool,
    pub warnings: Vec<String>,
}

impl Trace {
    pub fn on_timeline(&self, timestamp: Moment) -> Moment {
        timestamp - self.origin.since_start()
    }

    pub fn gpu(&self, pid: u32, device: u32) -> Option<&Gpu> {
        self.gpus.get(&(Some(pid), device)).or_else(|| self.gpus.get(&(None, device)))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Gpu {
    pub name: Option<String>,
    pub multiprocessors: Option<u32>,
    pub compute_capability: Option<String>,
    pub integrated: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub start: Moment,
    pub end: Moment,
}

impl Span {
    pub fn lasting(start: Moment, length: Nanos) -> Self {
        Self { start, end: start + length }
    }

    pub fn length(self) -> Nanos {
        (self.end - self.start).max(Nanos::ZERO)
    }

    pub fn overlap(self, other: Self) -> Nanos {
        Self { start: self.start.max(other.start), end: self.end.min(other.end) }.length()
    }
}

/// A call to the CUDA runtime or driver.
#[derive(Clone, Copy, Debug)]
pub struct Call {
    pub span: Span,
    pub pid: u32,
    pub tid: i64,
    /// Shared, within a process, with the operations that it caused. 0 is none.
    pub correlation: u32,
    pub name: Name,
    pub role: Role,
}

/// Why a call matters. Calls without a role are not kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Launch,
    GraphLaunch,
    /// Starts a copy or a memset.
    Transfer,
    /// Allocates, frees, pins or maps memory.
    Allocation,
    /// Makes a stream wait for an event.
    EventWait,
    /// Makes a stream wait for something that traces do not show, such as a host function.
    Hold,
    /// Loads a module or a library of kernels.
    Load,
    /// Waits for all of the device's work.
    DeviceSync,
    StreamSync,
    EventSync,
}

impl Role {
    pub fn of(function: &str) -> Option<Self> {
        // The first match counts.
        const PARTS: [(&str, Option<Role>); 26] = [
            ("LaunchHostFunc", Some(Role::Hold)),
            ("AddCallback", Some(Role::Hold)),
            ("StreamWaitValue", Some(Role::Hold)),
            ("WaitExternalSemaphores", Some(Role::Hold)),
            ("StreamSynchronize", Some(Role::StreamSync)),
            ("EventSynchronize", Some(Role::EventSync)),
            ("Synchronize", Some(Role::DeviceSync)),
            ("ModuleLoad", Some(Role::Load)),
            ("LibraryLoad", Some(Role::Load)),
            ("GraphLaunch", Some(Role::GraphLaunch)),
            ("Graph", None),
            ("Get", None),
            ("Launch", Some(Role::Launch)),
            ("Memcpy", Some(Role::Transfer)),
            ("Memset", Some(Role::Transfer)),
            ("StreamWaitEvent", Some(Role::EventWait)),
            ("Malloc", Some(Role::Allocation)),
            ("Alloc", Some(Role::Allocation)),
            ("Free", Some(Role::Allocation)),
            ("HostRegister", Some(Role::Allocation)),
            ("HostUnregister", Some(Role::Allocation)),
            ("MemCreate", Some(Role::Allocation)),
            ("MemRelease", Some(Role::Allocation)),
            ("MemMap", Some(Role::Allocation)),
            ("MemUnmap", Some(Role::Allocation)),
            ("MemSetAccess", Some(Role::Allocation)),
        ];
        PARTS.iter().find(|(part, _)| function.contains(part))?.1
    }
}

/// Work on a GPU.
#[derive(Clone, Copy, Debug)]
pub struct Operation {
    pub span: Span,
    pub pid: u32,
    pub correlation: u32,
    pub name: Name,
    pub device: u32,
    /// Means nothing in a format without streams.
    pub stream: u32,
    /// The blocks in a kernel's grid. 0 is unknown.
    pub blocks: u32,
    pub kind: OperationKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OperationKind {
    /// Also a graph that was traced as a whole.
    Kernel,
    /// A copy or a memset.
    Transfer,
}

/// A `ProfilerStep`, or the range that `--cycle` names.
#[derive(Clone, Copy, Debug)]
pub struct StepRange {
    pub span: Span,
    pub pid: u32,
    pub name: Name,
}

/// A stream was told to wait for an event.
#[derive(Clone, Copy, Debug)]
pub struct StreamWait {
    pub at: Moment,
    pub pid: u32,
    pub stream: u32,
}

/// Something on the host, other than a CUDA call, that can hold a launch up.
#[derive(Clone, Copy, Debug)]
pub struct Activity {
    pub span: Span,
    pub pid: u32,
    pub tid: Option<i64>,
    pub name: Name,
    pub kind: ActivityKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ActivityKind {
    Ioctl,
    /// The profiler's own work.
    Profiler,
    /// The driver compiles or loads code.
    Loading,
    /// The driver waits for room in its queue of commands.
    QueueFull,
}

impl ActivityKind {
    /// Profilers list the driver's overhead together with their own.
    pub fn of_overhead(name: &str) -> Self {
        let name = name.to_lowercase();
        if name.contains("buffer full") {
            Self::QueueFull
        } else if ["loading", "jit", "compil"].iter().any(|word| name.contains(word)) {
            Self::Loading
        } else {
            Self::Profiler
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn calls_get_their_role_from_their_name() {
        let cases = [
            ("cudaLaunchKernelExC", Some(Role::Launch)),
            ("cuLaunchCooperativeKernel", Some(Role::Launch)),
            ("cuGraphLaunch_ptsz", Some(Role::GraphLaunch)),
            ("cudaLaunchHostFunc", Some(Role::Hold)),
            ("cuMemFreeHost", Some(Role::Allocation)),
            ("cuMemcpyHtoDAsync_v2", Some(Role::Transfer)),
            ("cudaGraphAddMemcpyNode", None),
            ("cuMemGetAllocationGranularity", None),
            ("cudaStreamSynchronize", Some(Role::StreamSync)),
            ("cuCtxSynchronize", Some(Role::DeviceSync)),
            ("cudaEventRecord", None),
        ];
        for (function, role) in cases {
            assert_eq!(Role::of(function), role, "{function}");
        }
    }
}
