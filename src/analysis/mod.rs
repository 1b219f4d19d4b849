//! Turns events into a report. Pure: no CUDA, terminal, file or clock.

mod analyzer;
pub mod causes;
pub mod charts;
mod metrics;
mod order;
mod periods;
mod segment;
mod stalls;
pub mod sweep;
pub mod trace;

pub use analyzer::{Analyzer, Options};
