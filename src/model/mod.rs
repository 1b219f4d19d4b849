//! The vocabulary that every other module shares. It depends on none of them.

mod bounded;
mod bulk;
#[path = "../../shim/calls.rs"]
mod calls;
mod command;
mod event;
pub mod facts;
mod failure;
pub mod gpu_work;
pub mod kernel_name;
mod knobs;
mod log;
mod own_wait;
pub mod pacing;
pub mod plausibility;
pub mod program;
pub mod quantiles;
mod reason;
mod sample;
mod sharing;
mod side;
pub mod stacks;
mod stepping;
pub mod stop;
mod subject;
pub mod system;
pub mod text;
mod time;
pub mod trace;

pub use bounded::{push_bounded, push_sparing_largest};
pub use bulk::{Bulk, Sharing};
pub use command::{Command, Plan};
pub use event::{
    ClockFit, ColdStep, Device, Event, GapReason, ProbeProcess, RunInfo, SegmentId, SegmentStart,
    SourceKind,
};
pub use failure::{Failure, FailureKind};
pub use knobs::{Experiment, Kernel, Knobs, Load, Memory, Pacing, Rate, Size, Wait};
pub use log::{LogOptions, MOST_LOOPS, Measure, StageName, StageTimes, TimeUnit};
pub use own_wait::OwnWait;
pub use reason::Reason;
pub use sample::{Metric, Phase, Point, Sample, TraceMark};
pub use sharing::{BEHIND_A_RIVAL, HOST_JITTER, LONGEST_TURN, SHORTEST_TIME_SLICE};
pub use side::Side;
pub use stepping::{Direction, Knob};
pub use subject::{LoopName, Subject};
pub use time::{Moment, Nanos};
