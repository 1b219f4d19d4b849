//! Turns events into a report. Pure: no CUDA, terminal, file or clock.
//!
//! An `Analyzer` keeps one `OpenSegment` for each subject. There, samples give `metrics`, `stalls`,
//! `periods` and `levels`, while `evidence` gathers what else went on. `causes` makes findings of
//! all that.

mod analyzer;
pub mod budget;
mod causes;
pub mod charts;
mod code;
pub mod compare;
mod cycles;
mod ended;
mod evidence;
mod levels;
mod metrics;
mod options;
mod parts;
mod periods;
mod segment;
mod stages;
mod stalls;
mod statistics;
pub mod sweep;
#[cfg(test)]
mod tests;
pub mod trace;
mod undone;

pub use analyzer::Analyzer;
pub use options::Options;
