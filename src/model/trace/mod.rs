//! A profiler trace of the user's own program, whatever its file format.

mod facts;
mod names;
mod records;

pub use facts::{
    Clue, KernelFigures, NamedLaunch, OtherGpu, Overview, Reason, Share, TraceFacts, Unpaired,
    Waits,
};
pub use names::{Name, Names};
pub use records::{
    Activity, ActivityKind, Call, Format, Gpu, Operation, OperationKind, Role, Span, StreamWait,
    Trace,
};

use super::{LogOptions, Moment};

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
    pub log: LogOptions,
}

impl TraceFilter {
    pub fn covers(&self, moment: Moment) -> bool {
        self.from.is_none_or(|from| from <= moment) && self.to.is_none_or(|to| moment <= to)
    }
}
