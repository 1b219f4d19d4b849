//! The two headline times from p50 to max, beside the chosen metric and the baseline.

use ratatui::style::Style;
use ratatui::text::{Line, Span};

use crate::model::text::{counted, grouped};
use crate::model::{Metric, Nanos};
use crate::report::{Figures, SegmentReport};
use crate::tui::draw::{Canvas, span};
use crate::tui::scene::{Scene, threshold};
use crate::tui::theme::{MUTED, PINNED, PLAIN, STALL, STRONG, WARN};
use crate::tui::words::{self, UNKNOWN};

const NAME_WIDTH: u16 = 6;
const NARROWEST: u16 = 9;

/// A figure's name, how many samples it takes to know it, and how to get it.
type Row = (&'static str, u64, fn(&Figures) -> Nanos);

const ROWS: [Row; 6] = [
    ("p50", 1, |figures| figures.p50),
    ("p90", 10, |figures| figures.p90),
    ("p99", 100, |figures| figures.p99),
    ("p99.9", 1_000, |figures| figures.p99_9),
    ("p99.99", 10_000, |figures| figures.p99_99),
    ("max", 1, |figures| figures.max),
];

struct Column {
    title: String,
    figures: Option<(Figures, u64)>,
    style: Style,
    stalls_above: Option<Nanos>,
}

pub fn render(scene: &Scene, segment: &SegmentReport, canvas: &mut Canvas) {
    let count = scene.figures(segment, scene.metric).map_or(0, |(_, count)| count);
    let mut inside =
        canvas.panel("Percentiles", "", span(format!("of {}", grouped(count)), MUTED).into());
    let room = inside.width().saturating_sub(NAME_WIDTH);
    let columns = columns(scene, segment, (room / NARROWEST).into());
    let width = (room / columns.len().max(1) as u16).min(16);
    for (y, (name, ..)) in (1..).zip(ROWS) {
        inside.text(0, y, span(name, MUTED));
    }
    for (place, column) in (1..).zip(columns) {
        let end = NAME_WIDTH + place * width;
        inside.right(end, 0, span(&column.title, column.style.patch(STRONG)));
        for (y, (_, needs, figure)) in (1..).zip(ROWS) {
            let cell = match column.figures.map(|(figures, count)| (figure(&figures), count)) {
                None => span(UNKNOWN, MUTED),
                Some((_, count)) if count < needs => span("too few", MUTED),
                Some((time, _)) if column.stalls_above.is_some_and(|limit| time > limit) => {
                    span(time.to_string(), STALL)
                }
                Some((time, _)) => span(time.to_string(), column.style),
            };
            inside.right(end, y, cell);
        }
    }
    let spare = inside.height().saturating_sub(ROWS.len() as u16 + 1);
    let totals = totals(segment, inside.width());
    let first = inside.height() - spare.min(totals.len() as u16);
    (first..).zip(totals.clone()).for_each(|(y, line)| inside.text(0, y, line));
    if let Some(line) = totals.into_iter().next().filter(|_| spare == 0) {
        canvas.caption(line);
    }
}

/// The deadline's misses, the stalls and the time lost, in that order of importance.
fn totals(segment: &SegmentReport, width: u16) -> Vec<Line<'static>> {
    let line = |count: Span<'static>, rest: String| {
        let whole = Line::from(vec![count.clone(), span(rest, MUTED)]);
        if whole.width() <= width.into() { whole } else { count.into() }
    };
    let mut lines = Vec::from_iter(segment.deadline.map(|deadline| {
        let style = if deadline.misses > 0 { WARN.patch(STRONG) } else { STRONG };
        let misses = span(format!("{} missed", grouped(deadline.misses)), style);
        match deadline.skipped {
            0 => line(misses, " the deadline".to_owned()),
            skipped => line(misses, format!(", {} of them skipped", grouped(skipped))),
        }
    }));
    if let Some(threshold) = segment.stalls_counted_over() {
        let count = span(counted(segment.stalls.count, "stall", "stalls"), STRONG);
        lines.extend([
            line(count, format!(" above {threshold}")),
            span(lost(segment), MUTED).into(),
        ]);
    }
    lines
}

pub fn lost(segment: &SegmentReport) -> String {
    let (lost, of) = (segment.stalls.time_lost, words::elapsed(segment.duration));
    let of = if segment.untimed { segment.subject.counted(segment.samples) } else { of };
    match segment.stalls.count {
        0 => format!("in {of}"),
        _ => format!("{lost} lost in {of}"),
    }
}

/// As many as there is room for: the chosen metric and its baseline before the headlines.
fn columns(scene: &Scene, segment: &SegmentReport, room: usize) -> Vec<Column> {
    let against = scene.other_baseline();
    let mut metrics = vec![scene.metric];
    let headlines = [Metric::Total, Metric::Launch].into_iter();
    metrics.extend(headlines.filter(|m| *m != scene.metric && segment.metrics.contains_key(m)));
    metrics.truncate(room.saturating_sub(against.iter().count()).max(1));
    metrics.sort();
    let mut columns = Vec::new();
    for metric in metrics {
        columns.push(Column {
            title: metric.to_string(),
            figures: scene.figures(segment, metric),
            style: PLAIN,
            stalls_above: threshold(segment),
        });
        columns.extend(against.filter(|_| metric == scene.metric).map(|baseline| {
            Column {
                title: "baseline".to_owned(),
                figures: baseline
                    .segment
                    .metrics
                    .get(&metric)
                    .map(|it| (*it, baseline.segment.samples_of(metric))),
                style: PINNED,
                stalls_above: None,
            }
        }));
    }
    columns
}
