//! A sparse histogram of times, which trades precision for size on request.
//!
//! The timeline holds tens of thousands of these, and an HDR histogram takes 15 kB even when it
//! counts one sample.

use crate::model::Nanos;

/// A time's bin is the upper half of its `f32`: 128 bins to each doubling, so under 1% wide.
const UNUSED_BITS: u8 = 16;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Histogram {
    /// The bins that have samples, in order.
    bins: Vec<(u16, u64)>,
    /// How many times neighbouring bins have been joined.
    halvings: u8,
    /// Exact, and meaningless while there are no bins.
    extremes: (Nanos, Nanos),
}

impl Histogram {
    pub fn add(&mut self, time: Nanos) {
        let time = time.max(Nanos::ZERO);
        self.widen((time, time));
        self.count_in(((time.0 as f32).to_bits() >> (UNUSED_BITS + self.halvings)) as u16, 1);
    }

    pub fn merge(&mut self, other: &Self) {
        let Some(extremes) = other.range() else { return };
        self.widen(extremes);
        while self.halvings < other.halvings {
            self.halve();
        }
        for &(bin, count) in &other.bins {
            self.count_in(bin >> (self.halvings - other.halvings), count);
        }
    }

    /// Joins neighbouring bins until at most this many have samples. A narrow distribution thus
    /// keeps its detail, and a wide one its outline.
    pub fn limit_bins(&mut self, most: usize) {
        while self.bins.len() > most.max(1) {
            self.halve();
            self.bins.shrink_to_fit();
        }
    }

    /// Each bin's shortest and longest time, and its samples.
    pub fn bins(&self) -> impl Iterator<Item = (Nanos, Nanos, u64)> {
        let edge = |bin: u32| {
            let time = f32::from_bits(bin << (UNUSED_BITS + self.halvings));
            Nanos(time as i64).clamp(self.extremes.0, self.extremes.1)
        };
        let bins = self.bins.iter().map(|&(bin, count)| (u32::from(bin), count));
        bins.map(move |(bin, count)| (edge(bin), edge(bin + 1), count))
    }

    pub fn count(&self) -> u64 {
        self.bins.iter().map(|&(_, count)| count).sum()
    }

    /// The shortest and the longest time.
    pub fn range(&self) -> Option<(Nanos, Nanos)> {
        (!self.bins.is_empty()).then_some(self.extremes)
    }

    /// The middle of the bin in which this share of the samples is reached.
    pub fn quantile(&self, share: f64) -> Option<Nanos> {
        let mut left = ((share * self.count() as f64).ceil() as u64).max(1);
        self.bins().find_map(|(from, to, count)| {
            left = left.saturating_sub(count);
            (left == 0).then(|| from + (to - from) / 2)
        })
    }

    fn widen(&mut self, (least, most): (Nanos, Nanos)) {
        let (shortest, longest) = self.range().unwrap_or((least, most));
        self.extremes = (shortest.min(least), longest.max(most));
    }

    fn count_in(&mut self, bin: u16, count: u64) {
        match self.bins.binary_search_by_key(&bin, |&(bin, _)| bin) {
            Ok(place) => self.bins[place].1 += count,
            Err(place) => self.bins.insert(place, (bin, count)),
        }
    }

    fn halve(&mut self) {
        self.halvings += 1;
        self.bins.iter_mut().for_each(|(bin, _)| *bin >>= 1);
        self.bins.dedup_by(|later, kept| {
            let same = later.0 == kept.0;
            kept.1 += if same { later.1 } else { 0 };
            same
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(micros: impl IntoIterator<Item = i64>) -> Histogram {
        let mut histogram = Histogram::default();
        micros.into_iter().for_each(|time| histogram.add(Nanos::micros(time)));
        histogram
    }

    #[test]
    fn quantiles_are_within_half_a_percent_and_the_extremes_exact() {
        let histogram = of(1..=10_000);
        for share in [0.01, 0.5, 0.999] {
            let found = histogram.quantile(share).unwrap().as_f64();
            assert!((found / (share * 1e7) - 1.0).abs() < 0.005, "{share}: {found}");
        }
        assert_eq!(histogram.range(), Some((Nanos::micros(1), Nanos::millis(10))));
    }

    #[test]
    fn histograms_of_different_precision_merge_without_losing_a_sample() {
        let (mut coarse, mut fine) = (of(1..=10_000), of(4_000..7_000));
        coarse.limit_bins(20);
        fine.merge(&coarse);
        assert!(fine.bins().count() <= 20);
        assert_eq!(fine.count(), 13_000);
        let holds = |&(from, to, _): &_| (from..to).contains(&Nanos::millis(5));
        assert!(fine.bins().find(holds).unwrap().2 > coarse.bins().find(holds).unwrap().2);
    }
}
