//! The widest span that the samples of a source cover, and how many end before it does.

use strum::VariantArray;

use super::metrics::Distribution;
use crate::model::{Metric, Nanos, Point, Sample};
use crate::report::Span;

#[derive(Clone, Default)]
pub struct WidestSpan {
    widest: Option<(Point, Point)>,
    /// Of the widest span, unless a metric has it.
    lengths: Option<Distribution>,
    /// How many samples have each instant as their last.
    ending_at: [u64; Point::VARIANTS.len()],
}

impl WidestSpan {
    pub fn record(&mut self, sample: &Sample) {
        // A trace is judged by `launch`: what follows is the program's own work.
        let mut points = sample.points().filter(|_| sample.trace.is_none());
        let (Some(first), Some(last)) = (points.next(), points.next_back()) else { return };
        self.ending_at[last as usize] += 1;
        let width = |(from, to): (Point, Point)| to as usize - from as usize;
        if Some(width((first, last))) > self.widest.map(width) {
            self.widest = Some((first, last));
            let named = Metric::VARIANTS.iter().any(|metric| metric.bounds() == (first, last));
            self.lengths = if named { None } else { Distribution::new() };
        }
        if let (Some(lengths), Some((from, to))) = (&mut self.lengths, self.widest)
            && let (Some(from), Some(to)) = (sample.at(from), sample.at(to))
        {
            lengths.record((to - from).max(Nanos::ZERO));
        }
    }

    pub fn span(&self) -> Option<Span> {
        let ((from, to), lengths) = (self.widest?, self.lengths.as_ref()?);
        Some(Span { from, to, samples: lengths.count(), figures: lengths.figures() })
    }

    /// The samples that end before the last instant that any has.
    pub fn unfinished(&self) -> u64 {
        self.ending_at.iter().rev().skip_while(|&&count| count == 0).skip(1).sum()
    }

    /// The samples that end inside this metric.
    pub fn unfinished_in(&self, metric: Metric) -> u64 {
        let (from, to) = metric.bounds();
        self.ending_at[from as usize..to as usize].iter().sum()
    }
}
