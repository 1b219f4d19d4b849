//! The distribution of many times, in memory that does not grow with their number.

use hdrhistogram::Histogram;

use crate::model::Nanos;
use crate::report::{Figure, Figures};

/// The histogram rounds to three digits, so the extremes and the sum are kept beside it.
#[derive(Clone)]
pub struct Distribution {
    counts: Histogram<u64>,
    min: Nanos,
    max: Nanos,
    sum: i128,
}

impl Default for Distribution {
    fn default() -> Self {
        let counts = Histogram::new(3).expect("a histogram can have three digits");
        Self { counts, min: Nanos(i64::MAX), max: Nanos::ZERO, sum: 0 }
    }
}

impl Distribution {
    /// A negative time counts as zero.
    pub fn record(&mut self, time: Nanos) {
        let time = time.max(Nanos::ZERO);
        if self.counts.record(time.0 as u64).is_err() {
            self.counts.saturating_record(time.0 as u64);
        }
        (self.min, self.max) = (self.min.min(time), self.max.max(time));
        self.sum += i128::from(time.0);
    }

    pub fn merge(&mut self, other: &Self) {
        // Adding fails only for a histogram that cannot grow, and these can.
        let _ = self.counts.add(&other.counts);
        (self.min, self.max) = (self.min.min(other.min), self.max.max(other.max));
        self.sum += other.sum;
    }

    pub fn count(&self) -> u64 {
        self.counts.len()
    }

    pub fn figures(&self) -> Figures {
        Figures::from_fn(|figure| self.figure(figure))
    }

    pub fn figure(&self, figure: Figure) -> Nanos {
        match figure.rank(self.count()) {
            Some(rank) => self.at_rank(rank),
            None => Nanos((self.sum / i128::from(self.count().max(1))) as i64),
        }
    }

    /// The figure if `endless` more times were longer than all others. `None` if it depends on one.
    pub fn among_endless(&self, figure: Figure, endless: u64) -> Option<Nanos> {
        match figure.rank(self.count().saturating_add(endless)) {
            Some(rank) => (rank <= self.count()).then(|| self.at_rank(rank)),
            None => (endless == 0).then(|| self.figure(figure)),
        }
    }

    /// From the ranks three standard deviations to either side, which holds for any distribution.
    pub fn confidence_interval(&self, figure: Figure) -> Option<(Nanos, Nanos)> {
        let (rank, share) = (figure.rank(self.count())?, figure.share()?);
        let reach = (3.0 * (self.count() as f64 * share * (1.0 - share)).sqrt()).ceil() as u64;
        Some((self.at_rank(rank.saturating_sub(reach)), self.at_rank(rank + reach)))
    }

    /// At most `most` values in order, each of which stands for as many samples.
    pub fn evenly_ranked(&self, most: u64) -> Vec<Nanos> {
        let (count, points) = (self.count() as f64, most.min(self.count()));
        let (mut values, mut seen) = (Vec::new(), 0);
        for bucket in self.counts.iter_recorded() {
            seen += bucket.count_at_value();
            let reached = (seen as f64 / count * points as f64).round() as usize;
            let value = Nanos(i64::try_from(bucket.value_iterated_to()).unwrap_or(i64::MAX));
            values.resize(reached, value.min(self.max));
        }
        values
    }

    fn at_rank(&self, rank: u64) -> Nanos {
        match rank {
            _ if rank >= self.count() => self.max,
            ..=1 => self.min,
            _ => {
                let time = self.counts.value_at_quantile((rank as f64 - 0.5) / self.count() as f64);
                Nanos(i64::try_from(time).unwrap_or(i64::MAX)).clamp(self.min, self.max)
            }
        }
    }
}
