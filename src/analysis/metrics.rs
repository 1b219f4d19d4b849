//! The distribution of every metric, in memory that does not grow with the samples.

use std::collections::BTreeMap;

use hdrhistogram::Histogram;
use strum::VariantArray;

use crate::model::{Metric, Nanos, Sample};
use crate::report::{Figure, Figures};

const DIGITS: u8 = 3;

#[derive(Clone, Default)]
pub struct Metrics([Option<Distribution>; Metric::VARIANTS.len()]);

impl Metrics {
    pub fn record(&mut self, sample: &Sample) {
        for (&metric, slot) in Metric::VARIANTS.iter().zip(&mut self.0) {
            let Some(value) = sample.metric(metric) else { continue };
            if slot.is_none() {
                *slot = Distribution::new();
            }
            if let Some(distribution) = slot {
                distribution.record(value);
            }
        }
    }

    /// Adds the samples of `other`.
    pub fn merge(&mut self, other: Self) {
        for (slot, other) in self.0.iter_mut().zip(other.0) {
            match (slot.as_mut(), other) {
                (Some(own), Some(other)) => {
                    // Adding fails only for a histogram that cannot grow, and these can.
                    let _ = own.counts.add(other.counts);
                    (own.min, own.max) = (own.min.min(other.min), own.max.max(other.max));
                    own.sum += other.sum;
                }
                (None, other) => *slot = other,
                (Some(_), None) => {}
            }
        }
    }

    pub fn figures(&self) -> BTreeMap<Metric, Figures> {
        self.present().map(|(metric, distribution)| (metric, distribution.figures())).collect()
    }

    pub fn percentile(&self, metric: Metric, figure: Figure) -> Option<Nanos> {
        let Figure::Percentile(millionths) = figure else { return None };
        Some(self.0[metric as usize].as_ref()?.percentile(millionths))
    }

    /// The figure if `endless` more samples were longer than all others. `None` if it is one.
    pub fn among_endless(&self, metric: Metric, figure: Figure, endless: u64) -> Option<Nanos> {
        let distribution = self.0[metric as usize].as_ref()?;
        let count = distribution.counts.len();
        let rank = match figure {
            Figure::Min => 1,
            Figure::Percentile(millionths) => rank(count + endless, millionths),
            Figure::Max | Figure::Mean => return None,
        };
        (rank <= count).then(|| distribution.at_rank(rank))
    }

    /// From the ranks three standard deviations to either side, which holds for any distribution.
    pub fn confidence_intervals(&self) -> BTreeMap<(Metric, Figure), (Nanos, Nanos)> {
        let mut intervals = BTreeMap::new();
        let is_headline =
            |(metric, _): &(Metric, _)| matches!(metric, Metric::Launch | Metric::Total);
        for (metric, distribution) in self.present().filter(is_headline) {
            for figure in [Figure::P50, Figure::P90, Figure::P99] {
                let Figure::Percentile(millionths) = figure else { continue };
                let (count, share) = (distribution.count(), f64::from(millionths) / 1e6);
                let reach = (3.0 * (count as f64 * share * (1.0 - share)).sqrt()).ceil() as u64;
                let rank = rank(count, millionths);
                let [low, high] = [rank.saturating_sub(reach).max(1), rank + reach];
                intervals.insert(
                    (metric, figure),
                    (distribution.at_rank(low), distribution.at_rank(high)),
                );
            }
        }
        intervals
    }

    pub fn counts(&self) -> BTreeMap<Metric, u64> {
        self.present().map(|(metric, distribution)| (metric, distribution.counts.len())).collect()
    }

    fn present(&self) -> impl Iterator<Item = (Metric, &Distribution)> {
        let slots = Metric::VARIANTS.iter().zip(&self.0);
        slots.filter_map(|(&metric, slot)| Some((metric, slot.as_ref()?)))
    }
}

/// The histogram rounds to three digits, so the extremes and the sum are kept beside it.
#[derive(Clone)]
pub struct Distribution {
    counts: Histogram<u64>,
    min: Nanos,
    max: Nanos,
    sum: i128,
}

impl Distribution {
    pub fn new() -> Option<Self> {
        let counts = Histogram::new(DIGITS).ok()?;
        Some(Self { counts, min: Nanos(i64::MAX), max: Nanos::ZERO, sum: 0 })
    }

    pub fn record(&mut self, value: Nanos) {
        let nanos = value.0.unsigned_abs();
        if self.counts.record(nanos).is_err() {
            self.counts.saturating_record(nanos);
        }
        self.min = self.min.min(value);
        self.max = self.max.max(value);
        self.sum += i128::from(value.0);
    }

    pub fn count(&self) -> u64 {
        self.counts.len()
    }

    pub fn figures(&self) -> Figures {
        Figures {
            min: self.min,
            p50: self.percentile(500_000),
            p90: self.percentile(900_000),
            p99: self.percentile(990_000),
            p99_9: self.percentile(999_000),
            p99_99: self.percentile(999_900),
            max: self.max,
            mean: Nanos((self.sum / i128::from(self.counts.len().max(1))) as i64),
        }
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

    fn percentile(&self, millionths: u32) -> Nanos {
        self.at_rank(rank(self.count(), millionths))
    }

    fn at_rank(&self, rank: u64) -> Nanos {
        let count = self.count();
        if rank >= count {
            return self.max;
        }
        if rank == 1 {
            return self.min;
        }
        let value = self.counts.value_at_quantile((rank as f64 - 0.5) / count as f64);
        Nanos(i64::try_from(value).unwrap_or(i64::MAX)).clamp(self.min, self.max)
    }
}

/// The nearest rank, found in whole numbers so that rounding cannot pick its neighbour.
fn rank(count: u64, millionths: u32) -> u64 {
    count.saturating_mul(millionths.into()).div_ceil(Figure::WHOLE.into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Moment, Point};

    fn launch_figures(values: impl IntoIterator<Item = i64>) -> Figures {
        let mut metrics = Metrics::default();
        for value in values {
            let mut sample = Sample::EMPTY;
            sample.set(Point::Submit, Moment(0));
            sample.set(Point::Start, Moment(value));
            metrics.record(&sample);
        }
        let figures = metrics.figures();
        assert_eq!(figures.len(), 1, "only launch has both of its instants");
        figures[&Metric::Launch]
    }

    #[test]
    fn one_sample_is_every_figure() {
        let figures = launch_figures([45_426]);
        assert_eq!([figures.min, figures.p50, figures.p99_99, figures.max], [Nanos(45_426); 4]);
    }

    #[test]
    fn percentiles_go_by_nearest_rank() {
        let figures = launch_figures(1..=1_000);
        assert_eq!([figures.p50, figures.p99, figures.p99_9], [500, 990, 999].map(Nanos));
        let one_in_10_000 = launch_figures((0..9_999).map(|_| 7).chain([1_000_001]));
        assert_eq!((one_in_10_000.p99_99, one_in_10_000.max), (Nanos(7), Nanos(1_000_001)));
    }

    #[test]
    fn the_largest_value_is_kept() {
        assert_eq!(launch_figures([1, i64::MAX]).max, Nanos(i64::MAX));
    }
}
