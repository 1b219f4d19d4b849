//! The two headline times from p50 to max, beside the chosen metric and the baseline.

use ratatui::style::Style;
use ratatui::text::Line;

use crate::model::text::{counted, grouped};
use crate::model::{Metric, Nanos};
use crate::report::{Figures, SegmentReport};
use crate::tui::draw::{Canvas, span};
use crate::tui::scene::{Scene, threshold};
use crate::tui::theme::{MUTED, PINNED, PLAIN, STALL, STRONG};
use crate::tui::words::{self, UNKNOWN};

const NAME_WIDTH: u16 = 6;
const NARROWEST: u16 = 9;

/// Its name, how many launches it takes to know it, and the figure.
type Row = (&'static str, u64, fn(&Figures) -> Nanos);

const ROWS: [Row; 6] = [
    ("p50", 1, |figures| figures.p50),
    ("p90", 10, |figures| figures.p90),
    ("p99", 100, |figures| figures.p99),
    ("p99.9", 1_000, |figures| figures.p99_9),
    ("p99.99", 10_000, |figures| figures.p99_99),
    ("max", 1, |figures| figures.max),
];

struct Series {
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
    let series = series(scene, segment, (room / NARROWEST).into());
    let width = (room / series.len().max(1) as u16).min(16);
    for (y, (name, ..)) in (1..).zip(ROWS) {
        inside.text(0, y, span(name, MUTED));
    }
    for (column, series) in (1..).zip(series) {
        let end = NAME_WIDTH + column * width;
        inside.right(end, 0, span(&series.title, series.style.patch(STRONG)));
        for (y, (_, needs, figure)) in (1..).zip(ROWS) {
            let cell = match series.figures.map(|(figures, count)| (figure(&figures), count)) {
                None => span(UNKNOWN, MUTED),
                Some((_, count)) if count < needs => span("too few", MUTED),
                Some((time, _)) if series.stalls_above.is_some_and(|limit| time > limit) => {
                    span(time.to_string(), STALL)
                }
                Some((time, _)) => span(time.to_string(), series.style),
            };
            inside.right(end, y, cell);
        }
    }
    let stalls = &segment.stalls;
    let Some(threshold) = stalls.counted_over() else { return };
    let count = span(counted(stalls.count, "stall", "stalls"), STRONG);
    let line = Line::from(vec![count.clone(), span(format!(" above {threshold}"), MUTED)]);
    if inside.height() >= 9 {
        let y = inside.height() - 2 + u16::from(inside.height() == 9);
        inside.text(0, y, line);
        inside.text(0, y + 1, span(lost(segment), MUTED));
    } else {
        let fits = line.width() <= inside.width().into();
        canvas.caption(if fits { line } else { count.into() });
    }
}

pub fn lost(segment: &SegmentReport) -> String {
    let (lost, of) = (segment.stalls.time_lost, segment.duration);
    match segment.stalls.count {
        0 => format!("in {}", words::elapsed(of)),
        _ => format!("{lost} lost in {}", words::elapsed(of)),
    }
}

/// As many as there is room for: the chosen metric and its baseline before the headlines.
fn series(scene: &Scene, segment: &SegmentReport, room: usize) -> Vec<Series> {
    let against = scene.against();
    let mut metrics = vec![scene.metric];
    let headlines = [Metric::Total, Metric::Launch].into_iter();
    metrics.extend(headlines.filter(|m| *m != scene.metric && segment.metrics.contains_key(m)));
    metrics.truncate(room.saturating_sub(against.iter().count()).max(1));
    metrics.sort();
    let mut series = Vec::new();
    for metric in metrics {
        series.push(Series {
            title: metric.to_string(),
            figures: scene.figures(segment, metric),
            style: PLAIN,
            stalls_above: threshold(segment),
        });
        series.extend(against.filter(|_| metric == scene.metric).map(|baseline| Series {
            title: "baseline".to_owned(),
            figures: baseline.segment.metrics.get(&metric).map(|f| (*f, baseline.segment.samples)),
            style: PINNED,
            stalls_above: None,
        }));
    }
    series
}
