//! Keeps the slow spells that the stall detector took for new levels. Their cycles are not counted
//! as stalls, and in a long segment they are too brief for a shift and too rare for a speed. So the
//! report would not mention them otherwise.

use super::JudgedCycle;
use crate::analysis::statistics::median;
use crate::model::{Moment, Nanos};
use crate::report::SlowSpell;

/// A spell's level is the median of at most so many of its cycles, evenly spread.
const KEPT: usize = 256;

#[derive(Clone, Default)]
pub struct Spells {
    /// The spell in progress. Its `during` is the level at which it began.
    open: Option<SlowSpell>,
    /// An even sample of the open spell's slow cycles: one in 2^`thinned`, out of `cycles` in all.
    lengths: Vec<Nanos>,
    thinned: u32,
    cycles: u64,
    costliest: Option<SlowSpell>,
    count: u64,
}

impl Spells {
    pub fn new_level(&mut self, at: Moment, before: Nanos, now: Nanos) {
        if self.open.is_none() && now > before {
            (self.lengths, self.thinned, self.cycles) = (Vec::new(), 0, 0);
            self.count += 1;
            self.open =
                Some(SlowSpell { at, duration: Nanos::ZERO, before, during: now, count: 0 });
        }
    }

    pub fn add(&mut self, cycle: &JudgedCycle) {
        let Some(open) = &mut self.open else { return };
        // The spell ends when the level is halfway back. That point is capped, since a spell may
        // begin with a peak far above the level at which it goes on.
        let halfway = ((open.before + open.during) / 2).min(open.before.scaled(1.5));
        if cycle.usual < Some(halfway) {
            self.costliest = self.costliest();
            self.open = None;
        } else if cycle.length >= halfway {
            open.duration = cycle.begins + cycle.length - open.at;
            if self.lengths.len() == KEPT {
                self.lengths = self.lengths.iter().copied().step_by(2).collect();
                self.thinned += 1;
            }
            self.lengths
                .extend(self.cycles.is_multiple_of(1 << self.thinned).then_some(cycle.length));
            self.cycles += 1;
        }
    }

    pub fn costliest(&self) -> Option<SlowSpell> {
        let cost = |spell: &SlowSpell| {
            spell.duration.scaled(1.0 - spell.before.as_f64() / spell.during.as_f64())
        };
        let level = median(self.lengths.iter().copied());
        let open = self.open.map(|open| SlowSpell { during: level.unwrap_or(open.during), ..open });
        let worst = self.costliest.into_iter().chain(open).max_by_key(cost)?;
        Some(SlowSpell { count: self.count, ..worst })
    }
}
