//! Decides when the next round is due.

use crate::model::{Knobs, Moment, Nanos, Rate};

pub struct Pacer {
    rate: Rate,
    idle_gap: Option<Nanos>,
    threads: i64,
    random: fastrand::Rng,
}

impl Pacer {
    pub fn new(knobs: &Knobs, random: fastrand::Rng) -> Self {
        let (rate, idle_gap) = (knobs.rate, knobs.experiment.idle_gap);
        Self { rate, idle_gap, threads: knobs.threads.into(), random }
    }

    /// `last` was the previous round's due time, and the thread has been `free` since then.
    #[inline]
    pub fn next(&mut self, last: Moment, free: Moment, auto_interval: Nanos) -> Moment {
        let interval = match (self.idle_gap, self.rate) {
            (Some(gap), _) => return free + gap,
            (None, Rate::Max) => return free,
            (None, Rate::Auto) => auto_interval,
            (None, Rate::Hertz(hertz)) => Nanos::from_f64(1e9 / hertz),
        };
        // A fixed interval would lock phase with a periodic rival. Launches that a stall has
        // swallowed are not made up for.
        (last + (interval * self.threads).scaled(0.5 + self.random.f64())).max(free)
    }

    /// The first round after a start or a halt. Threads are spread out; a single one is prompt.
    pub fn first(&mut self, now: Moment, auto_interval: Nanos) -> Moment {
        let next = self.next(now, now, auto_interval);
        match self.idle_gap {
            Some(_) => next,
            None => {
                now + (next - now).scaled(self.random.f64() * (1.0 - 1.0 / self.threads as f64))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pacer(threads: u16) -> Pacer {
        let knobs = Knobs { rate: Rate::Hertz(1_000.0), threads, ..Knobs::default() };
        Pacer::new(&knobs, fastrand::Rng::with_seed(1))
    }

    #[test]
    fn dithers_by_half_around_a_rate_that_threads_share() {
        let mut pacer = pacer(4);
        let gaps: Vec<i64> =
            (0..10_000).map(|_| pacer.next(Moment(0), Moment(0), Nanos::ZERO).0).collect();
        let (least, most) = (*gaps.iter().min().unwrap(), *gaps.iter().max().unwrap());
        assert!((2_000_000..2_100_000).contains(&least) && (5_900_000..=6_000_000).contains(&most));
        assert!((gaps.iter().sum::<i64>() / 10_000 - 4_000_000).abs() < 40_000);
    }

    #[test]
    fn fires_no_burst_after_a_stall() {
        let (mut pacer, free) = (pacer(1), Moment(50_000_000));
        let first = pacer.next(Moment(0), free, Nanos::ZERO);
        assert_eq!(first, free);
        assert!(pacer.next(first, first, Nanos::ZERO) - first >= Nanos::micros(500));
    }
}
