//! Connects a source to analysis, the recording and whoever shows the result.

pub mod destination;
pub mod input;
pub mod live;
pub mod recorder;
pub mod replay;
mod simulated;
mod source;
pub mod sweep;

pub use source::{Flow, Origin, Source, Tempo};
