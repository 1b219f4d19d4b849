//! A profiler trace of the user's own program, whatever its file format.

mod facts;
mod names;
mod records;
mod steps;

use std::path::PathBuf;

pub use facts::{
    Beside, KernelFigures, LateLaunches, NamedLaunch, OtherGpu, Overview, Share, TraceFacts,
    Unpaired, Waits,
};
pub use names::{Name, Names};
pub use records::{
    Activity, ActivityKind, Call, Format, Gpu, Operation, OperationKind, Role, Span, StepRange,
    StreamWait, Trace,
};

pub use steps::{Activities, SlowSteps, Step, StepSummary, StepWork};

use super::{LogOptions, Moment, Nanos};

/// The GPU takes up to this long to go from one kernel to the next. A kernel that starts so soon
/// after other work ends was probably waiting for it.
pub const HANDOVER: Nanos = Nanos::micros(20);

/// Which launches of a trace to look at. The default keeps them all.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TraceFilter {
    pub devices: Vec<u32>,
    /// A process id, or a part of a process's name.
    pub process: Option<String>,
    /// A part of a kernel's name, in any letter case.
    pub kernel: Option<String>,
    /// Bounds on when the launch call began.
    pub from: Option<Moment>,
    pub to: Option<Moment>,
    /// The name of the range that is a step, in place of `ProfilerStep`.
    pub cycle: Option<String>,
    pub log: LogOptions,
    /// A file of tegrastats from the same run.
    pub tegrastats: Option<PathBuf>,
}

impl TraceFilter {
    /// Whether a range is a step. Its name may go on with a number, as in "frame 12".
    pub fn is_step(&self, name: &[u8]) -> bool {
        let wanted = self.cycle.as_deref().unwrap_or("ProfilerStep#");
        let rest = name.strip_prefix(wanted.as_bytes()).map(<[u8]>::trim_ascii_start);
        let is_word = |rest: &[u8]| match rest {
            [b'_' | b'-' | b'.' | b':' | b'/', next, ..] | [next, ..] => next.is_ascii_alphabetic(),
            [] => false,
        };
        rest.is_some_and(|rest| !is_word(rest))
    }

    pub fn has_process(&self, pid: u32, name: Option<&String>) -> bool {
        self.process.as_ref().is_none_or(|wanted| match wanted.parse::<u32>() {
            Ok(wanted) => wanted == pid,
            Err(_) => name.is_some_and(|name| name.to_lowercase().contains(&wanted.to_lowercase())),
        })
    }

    pub fn has_device(&self, device: u32) -> bool {
        self.devices.is_empty() || self.devices.contains(&device)
    }

    pub fn covers(&self, moment: Moment) -> bool {
        self.from.is_none_or(|from| from <= moment) && self.to.is_none_or(|to| moment <= to)
    }
}
