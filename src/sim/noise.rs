//! The simulator's random numbers.

use crate::model::Nanos;

pub struct Noise(fastrand::Rng);

impl Noise {
    pub fn new(seed: u64) -> Self {
        Self(fastrand::Rng::with_seed(seed))
    }

    /// An independent generator, so that how much one user draws does not change another's numbers.
    pub fn fork(&mut self) -> Self {
        Self(self.0.fork())
    }

    pub fn seed(&mut self) -> u64 {
        self.0.u64(..)
    }

    pub fn between(&mut self, low: f64, high: f64) -> f64 {
        low + (high - low) * self.0.f64()
    }

    pub fn chance(&mut self, probability: f64) -> bool {
        probability > 0.0 && self.0.f64() < probability
    }

    /// `length`, give or take a share of it.
    pub fn around(&mut self, length: Nanos, share: f64) -> Nanos {
        Nanos((length.0 as f64 * self.between(1.0 - share, 1.0 + share)) as i64)
    }

    /// A cost with the given median and, like real ones, a longer tail above it than below.
    pub fn cost(&mut self, median: Nanos) -> Nanos {
        let draw = self.0.f64();
        let square = draw * draw;
        Nanos((median.0 as f64 * (0.935 + 0.1 * draw + 0.24 * square * square)) as i64)
    }

    /// The wait for a busy resource.
    pub fn exponential(&mut self, mean: Nanos) -> Nanos {
        mean.scaled(-libm::log(1.0 - self.0.f64()))
    }
}
