//! How many launches took how long. Both axes are logarithmic, so a single stall shows.

use ratatui::layout::Rect;
use ratatui::text::Line;

use super::hint;
use crate::model::Nanos;
use crate::report::SegmentReport;
use crate::report::charts::{Bin, Histogram};
use crate::tui::draw::{Canvas, LogScale, span};
use crate::tui::scene::{Scene, threshold};
use crate::tui::theme::{FRAME, MUTED, PINNED, PLAIN, STALL, USUAL};
use crate::tui::words;

/// Room for "100k" and the axis.
const GUTTER: u16 = 5;
/// How many decades tall a single launch stands.
const ONE_LAUNCH: f64 = 0.7;

pub fn render(scene: &Scene, segment: &SegmentReport, canvas: &mut Canvas) {
    let title = format!("Histogram of {}", scene.metric);
    let window = hint("a", &scene.window_name());
    let mut inside = canvas.panel(&title, words::meaning(scene.metric), window);
    match scale(scene, [segment]) {
        Some(scale) => plot(scene, segment, scale, &mut inside),
        None if segment.samples == 0 => inside.placeholder("No launches yet."),
        None if segment.metrics.is_empty() => inside.placeholder("The file has none of the times."),
        None => inside.placeholder("This segment is too old to have kept its histogram."),
    }
    if let Some(baseline) = &scene.baseline {
        let legend = match (scene.against(), pinned(scene)) {
            (None, _) => "this is the baseline: turn a knob to compare".to_owned(),
            (Some(_), Some(_)) => format!("░• baseline: {}", baseline.name()),
            (Some(_), None) => format!("{} has no histogram of {}", baseline.name(), scene.metric),
        };
        canvas.caption(Line::from(span(legend, PINNED)));
    }
}

/// One that holds all these segments and the baseline.
pub fn scale<'a>(
    scene: &Scene,
    segments: impl IntoIterator<Item = &'a SegmentReport>,
) -> Option<LogScale> {
    let own: Vec<_> = segments.into_iter().filter_map(|segment| scene.histogram(segment)).collect();
    let all = own.iter().copied().chain(pinned(scene).filter(|_| !own.is_empty()));
    LogScale::covering(all.filter_map(Histogram::range).flat_map(<[Nanos; 2]>::from))
}

pub fn plot(scene: &Scene, segment: &SegmentReport, scale: LogScale, canvas: &mut Canvas) {
    let Some(histogram) = scene.histogram(segment) else { return };
    let (width, height) = (canvas.width().saturating_sub(GUTTER), canvas.height());
    let marks = u16::from(height >= 7);
    let rows = height.saturating_sub(marks + if height >= 9 { 2 } else { 1 });
    let counts = columns(histogram, scale, width);
    // The baseline is scaled to as many launches, so that equal heights mean equal shares.
    let before = pinned(scene).map_or_else(Vec::new, |pinned| {
        let ratio = histogram.count() as f64 / pinned.count() as f64;
        columns(pinned, scale, width).into_iter().map(|count| count * ratio).collect()
    });
    let tallest = counts.iter().chain(&before).copied().fold(10.0, f64::max);
    let top = (tallest.log10() * 2.0).ceil() / 2.0 + ONE_LAUNCH;
    let share = |count: f64| (count.max(1.0).log10() + ONE_LAUNCH) / top;

    let mut bars = canvas.part(Rect::new(GUTTER, marks, width, rows));
    let stalls_from = threshold(segment).map(|threshold| bars.x_at(scale.place(threshold)));
    for (x, &count) in (0..).zip(&counts).filter(|(_, count)| **count > 0.0) {
        let stall = stalls_from.is_some_and(|from| x >= from && from + 1 < width);
        bars.bar(x, share(count), if stall { STALL } else { USUAL });
    }
    for (x, &count) in (0..).zip(&before).filter(|(_, count)| **count > 0.0) {
        outline(&mut bars, x, share(count));
    }

    let mut gutter = canvas.part(Rect::new(0, marks, GUTTER, rows));
    (0..rows).for_each(|y| gutter.put(GUTTER - 1, y, '│', FRAME));
    let names = ["1", "10", "100", "1k", "10k", "100k", "1M", "10M", "100M", "1G", "10G"];
    let step = (1.8 * top / f64::from(rows.max(1))).ceil() as usize;
    for (power, name) in (0..=(top - ONE_LAUNCH + 0.01) as i32).zip(names).step_by(step) {
        let y = gutter.y_at(share(10f64.powi(power)));
        if gutter.is_blank(GUTTER - 2, y) {
            gutter.right(GUTTER - 1, y, span(name, MUTED));
            gutter.put(GUTTER - 1, y, '┤', FRAME);
        }
    }
    if height >= 9 {
        canvas.put(GUTTER - 1, marks + rows, '╰', FRAME);
    }
    time_axis(scale, &mut canvas.part(Rect::new(GUTTER, marks + rows, width, 2)));
    landmarks(scene, segment, scale, &mut canvas.part(Rect::new(GUTTER, 0, width, marks)));
}

fn pinned<'a>(scene: &'a Scene) -> Option<&'a Histogram> {
    Some(&scene.against()?.charts.as_ref()?.get(&scene.metric)?.whole)
}

/// The launches in each column. A bin that is wider than a column fills all that it covers.
fn columns(histogram: &Histogram, scale: LogScale, width: u16) -> Vec<f64> {
    let mut counts = vec![0.0; width.into()];
    let per_bin = f64::from(width) / scale.decades() / Bin::PER_DECADE;
    let reach = (per_bin - 1.0).max(0.0) / 2.0;
    for (time, count) in histogram.bins() {
        let middle = scale.place(time) * f64::from(width);
        let last = ((middle + reach) as usize).min(counts.len().saturating_sub(1));
        let covered = ((middle - reach) as usize).min(last)..=last;
        counts.get_mut(covered).into_iter().flatten().for_each(|column| *column += count as f64);
    }
    counts
}

/// The baseline stands behind the bars. Where a bar hides its top, a dot marks it.
fn outline(bars: &mut Canvas, x: u16, share: f64) {
    let top = bars.y_at(share - 0.5 / f64::from(bars.height()));
    let hidden_by = bars.cell(x, top).filter(|cell| cell.symbol() == "█").map(|cell| cell.fg);
    if let Some(bar) = hidden_by {
        bars.put(x, top, '•', PLAIN.bg(bar));
    }
    (top..bars.height()).for_each(|y| bars.put_behind(x, y, '░', PINNED));
}

/// With one row, only the names.
fn time_axis(scale: LogScale, canvas: &mut Canvas) {
    let ruled = canvas.height() > 1;
    if ruled {
        (0..canvas.width()).for_each(|x| canvas.put(x, 0, '─', FRAME));
    }
    for (place, name) in scale.ticks() {
        let x = canvas.x_at(place);
        if canvas.label(x, ruled.into(), span(name, MUTED)) && ruled {
            canvas.put(x, 0, '┬', FRAME);
        }
    }
}

fn landmarks(scene: &Scene, segment: &SegmentReport, scale: LogScale, canvas: &mut Canvas) {
    let Some((figures, count)) = scene.figures(segment, scene.metric) else { return };
    let p99 = (count >= 100).then_some(("p99", figures.p99));
    for (name, time) in [("p50", figures.p50), ("max", figures.max)].into_iter().chain(p99) {
        let x = canvas.x_at(scale.place(time));
        // The arrow stays on its column, so near the edge the name goes on its other side.
        let (middle, label) = match x + 4 <= canvas.width() {
            true => (x + 2, format!("▾{name}")),
            false => (x.saturating_sub(1), format!("{name}▾")),
        };
        canvas.label(middle, 0, span(label, MUTED));
    }
}
