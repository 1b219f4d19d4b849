//! Turns a segment and its charts into the pictures of the page.

mod frames;
mod readings;
mod timeline;

use crate::model::{Metric, Nanos};
use crate::report::charts::{Charts, Scale, threshold, widest_metric};
use crate::report::document::Document;
use crate::report::document::picture::{Histogram, Ink, Limit, Picture};
use crate::report::{Report, SegmentReport, words};

/// Up to this many times the median, the longest time leaves the median visible on a linear axis.
const LINEAR_UP_TO: i64 = 25;
const BARS: u16 = 90;

/// One segment, with all that its pictures are made from.
pub struct Charted<'a> {
    /// Names it among other runs.
    pub title: String,
    pub report: &'a Report,
    pub segment: &'a SegmentReport,
    pub charts: &'a Charts,
}

impl Charted<'_> {
    /// The median and the longest time of the metric that is drawn.
    pub(super) fn range(&self) -> Option<(Nanos, Nanos)> {
        let figures = self.segment.metrics.get(&widest_metric(self.segment)?)?;
        Some((figures.p50, figures.max))
    }

    fn deadline(&self) -> Limit {
        let limit = self.segment.deadline?.limit;
        Some((limit, format!("deadline of {}", words::round_time(limit))))
    }

    /// A longer time is a stall or misses the deadline.
    fn late_above(&self) -> Option<Nanos> {
        threshold(self.segment).into_iter().chain(self.deadline().map(|(limit, _)| limit)).min()
    }

    fn late_in_words(&self) -> String {
        if self.segment.deadline.is_some() { "a stall or a miss" } else { "a stall" }.to_owned()
    }

    /// The longest time that a picture must reach: the deadline too, unless that is more than
    /// `times` as long.
    fn with_deadline(&self, longest: Nanos, times: i64) -> Nanos {
        let near = self.deadline().map(|(limit, _)| limit).filter(|&it| it / times <= longest);
        longest.max(near.unwrap_or_default())
    }

    /// "cycle", or "cycle (`queue`)" where the source has only a part of it.
    fn what_is_timed(&self, metric: Metric) -> String {
        let noun = self.segment.subject.noun();
        if metric == Metric::Total || metric.to_string() == noun {
            noun.to_owned()
        } else {
            format!("{noun} (`{metric}`)")
        }
    }
}

pub fn all(document: &mut Document, charted: &Charted, range: Option<(Nanos, Nanos)>) {
    if let Some((metric, (median, longest))) = widest_metric(charted.segment).zip(range) {
        let longest = charted.with_deadline(longest, 10);
        let logarithmic = Scale::covering([median / 2, longest]);
        let scale = logarithmic.filter(|_| longest / LINEAR_UP_TO > median);
        let scale = scale.unwrap_or(Scale::up_to(longest));
        timeline::write(document, charted, metric, scale);
        histogram(document, charted, metric, scale);
    }
    frames::write(document, charted);
}

fn histogram(document: &mut Document, charted: &Charted, metric: Metric, scale: Scale) {
    let kept = charted.charts.segments.get(&charted.segment.id).and_then(|it| it.get(&metric));
    let Some(distribution) = kept else { return };
    let first_late = charted.late_above().filter(|&time| !scale.ends_below(time));
    let first_late = first_late.map_or(f64::INFINITY, |time| scale.place(time) * f64::from(BARS));
    let bars = (0..BARS).zip(scale.spread(&distribution.whole, BARS));
    let bars: Vec<_> = bars.map(|(bar, count)| (count, f64::from(bar) >= first_late)).collect();
    let plural = charted.segment.subject.plural();
    let mut legend = vec![(Ink::Usual, format!("{plural}, counted on a logarithmic scale"))];
    if bars.iter().any(|&(count, is_late)| is_late && count > 0.0) {
        legend.push((Ink::Late, charted.late_in_words()));
    }
    document.heading(&format!("How long a {} takes", charted.what_is_timed(metric)));
    let deadline = charted.deadline();
    document.picture(Picture::Histogram(Histogram { scale, bars, deadline, legend }));
}
