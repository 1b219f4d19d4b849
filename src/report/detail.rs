//! What budgets, comparisons and the text need to know of a segment beyond its JSON.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::code::{CycleParts, LateCode};
use super::{CycleChart, Figure};
use crate::model::system::Tegrastats;
use crate::model::{Metric, Moment, Nanos};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Detail {
    /// How many of a trace's steps were stalls, and how often they came if they have a period.
    pub stalled_steps: u64,
    pub period_of_steps: Option<Nanos>,
    /// How many samples had each metric.
    pub metric_samples: BTreeMap<Metric, u64>,
    /// The figures that budgets ask for.
    pub budgeted: BTreeMap<(Metric, Figure), Budgeted>,
    /// The most that each of those can be, given the samples that were lost. Absent without a bound.
    pub budgeted_at_worst: BTreeMap<(Metric, Figure), Nanos>,
    /// Between which values the compared percentiles of the population lie, given so many samples.
    pub confidence_intervals: BTreeMap<(Metric, Figure), (Nanos, Nanos)>,
    /// The unit that all lengths are rounded to.
    pub resolution: Nanos,
    /// How late the launch alone must be to make a stall, where that is judged apart.
    pub launch_margin: Option<Nanos>,
    /// The segment in up to 32 equal parts, which show how steady it was.
    pub bins: Vec<TimeBin>,
    pub occasions: Occasions,
    /// The median time between one cycle of a loop and the next.
    pub idle: Option<Nanos>,
    /// Those of a log's absent cycles for which the loop stood idle.
    pub never_came: u64,
    pub chart: Option<CycleChart>,
    pub tegrastats: Option<Arc<Tegrastats>>,
    /// For the latest stalls of a watched program, by their beginning.
    pub late_cycles: Vec<(Moment, CycleParts)>,
    /// What was seen in those on the host.
    pub late_code: Vec<Arc<LateCode>>,
}

/// A figure for which unfinished samples rank as the longest of all.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Budgeted {
    Exactly(Nanos),
    /// It falls on an unfinished sample. This is the figure of the others.
    AtLeast(Nanos),
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct TimeBin {
    pub time_lost: Nanos,
    /// Unknown where nothing was measured.
    pub usual: Option<Nanos>,
}

/// How often there were stalls over each of some sizes. A burst is one occasion.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Occasions {
    pub all: [u64; Self::SIZES.len()],
    pub in_queue: [u64; Self::SIZES.len()],
}

impl Occasions {
    pub const SIZES: [Nanos; 5] = [
        Nanos::micros(150),
        Nanos::micros(500),
        Nanos::millis(2),
        Nanos::millis(10),
        Nanos::millis(50),
    ];
    /// A stall this long after an occasion began is a new one.
    pub const APART: Nanos = Nanos::millis(90);
}
