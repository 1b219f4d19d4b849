//! One figure from each repeat, and whether two such sets differ by more than their noise.

use std::fmt;

use crate::model::Nanos;
use crate::report::Figure;
use crate::report::sweep::Mark;

/// With fewer repeats, nothing is known about the noise.
pub const FEWEST_REPEATS: usize = 3;
/// The share of all pairs of repeats in which a difference must point the same way. This is a
/// Mann-Whitney test: chance passes it 1 time in 20 with three repeats, and 1 in 60 with five.
const AGREEMENT: f64 = 0.9;

/// The smallest ratio that counts as a difference: identical runs differ by 7% in the median, and
/// up to twofold in the tail.
pub fn floor(figure: Figure) -> f64 {
    match figure {
        Figure::P50 => 1.15,
        Figure::P99 => 2.0,
        _ => 1.5,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relation {
    Higher,
    Lower,
    /// Closer than runs of one setting can be told apart.
    Same,
    /// There are too few repeats, or they disagree.
    Unclear,
}

impl Relation {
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
pub struct Repeats {
    sorted: Vec<f64>,
    floor: f64,
}

impl Repeats {
    pub fn new(values: impl IntoIterator<Item = f64>) -> Self {
        let mut sorted: Vec<_> = values.into_iter().collect();
        sorted.sort_by(f64::total_cmp);
        Self { sorted, floor: floor(Figure::P50) }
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

    pub fn against(&self, other: &Self) -> Relation {
        let enough = self.sorted.len().min(other.sorted.len()) >= FEWEST_REPEATS;
        let (Some(own), Some(others), true) = (self.median(), other.median(), enough) else {
            return Relation::Unclear;
        };
        let (high, low, relation) = match self.floor.max(other.floor) {
            floor if own > others * floor => (self, other, Relation::Higher),
            floor if others > own * floor => (other, self, Relation::Lower),
            _ => return Relation::Same,
        };
        let below = |value: &f64| low.sorted.partition_point(|low| low < value);
        let agreeing: usize = high.sorted.iter().map(below).sum();
        let pairs = high.sorted.len() * low.sorted.len();
        if agreeing as f64 >= AGREEMENT * pairs as f64 { relation } else { Relation::Unclear }
    }

    pub fn exceeds(&self, other: &Self) -> bool {
        self.against(other) == Relation::Higher
    }

    /// "longer (9.00 µs against 6.00 µs)", to follow "is".
    pub fn compared_with(&self, other: &Self) -> String {
        format!("{} ({self} against {other})", self.against(other).in_words("longer", "shorter"))
    }
}

/// The median as a time, or a dash.
impl fmt::Display for Repeats {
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

    fn relation(own: &[f64], other: &[f64]) -> Relation {
        Repeats::new(own.iter().copied()).against(&Repeats::new(other.iter().copied()))
    }

    #[test]
    fn a_difference_must_be_large_and_hold_across_repeats() {
        let usual = [10.0, 10.1, 10.2];
        assert_eq!(relation(&[13.0, 14.0, 15.0], &usual), Relation::Higher);
        assert_eq!(relation(&usual, &[13.0, 14.0, 15.0]), Relation::Lower);
        assert_eq!(relation(&[10.6, 10.7, 10.8], &usual), Relation::Same);
        assert_eq!(relation(&[9.0, 14.0, 15.0], &usual), Relation::Unclear);
    }

    #[test]
    fn two_repeats_prove_nothing() {
        assert_eq!(relation(&[99.0, 99.0], &[1.0, 1.0, 1.0]), Relation::Unclear);
        assert_eq!(relation(&[1.0, 1.0], &[1.0, 1.0]), Relation::Unclear);
        assert_eq!(Repeats::new([]).to_string(), "-");
    }
}
