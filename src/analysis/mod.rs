//! Turns events into a report. Pure: no CUDA, terminal, file or clock.

mod analyzer;
mod budget;
pub mod causes;
pub mod charts;
pub mod compare;
mod cycle_log;
mod cycles;
mod ended;
mod levels;
mod metrics;
pub mod odd_one_out;
mod order;
mod periods;
mod ring;
mod segment;
mod stalls;
pub mod sweep;
#[cfg(test)]
mod tests;
pub mod trace;
mod widest_span;

pub use analyzer::{Analyzer, Options};
pub use budget::Budget;
