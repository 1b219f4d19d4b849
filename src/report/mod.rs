//! What analysis found, as the one type that the dashboard, the text and the JSON all render.

pub mod budget;
pub mod charts;
pub mod code;
pub mod compare;
mod culprits;
pub mod cycle;
mod detail;
pub mod diagnosis;
pub mod doctor;
pub mod document;
mod figure;
pub mod files;
mod finding;
pub mod kernels;
mod late_cycle;
mod levels;
mod live;
pub mod pace;
pub mod remedy;
pub mod sections;
mod segment;
pub mod selftest;
mod stage;
pub mod steps;
pub mod sweep;
pub mod system;
pub mod trace;
pub mod words;

pub use detail::{Budgeted, Detail, Occasions, TimeBin};
pub use figure::Figure;
pub use finding::{Cause, Confidence, Diagnosis, Finding, Process, Status};
pub use levels::{AfterPauses, Cell, CycleChart, Hole, Mode, Shift, SlowSpell};
pub use live::{Child, Health, Live, Playback, Recording};
#[cfg(test)]
pub use segment::Share;
pub use segment::{
    Blocked, Deadline, Figures, Period, Report, SegmentReport, Span, Stall, StallPattern, Stalls,
    Thresholds,
};
pub use stage::{CycleIndex, Stage};

/// The version of every JSON document.
pub const SCHEMA: u32 = 1;
