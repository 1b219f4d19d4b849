//! Turns events into a report. Pure: no CUDA, terminal, file or clock.

mod analyzer;
mod budget;
pub mod causes;
pub mod charts;
pub mod compare;
mod extent;
mod metrics;
mod order;
mod periods;
mod segment;
mod stalls;
pub mod sweep;
#[cfg(test)]
mod tests;
pub mod trace;

pub use analyzer::{Analyzer, Options};
pub use budget::Budget;
