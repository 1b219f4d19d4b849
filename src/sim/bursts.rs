//! Something that is busy once in each cycle, as a pure function of time.

use super::noise::Noise;
use crate::model::{Moment, Nanos};

#[derive(Clone, Copy, Debug)]
pub struct Bursts {
    pub period: Nanos,
    pub length: Nanos,
    /// The share by which lengths differ.
    spread: f64,
    /// How late in its cycle a burst may begin.
    jitter: Nanos,
    /// Where the first cycle begins.
    offset: Nanos,
    seed: u64,
}

impl Bursts {
    pub const fn every(period: Nanos, length: Nanos) -> Self {
        Self { period, length, spread: 0.03, jitter: Nanos::micros(60), offset: Nanos(0), seed: 0 }
    }

    /// Bursts that fall anywhere in each cycle, so that no period shows.
    pub const fn irregular(mean_interval: Nanos, length: Nanos) -> Self {
        let jitter = Nanos(mean_interval.0 - 2 * length.0);
        Self { spread: 0.8, jitter, ..Self::every(mean_interval, length) }
    }

    pub const fn spread(self, spread: f64) -> Self {
        Self { spread, ..self }
    }

    pub fn seeded(self, noise: &mut Noise) -> Self {
        Self { offset: self.period.scaled(noise.between(0.1, 0.9)), seed: noise.seed(), ..self }
    }

    /// When the burst that covers `at` ends, if one does.
    #[inline]
    pub fn busy_until(&self, at: Moment) -> Option<Moment> {
        let since = at.0 - self.offset.0;
        if since < 0 || since % self.period.0 > self.jitter.0 + 2 * self.length.0 {
            return None;
        }
        let (from, to) = self.burst(since / self.period.0);
        (from <= at && at < to).then_some(to)
    }

    /// The bursts that overlap a stretch of time.
    pub fn during(&self, from: Moment, to: Moment) -> impl Iterator<Item = (Moment, Moment)> {
        let cycle = |at: Moment| (at.0 - self.offset.0).div_euclid(self.period.0);
        (cycle(from).max(0)..=cycle(to))
            .map(|cycle| self.burst(cycle))
            .filter(move |&(begins, ends)| begins < to && ends > from)
    }

    fn burst(&self, cycle: i64) -> (Moment, Moment) {
        let mut noise = Noise::new(self.seed ^ (cycle as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15));
        let late = self.jitter.scaled(noise.between(0.0, 1.0));
        let begins = Moment::START + self.offset + self.period * cycle + late;
        (begins, begins + noise.around(self.length, self.spread))
    }
}
