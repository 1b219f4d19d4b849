//! Tests whether the cycles that follow a pause are the slow ones.

use super::Cycle;
use crate::model::Nanos;
use crate::report::AfterPauses;

/// Idle times are sorted into classes, each twice as long as the one before.
const CLASSES: usize = 64;
/// Shorter pauses leave everything awake.
const SHORTEST: Nanos = Nanos::millis(2);
const FEWEST_SLOW: u64 = 3;
/// Stalls must be this many times as common after a pause as otherwise.
const CONTRAST: f64 = 10.0;

#[derive(Clone)]
pub struct Pauses {
    by_idle_time: [Tally; CLASSES],
    previous_stalled: bool,
}

#[derive(Clone, Copy, Default)]
struct Tally {
    cycles: u64,
    slow: u64,
    /// Sums over the slow ones.
    idle: Nanos,
    length: Nanos,
    excess: Nanos,
}

impl Default for Pauses {
    fn default() -> Self {
        Self { by_idle_time: [Tally::default(); CLASSES], previous_stalled: false }
    }
}

fn class(idle: Nanos) -> usize {
    idle.0.max(1).ilog2() as usize
}

impl Pauses {
    pub fn add(&mut self, cycle: &Cycle) {
        // A stall can make a loop skip cycles, and then the pause is its effect.
        let after_a_stall = std::mem::replace(&mut self.previous_stalled, cycle.excess.is_some());
        let Some(idle) = cycle.idle.filter(|_| !after_a_stall) else { return };
        let slow = |excess| Tally { cycles: 1, slow: 1, idle, length: cycle.length, excess };
        let tally = &mut self.by_idle_time[class(idle)];
        *tally = tally.plus(cycle.excess.map_or(Tally { cycles: 1, ..Tally::default() }, slow));
    }

    /// For the length of pause that best divides the slow cycles from the others.
    pub fn slowness(&self) -> Option<AfterPauses> {
        let sum = |classes: &[Tally]| classes.iter().copied().fold(Tally::default(), Tally::plus);
        let divisions = (class(SHORTEST)..CLASSES).map(|from| self.by_idle_time.split_at(from));
        let (busy, paused) = divisions
            .map(|(busy, paused)| (sum(busy), sum(paused)))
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

impl Tally {
    fn plus(self, other: Self) -> Self {
        Self {
            cycles: self.cycles + other.cycles,
            slow: self.slow + other.slow,
            idle: self.idle + other.idle,
            length: self.length + other.length,
            excess: self.excess + other.excess,
        }
    }

    fn share(self) -> f64 {
        self.slow as f64 / self.cycles.max(1) as f64
    }
}
