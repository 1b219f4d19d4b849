//! One figure from each repeat, and whether two such series differ by more than their noise.

use std::fmt;

use crate::model::Nanos;
use crate::report::Figures;
use crate::report::sweep::Mark;

/// With fewer repeats, nothing is known about the noise.
pub const FEWEST_REPEATS: usize = 3;
/// The share of all pairs of repeats in which a difference must point the same way. This is a
/// Mann-Whitney test: chance passes it 1 time in 20 with three repeats, and 1 in 60 with five.
const AGREEMENT: f64 = 0.9;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Figure {
    Median,
    P90,
    P99,
    Mean,
}

impl Figure {
    /// Absent when there are too few samples for it.
    pub fn of(self, figures: &Figures, samples: u64) -> Option<Nanos> {
        match self {
            Self::Median => Some(figures.p50),
            Self::P90 => Some(figures.p90),
            Self::P99 => (samples >= 100).then_some(figures.p99),
            Self::Mean => Some(figures.mean),
        }
    }

    /// The smallest ratio that counts as a difference: identical runs differ by 7% in the median,
    /// and up to twofold in the tail.
    pub fn floor(self) -> f64 {
        match self {
            Self::Median => 1.15,
            Self::P90 | Self::Mean => 1.5,
            Self::P99 => 2.0,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Contrast {
    Higher,
    Lower,
    /// Closer than runs of one setting can be told apart.
    Same,
    /// There are too few repeats, or they disagree.
    Unclear,
}

impl Contrast {
    pub fn in_words(self, higher: &'static str, lower: &'static str) -> &'static str {
        match self {
            Self::Higher => higher,
            Self::Lower => lower,
            Self::Same => "no different",
            Self::Unclear => "too noisy to rank",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Series {
    sorted: Vec<f64>,
    floor: f64,
}

impl Series {
    pub fn new(values: impl IntoIterator<Item = f64>) -> Self {
        let mut sorted: Vec<_> = values.into_iter().collect();
        sorted.sort_by(f64::total_cmp);
        Self { sorted, floor: Figure::Median.floor() }
    }

    pub fn with_floor(self, floor: f64) -> Self {
        Self { floor, ..self }
    }

    pub fn is_empty(&self) -> bool {
        self.sorted.is_empty()
    }

    pub fn median(&self) -> Option<f64> {
        let count = self.sorted.len();
        Some((self.sorted.get(count.checked_sub(1)? / 2)? + self.sorted.get(count / 2)?) / 2.0)
    }

    pub fn time(&self) -> Option<Nanos> {
        self.median().map(Nanos::from_f64)
    }

    /// How much longer than `other`; zero when either is unknown.
    pub fn beyond(&self, other: &Self) -> Nanos {
        self.time().zip(other.time()).map_or(Nanos::ZERO, |(own, other)| own - other)
    }

    pub fn mark(&self) -> Option<Mark> {
        Some(Mark {
            low: Nanos::from_f64(*self.sorted.first()?),
            typical: self.time()?,
            high: Nanos::from_f64(*self.sorted.last()?),
        })
    }

    pub fn against(&self, other: &Self) -> Contrast {
        let enough = self.sorted.len().min(other.sorted.len()) >= FEWEST_REPEATS;
        let (Some(own), Some(others), true) = (self.median(), other.median(), enough) else {
            return Contrast::Unclear;
        };
        let (high, low, contrast) = match self.floor.max(other.floor) {
            floor if own > others * floor => (self, other, Contrast::Higher),
            floor if others > own * floor => (other, self, Contrast::Lower),
            _ => return Contrast::Same,
        };
        let below = |value: &f64| low.sorted.partition_point(|low| low < value);
        let agreeing: usize = high.sorted.iter().map(below).sum();
        let pairs = high.sorted.len() * low.sorted.len();
        if agreeing as f64 >= AGREEMENT * pairs as f64 { contrast } else { Contrast::Unclear }
    }

    pub fn exceeds(&self, other: &Self) -> bool {
        self.against(other) == Contrast::Higher
    }

    /// "longer (9.00 µs against 6.00 µs)", to follow "is".
    pub fn compared_with(&self, other: &Self) -> String {
        format!("{} ({self} against {other})", self.against(other).in_words("longer", "shorter"))
    }
}

/// The median as a time, or a dash.
impl fmt::Display for Series {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.time() {
            Some(time) => time.fmt(f),
            None => f.pad("-"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn contrast(own: &[f64], other: &[f64]) -> Contrast {
        Series::new(own.iter().copied()).against(&Series::new(other.iter().copied()))
    }

    #[test]
    fn a_difference_must_be_large_and_hold_across_repeats() {
        let usual = [10.0, 10.1, 10.2];
        assert_eq!(contrast(&[13.0, 14.0, 15.0], &usual), Contrast::Higher);
        assert_eq!(contrast(&usual, &[13.0, 14.0, 15.0]), Contrast::Lower);
        assert_eq!(contrast(&[10.6, 10.7, 10.8], &usual), Contrast::Same);
        assert_eq!(contrast(&[9.0, 14.0, 15.0], &usual), Contrast::Unclear);
    }

    #[test]
    fn two_repeats_prove_nothing() {
        assert_eq!(contrast(&[99.0, 99.0], &[1.0, 1.0, 1.0]), Contrast::Unclear);
        assert_eq!(contrast(&[1.0, 1.0], &[1.0, 1.0]), Contrast::Unclear);
        assert_eq!(Series::new([]).to_string(), "-");
    }
}
