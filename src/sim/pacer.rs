//! When a simulated thread's next round is due.

use super::noise::Noise;
use crate::model::{Knobs, Moment, Nanos, Rate};

const RAMP: Nanos = Nanos::millis(400);
/// How far `auto` lets waits behind another context run ahead of their allowance.
const CREDIT: Nanos = Nanos::millis(200);

pub struct Pacer {
    began: Moment,
    /// When the waits so far will have been paid for.
    debt_until: Moment,
    pub backing_off: bool,
}

impl Pacer {
    pub fn new(began: Moment) -> Self {
        Self { began, debt_until: began, backing_off: false }
    }

    /// Never before `free`, and counted from there after a stall: missed rounds are not made up.
    pub fn next(&mut self, knobs: &Knobs, due: Moment, free: Moment, noise: &mut Noise) -> Moment {
        if let Some(gap) = knobs.experiment.idle_gap {
            return free + gap;
        }
        let hertz = match knobs.rate {
            Rate::Max => return free,
            Rate::Hertz(hertz) => hertz,
            Rate::Auto if due - self.began < RAMP => {
                Rate::AUTO_HERTZ * ((due - self.began).as_f64() / RAMP.as_f64()).max(0.1)
            }
            Rate::Auto => Rate::AUTO_HERTZ,
        };
        let interval = noise.around(Nanos((1e9 * f64::from(knobs.threads) / hertz) as i64), 0.5);
        let next = if due + interval < free { free + interval } else { due + interval };
        let allowed = self.debt_until - CREDIT;
        if allowed > next {
            self.backing_off = true;
            return allowed + noise.around(Self::price(knobs) / 2, 1.0);
        }
        self.backing_off &= self.debt_until > next;
        next
    }

    /// Notes that a launch waited behind another context.
    pub fn waited(&mut self, knobs: &Knobs, at: Moment) {
        if knobs.rate == Rate::Auto {
            self.debt_until = self.debt_until.max(at) + Self::price(knobs);
        }
    }

    fn price(knobs: &Knobs) -> Nanos {
        Nanos::from_f64(1e9 * f64::from(knobs.threads) / Rate::AUTO_WAITS_PER_SECOND)
    }
}
