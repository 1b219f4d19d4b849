//! Connects a source to analysis, the recording and whoever shows the result.

pub mod destination;
mod gpu;
pub mod input;
pub mod live;
pub mod recorder;
pub mod replay;
pub mod run;
mod simulated;
mod source;
pub mod sweep;

pub use source::{Flow, Origin, Source, Tempo};
