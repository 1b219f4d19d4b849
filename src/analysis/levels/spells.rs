//! Keeps the slow spells that the stall detector took for new levels. In a long segment they are
//! too brief for a shift and too rare for a speed, and must not go untold.

use super::JudgedCycle;
use crate::model::{Moment, Nanos};
use crate::report::SlowSpell;

#[derive(Clone, Default)]
pub struct Spells {
    open: Option<SlowSpell>,
    costliest: Option<SlowSpell>,
    count: u64,
}

impl Spells {
    pub fn new_level(&mut self, at: Moment, before: Nanos, now: Nanos) {
        if let Some(open) = &mut self.open {
            open.during = open.during.max(now);
        } else if now > before {
            self.count += 1;
            self.open =
                Some(SlowSpell { at, duration: Nanos::ZERO, before, during: now, count: 0 });
        }
    }

    pub fn add(&mut self, cycle: &JudgedCycle) {
        let Some(open) = &mut self.open else { return };
        let halfway = (open.before + open.during) / 2;
        if cycle.usual < Some(halfway) {
            self.costliest = self.costliest();
            self.open = None;
        } else if cycle.length >= halfway {
            open.duration = cycle.begins + cycle.length - open.at;
        }
    }

    pub fn costliest(&self) -> Option<SlowSpell> {
        let cost = |spell: &SlowSpell| {
            spell.duration.scaled(1.0 - spell.before.as_f64() / spell.during.as_f64())
        };
        let worst = self.costliest.into_iter().chain(self.open).max_by_key(cost)?;
        Some(SlowSpell { count: self.count, ..worst })
    }
}
