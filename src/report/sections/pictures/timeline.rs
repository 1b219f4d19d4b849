//! The picture of a segment's times from its start to its end.

use std::collections::BTreeSet;

use super::{Charted, readings};
use crate::model::text::grouped;
use crate::model::{Metric, Moment, Nanos};
use crate::report::charts::{self, COLUMN_WIDTHS, Histogram, Scale, round_steps};
use crate::report::document::Document;
use crate::report::document::picture::{Column, Ink, Picture, Timeline};
use crate::report::{SegmentReport, words};

/// About two pixels each on a desktop.
const MOST_COLUMNS: u64 = 400;
const MOST_TICKS: f64 = 5.0;

/// Equal stretches of the run.
#[derive(Clone, Copy)]
pub struct Axis {
    pub from: Moment,
    pub step: Nanos,
    pub columns: usize,
}

impl Axis {
    /// Its columns are made of whole columns of the chart, which are `unit` wide. Each has two
    /// samples or more, so that a gap in the picture is a gap in the loop.
    fn over(segment: &SegmentReport, unit: Nanos) -> Self {
        let wanted = (segment.samples / 2).clamp(1, MOST_COLUMNS) as i64;
        let step = unit * ((segment.duration / wanted).0 / unit.0 + 1);
        let from = Moment::START + unit * segment.start.0.div_euclid(unit.0);
        let columns = ((segment.start + segment.duration - from).0 / step.0 + 1).max(1);
        Self { from, step, columns: columns.min(MOST_COLUMNS as i64 + 2) as usize }
    }

    pub fn column_of(self, at: Moment) -> Option<usize> {
        let column = usize::try_from((at - self.from).0.div_euclid(self.step.0)).ok();
        column.filter(|&column| column < self.columns)
    }

    fn length(self) -> Nanos {
        self.step * self.columns as i64
    }

    /// A log without times has only its cycles' numbers.
    fn ticks(self, segment: &SegmentReport) -> Vec<(f64, String)> {
        if let Some(index) = &segment.cycle_index {
            let cycle = |along: f64| index.cycle_at(self.from + self.length().scaled(along));
            let tick = |along: f64| (along, format!("cycle {}", grouped(cycle(along))));
            return [0.0, 0.3, 0.6, 0.9].map(tick).to_vec();
        }
        let least = self.length().as_f64() / MOST_TICKS;
        let minutes = [0.5, 1.0, 2.0, 5.0, 10.0, 30.0, 60.0, 120.0, 180.0, 360.0, 720.0];
        let seconds = round_steps(least).take_while(|&step| step <= 20e9);
        let steps = seconds.chain(minutes.map(|minutes| minutes * 60e9));
        let mut steps = steps.chain(round_steps(1.0).map(|days| days * 86_400e9));
        let Some(apart) = steps.find(|&step| step >= least).map(Nanos::from_f64) else {
            return Vec::new();
        };
        let first = self.from.0.div_euclid(apart.0);
        let times = (0..=MOST_TICKS as i64 + 1).map(|count| apart * first.saturating_add(count));
        let tick = |time: Nanos| {
            let along = (time - self.from.since_start()).as_f64() / self.length().as_f64();
            // "1 min" would look out of place between "58 s" and "62 s".
            let name = match apart < Nanos::secs(60) && time >= Nanos::secs(1) {
                true => format!("{} s", time.as_secs_f64()),
                false => words::round_time(time),
            };
            (0.0..=1.0).contains(&along).then_some((along, name))
        };
        times.filter_map(tick).collect()
    }
}

/// The finest level that still has the whole run: its width, and its columns by their start.
pub fn whole_run<T>(timeline: &charts::Timeline<T>) -> (Nanos, impl Iterator<Item = (Moment, &T)>) {
    let level = timeline.levels.iter().position(|level| !level.truncated);
    let level = level.unwrap_or(COLUMN_WIDTHS.len() - 1);
    let (width, columns) = (COLUMN_WIDTHS[level], timeline.levels[level].columns.iter());
    (width, columns.map(move |(index, column)| (Moment::START + width * *index, column.as_ref())))
}

pub fn write(document: &mut Document, charted: &Charted, metric: Metric, scale: Scale) {
    let segment = charted.segment;
    let Some(timeline) = charted.charts.timelines.get(&segment.timeline_key()) else {
        return document.paragraph(&format!(
            "The run has too many segments to keep a timeline of each. `gpulat export --format html \
             --segment {}` draws this one's from a recording.",
            segment.id.0
        ));
    };
    let (unit, kept) = whole_run(timeline);
    let axis = Axis::over(segment, unit);
    let mut times = vec![Histogram::default(); axis.columns];
    // The probe's segments on one GPU share a timeline.
    for (at, latencies) in kept.filter(|(_, latencies)| latencies.segment == segment.id) {
        if let Some(column) = axis.column_of(at) {
            times[column].merge(&latencies.metrics[metric as usize]);
        }
    }
    let late_above = charted.late_above();
    // No one threshold finds the stalls of a trace, or those of a loop whose level has moved.
    let known = segment.stalls.recent.iter().chain(&segment.stalls.worst);
    let stalled: BTreeSet<_> = known.filter_map(|stall| axis.column_of(stall.at)).collect();
    let column = |(index, times): (usize, &Histogram)| {
        let (median, (_, longest)) = (times.quantile(0.5)?, times.range()?);
        let is_late = late_above.is_some_and(|limit| longest > limit) || stalled.contains(&index);
        let late = is_late.then(|| {
            format!("{longest} at about {}", segment.about(axis.from + axis.step * index as i64))
        });
        Some(Column { median: median.min(late_above.unwrap_or(median)), longest, late })
    };
    let columns: Vec<_> = times.iter().enumerate().map(column).collect();
    if columns.iter().all(Option::is_none) {
        return;
    }
    let mut legend = vec![(Ink::Usual, "median".to_owned()), (Ink::Longest, "longest".to_owned())];
    if columns.iter().flatten().any(|column| column.late.is_some()) {
        legend.push((Ink::Late, charted.late_in_words()));
    }
    let (readings, steady) = readings::along(charted, axis);
    let remark =
        if matches!(scale, Scale::Linear { .. }) { "" } else { ", on a logarithmic scale" };
    document.heading(&format!("Each {} over the run{remark}", charted.what_is_timed(metric)));
    document.picture(Picture::Timeline(Timeline {
        scale,
        columns,
        ticks: axis.ticks(segment),
        deadline: charted.deadline(),
        readings,
        steady,
        legend,
    }));
}
