//! Notices times that are too coarse, or too small, for what they measure.

use super::{Doubt, Flaw};
use crate::model::{Nanos, Subject};

/// Lengths are judged in windows, since times with a fixed number of digits coarsen as they grow.
const WINDOW: usize = 256;
/// Fewer lengths cannot show a pattern.
const FEWEST: usize = 20;
/// Reading the clock twice takes about 50 ns, so no real cycle is shorter than this.
const SHORTEST_POSSIBLE: Nanos = Nanos(100);

#[derive(Clone, Default)]
pub struct Rounding {
    window: Vec<Nanos>,
    closed: Tally,
}

/// Counts of samples.
#[derive(Clone, Copy, Default)]
struct Tally {
    zero: u64,
    tiny: u64,
    coarse: u64,
    /// The largest step that a coarse window was rounded to.
    step: Nanos,
}

impl Rounding {
    #[inline]
    pub fn record(&mut self, length: Nanos) {
        self.window.push(length);
        if self.window.len() == WINDOW {
            self.closed = self.tally();
            self.window.clear();
        }
    }

    pub fn unusable(&self, samples: u64) -> Option<(Flaw, String)> {
        let Tally { zero, tiny, .. } = self.tally();
        let share = |count: u64| 100 * count / samples;
        if samples < FEWEST as u64 {
            None
        } else if share(zero) > 50 {
            Some((Flaw::Rounded, format!("{}% of the rows take no time at all", share(zero))))
        } else {
            let text = format!("most rows take less than {SHORTEST_POSSIBLE}");
            (share(zero + tiny) > 50).then_some((Flaw::WrongUnit, text))
        }
    }

    pub fn doubt(&self, subject: Subject) -> Option<Doubt> {
        let Tally { coarse, step, .. } = self.tally();
        let some = subject.counted(coarse);
        let text = format!("the times of {some} are rounded to {step}, too coarsely to trust");
        (coarse > 0).then_some(Doubt {
            flaw: Flaw::Rounded,
            count: coarse,
            text,
            error: Some(step),
        })
    }

    fn tally(&self) -> Tally {
        let count = |length| self.window.iter().filter(|&&other| other == length).count();
        let is_common = |length| count(length) * 20 >= self.window.len();
        let is_tiny = |length: &&Nanos| (Nanos(1)..SHORTEST_POSSIBLE).contains(length);
        let mut tally = self.closed;
        tally.zero += count(Nanos::ZERO) as u64;
        tally.tiny += self.window.iter().filter(is_tiny).count() as u64;
        // Coarse times flicker between 0 and 1 step, or between 1 and 2 steps of a last digit.
        let step = Nanos(self.window.iter().fold(0, |step, length| gcd(step, length.0)));
        let is_digit = step.0 > 0 && 10_i64.pow(step.0.ilog10()) == step.0;
        let flickers =
            || is_common(Nanos::ZERO) || is_digit && is_common(step) && is_common(step * 2);
        if self.window.len() >= FEWEST && step >= Nanos::micros(1) && flickers() {
            tally.coarse += self.window.len() as u64;
            tally.step = tally.step.max(step);
        }
        tally
    }
}

fn gcd(one: i64, other: i64) -> i64 {
    if other == 0 || one == 1 { one } else { gcd(other, one % other) }
}
