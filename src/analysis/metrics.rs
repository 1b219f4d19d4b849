//! The distribution of every metric, and of the widest span that the samples cover.

use std::collections::BTreeMap;

use strum::VariantArray;

use super::statistics::Distribution;
use crate::model::{Metric, Nanos, Point, Sample, Subject};
use crate::report::budget::Budget;
use crate::report::{Budgeted, Figure, Figures, SegmentReport, Span};

#[derive(Clone, Default)]
pub struct Metrics {
    /// Indexed by `Metric`.
    distributions: [Option<Distribution>; Metric::VARIANTS.len()],
    widest: Option<(Point, Point)>,
    /// Of the widest span, unless a metric has it.
    widest_lengths: Option<Distribution>,
    /// How many samples have each instant as their last.
    ending_at: [u64; Point::VARIANTS.len()],
}

impl Metrics {
    pub fn record(&mut self, sample: &Sample) {
        for (&metric, distribution) in Metric::VARIANTS.iter().zip(&mut self.distributions) {
            if let Some(time) = sample.metric(metric) {
                distribution.get_or_insert_default().record(time);
            }
        }
        // A trace is judged by `launch`: what follows is the program's own work.
        if sample.trace.is_none() {
            self.record_widest(sample);
        }
    }

    /// Adds the metrics of `other`.
    pub fn merge(&mut self, other: &Self) {
        for (metric, distribution) in other.present() {
            self.distributions[metric as usize].get_or_insert_default().merge(distribution);
        }
    }

    pub fn figures(&self) -> BTreeMap<Metric, Figures> {
        self.present().map(|(metric, distribution)| (metric, distribution.figures())).collect()
    }

    pub fn fill(&self, report: &mut SegmentReport, budgets: &[Budget]) {
        report.metrics = self.figures();
        report.unfinished = self.ending_at.iter().rev().skip_while(|&&n| n == 0).skip(1).sum();
        if let (Some((from, to)), Some(lengths)) = (self.widest, &self.widest_lengths) {
            report.span =
                Some(Span { from, to, samples: lengths.count(), figures: lengths.figures() });
        }
        let detail = &mut report.detail;
        for (metric, distribution) in self.present() {
            detail.metric_samples.insert(metric, distribution.count());
            if matches!(metric, Metric::Launch | Metric::Total) {
                for figure in [Figure::P50, Figure::P90, Figure::P99] {
                    let interval = distribution.confidence_interval(figure);
                    detail.confidence_intervals.extend(interval.map(|it| ((metric, figure), it)));
                }
            }
        }
        detail.budgeted = budgets.iter().filter_map(|&budget| self.budgeted(budget)).collect();
        let at_worst = budgets.iter().filter_map(|&budget| self.at_worst(budget, report));
        report.detail.budgeted_at_worst = at_worst.collect();
    }

    /// The most that a budget's figure can be, whatever the times are that were not seen.
    fn at_worst(
        &self,
        budget: Budget,
        report: &SegmentReport,
    ) -> Option<((Metric, Figure), Nanos)> {
        let Budget::Time(metric, figure, _) = budget else { return None };
        let distribution = self.distributions[metric as usize].as_ref()?;
        let (from, to) = metric.bounds();
        let unfinished: u64 = self.ending_at[from as usize..to as usize].iter().sum();
        let blank = match report.subject {
            // A cycle that nothing made due is late for nothing.
            _ if metric == Metric::Wake => 0,
            // A trace has every launch, and each has the instants that its program gave it.
            Subject::Trace => 0,
            // The GPU times only some cycles of a fast loop, but they are a fair sample.
            Subject::Program if figure != Figure::Max => 0,
            _ => report.samples.saturating_sub(distribution.count()),
        };
        let unknown = blank.max(unfinished).saturating_add(report.dropped);
        // A sample that lacks one metric still has its total, and no part is longer than that.
        let total = self.distributions[Metric::Total as usize].as_ref();
        let total = total.filter(|total| total.count() == report.samples && report.dropped == 0);
        let bounds =
            [distribution.among_endless(figure, unknown), total.map(|it| it.figure(Figure::Max))];
        Some(((metric, figure), bounds.into_iter().flatten().next()?))
    }

    fn budgeted(&self, budget: Budget) -> Option<((Metric, Figure), Budgeted)> {
        let Budget::Time(metric, figure, _) = budget else { return None };
        let distribution = self.distributions[metric as usize].as_ref()?;
        let (from, to) = metric.bounds();
        let unfinished = self.ending_at[from as usize..to as usize].iter().sum();
        let exact = distribution.among_endless(figure, unfinished).map(Budgeted::Exactly);
        Some(((metric, figure), exact.unwrap_or(Budgeted::AtLeast(distribution.figure(figure)))))
    }

    fn record_widest(&mut self, sample: &Sample) {
        let mut points = sample.points();
        let (Some(first), Some(last)) = (points.next(), points.next_back()) else { return };
        self.ending_at[last as usize] += 1;
        let width = |(from, to): (Point, Point)| to as usize - from as usize;
        if Some(width((first, last))) > self.widest.map(width) {
            self.widest = Some((first, last));
            let named = Metric::VARIANTS.iter().any(|metric| metric.bounds() == (first, last));
            self.widest_lengths = (!named).then(Distribution::default);
        }
        if let (Some(lengths), Some((from, to))) = (&mut self.widest_lengths, self.widest)
            && let (Some(from), Some(to)) = (sample.at(from), sample.at(to))
        {
            lengths.record(to - from);
        }
    }

    fn present(&self) -> impl Iterator<Item = (Metric, &Distribution)> {
        let slots = Metric::VARIANTS.iter().zip(&self.distributions);
        slots.filter_map(|(&metric, slot)| Some((metric, slot.as_ref()?)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Moment;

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
