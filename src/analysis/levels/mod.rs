//! Describes a segment's speed, apart from its stalls. A *level* is the usual length of a cycle at
//! some time. This module finds whether the level shifts, whether the loop has several speeds, and
//! whether it is slow after a pause. `docs/levels.md` explains the methods.

mod chart;
mod history;
mod modes;
mod pauses;
mod shift;
mod spells;

use self::history::LevelHistory;
use self::pauses::Pauses;
use self::spells::Spells;
use super::statistics::{Distribution, median};
use crate::model::{Moment, Nanos, Subject};
use crate::report::{Hole, SegmentReport, SlowSpell};

const LEAST_HOLE: Nanos = Nanos::secs(1);

#[derive(Clone, Copy)]
pub struct JudgedCycle {
    pub begins: Moment,
    pub length: Nanos,
    /// The time since the thread's previous cycle ended.
    pub idle: Option<Nanos>,
    /// The usual length that the cycle was judged against.
    pub usual: Option<Nanos>,
    /// Whether the cycle was long enough to be a stall.
    pub slow: bool,
}

#[derive(Clone, Default)]
pub struct Levels {
    history: LevelHistory,
    /// The lengths of all cycles. They are kept only for a loop, since the probe's speeds and
    /// pauses come from its knobs.
    lengths: Option<Distribution>,
    pauses: Pauses,
    spells: Spells,
    /// From the first cycle's beginning to the latest end.
    span: Option<(Moment, Moment)>,
    longest_idle: Option<Hole>,
}

impl Levels {
    /// Returns `None` where each sample does different work, as in a trace, so that there is no
    /// level.
    pub fn new(subject: Subject) -> Option<Self> {
        let lengths = subject.is_a_loop().then(Distribution::default);
        subject.repeats_one_workload().then(|| Self { lengths, ..Self::default() })
    }

    /// Takes cycles in order of time.
    pub fn add(&mut self, cycle: JudgedCycle) {
        self.history.add(&cycle);
        let Some(lengths) = &mut self.lengths else { return };
        lengths.record(cycle.length);
        self.pauses.add(&cycle);
        self.spells.add(&cycle);
        let (_, ends) = self.span.get_or_insert((cycle.begins, cycle.begins));
        let idle = Hole { at: *ends, length: cycle.begins - *ends };
        *ends = (cycle.begins + cycle.length).max(*ends);
        if self.longest_idle.is_none_or(|longest| idle.length > longest.length) {
            self.longest_idle = Some(idle);
        }
    }

    /// Notes that the stall detector has switched to a new baseline for the cycles from `at` on.
    pub fn new_level(&mut self, at: Moment, before: Nanos, now: Nanos) {
        self.spells.new_level(at, before, now);
    }

    pub fn fill(&self, report: &mut SegmentReport) {
        let resolution = report.detail.resolution;
        let idle = median(self.history.buckets().iter().filter_map(|bucket| bucket.idle));
        if let Some(lengths) = &self.lengths {
            report.modes = modes::of(lengths, resolution);
            report.after_pauses = self.pauses.slowness();
            report.hole = self.hole(lengths.count()).filter(|_| report.after_pauses.is_none());
            report.detail.chart = chart::of(self.history.buckets());
            report.detail.idle = idle;
        }
        // A shift that happens several times is already reported as one of the loop's speeds.
        let shift = shift::of(&self.history, idle.unwrap_or_default(), resolution);
        report.shift = shift.filter(|shift| shift.times == 1 || report.modes.is_empty());
        let shifted = report.shift.map(|shift| shift.before.max(shift.after));
        let reported = shifted.max(report.modes.last().map(|slowest| slowest.p50));
        let is_much_slower = |spell: &SlowSpell| {
            reported.is_none_or(|reported| spell.during > reported.scaled(1.25))
        };
        report.slow_spell = self.spells.costliest().filter(is_much_slower);
    }

    /// The longest idle time, if it is a tenth of the segment and no part of the loop's rhythm.
    fn hole(&self, cycles: u64) -> Option<Hole> {
        let (hole, (begins, ends)) = (self.longest_idle?, self.span?);
        let interval = (ends - begins - hole.length).scaled(1.0 / cycles as f64);
        (hole.length > LEAST_HOLE.max((ends - begins) / 10).max(interval * 20)).then_some(hole)
    }
}
