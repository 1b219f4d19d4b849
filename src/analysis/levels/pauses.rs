//! Tests whether the cycles that follow a pause are the slow ones.

use std::collections::BTreeMap;

use derive_more::{Add, AddAssign, Sum};

use super::JudgedCycle;
use crate::model::Nanos;
use crate::report::AfterPauses;

/// A shorter pause is not expected to let the CPU or the GPU go to sleep.
const SHORTEST: Nanos = Nanos::millis(2);
const FEWEST_SLOW: u64 = 3;
/// Stalls must be this many times as common after a pause as otherwise.
const CONTRAST: f64 = 10.0;

#[derive(Clone, Default)]
pub struct Pauses {
    /// The cycles, grouped by the idle time before them. Each class is twice as long as the one
    /// before.
    by_idle_time: BTreeMap<u32, Counts>,
    previous_stalled: bool,
}

#[derive(Clone, Copy, Default, Add, AddAssign, Sum)]
struct Counts {
    cycles: u64,
    slow: u64,
    /// Sums over the slow cycles.
    idle: Nanos,
    length: Nanos,
    excess: Nanos,
}

fn class(idle: Nanos) -> u32 {
    idle.0.max(1).ilog2()
}

impl Pauses {
    pub fn add(&mut self, cycle: &JudgedCycle) {
        // A stall can make a loop skip cycles, and then the pause is its effect.
        let after_a_stall = std::mem::replace(&mut self.previous_stalled, cycle.slow);
        let Some(idle) = cycle.idle.filter(|_| !after_a_stall) else { return };
        let counts = self.by_idle_time.entry(class(idle)).or_default();
        counts.cycles += 1;
        if let Some(usual) = cycle.usual.filter(|_| cycle.slow) {
            let length = cycle.length;
            *counts += Counts { cycles: 0, slow: 1, idle, length, excess: length - usual };
        }
    }

    /// Finds the length of pause that best separates the slow cycles from the others, and describes
    /// the cycles after such pauses if most of them are slow.
    pub fn slowness(&self) -> Option<AfterPauses> {
        let sum = |classes| self.by_idle_time.range(classes).map(|(_, &it)| it).sum::<Counts>();
        let (busy, paused) = self
            .by_idle_time
            .range(class(SHORTEST)..)
            .map(|(&from, _)| (sum(0..from), sum(from..u32::MAX)))
            .filter(|(busy, paused)| busy.cycles >= paused.cycles && paused.slow >= FEWEST_SLOW)
            .max_by_key(|(_, paused)| 2 * paused.slow as i64 - paused.cycles as i64)?;
        let mean = |sum: Nanos| sum / paused.slow as i64;
        (paused.share() >= 0.6 && paused.share() >= CONTRAST * busy.share()).then(|| AfterPauses {
            pauses: paused.cycles,
            slow: paused.slow,
            pause: mean(paused.idle),
            length: mean(paused.length),
            time_lost: paused.excess,
        })
    }
}

impl Counts {
    fn share(self) -> f64 {
        self.slow as f64 / self.cycles.max(1) as f64
    }
}
