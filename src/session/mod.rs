//! Connects a source of events to analysis, to the outputs and to whoever shows the result.

pub mod annotator;
pub mod attach;
pub mod destination;
#[cfg(test)]
mod endurance;
pub mod from_calls;
mod gpu;
pub mod headless;
mod history;
pub mod input;
mod limited;
pub mod live;
mod measurement;
mod origin;
pub mod output_log;
pub mod outputs;
pub mod pipeline;
pub mod recorder;
pub mod replacement;
pub mod replay;
pub mod selftest;
mod simulated;
mod source;
pub mod sweep;
pub mod watch;

pub use gpu::too_slow;
pub use limited::Limited;
pub use measurement::{Ending, Measurement};
pub use origin::Origin;
pub use source::{Flow, Source, Tempo};
