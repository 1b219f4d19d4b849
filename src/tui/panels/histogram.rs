//! How many samples took how long. The count is logarithmic, so that a single stall shows.

use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Line;

use super::parts::with_key;
use crate::model::Nanos;
use crate::report::charts::{Histogram, RECENT};
use crate::report::{Figures, SegmentReport};
use crate::tui::draw::{Canvas, Scale, span};
use crate::tui::scene::{Scene, threshold};
use crate::tui::theme::{FRAME, MUTED, PINNED, STALL, STRONG, USUAL, WARN};
use crate::tui::words;

/// Room for "100k" and the axis.
const GUTTER: u16 = 5;
/// How many decades tall a single sample stands.
const ONE_SAMPLE: f64 = 0.7;

pub fn render(scene: &Scene, segment: &SegmentReport, canvas: &mut Canvas) {
    let (metric, subject) = (scene.metric, segment.subject);
    let window = match scene.shows_recent() {
        true => format!("last {}", words::round_time(RECENT)),
        false => format!("all {}", subject.plural()),
    };
    let title = format!("Histogram of {metric}");
    let mut inside = canvas.panel(&title, words::meaning(metric, subject), with_key(&window, "a"));
    match scale(scene, [segment]) {
        Some(scale) => plot(scene, segment, scale, &mut inside),
        None if segment.samples == 0 => inside.placeholder(&words::none_yet(subject)),
        None if segment.metrics.is_empty() => inside.placeholder("The file has none of the times."),
        None if scene.histogram(segment).is_some() => inside.placeholder(&words::none_yet(subject)),
        None => inside.placeholder("This segment is too old to have kept its histogram."),
    }
    if let Some(baseline) = &scene.baseline {
        let legend = match (scene.other_baseline(), baseline_histogram(scene)) {
            (None, _) => "this is the baseline: others are drawn against it".to_owned(),
            (Some(_), Some(_)) => format!("baseline: {}", baseline.name()),
            (Some(_), None) => format!("{} has no histogram of {metric}", baseline.name()),
        };
        canvas.caption(Line::from(span(legend, PINNED)));
    }
}

/// A scale that holds all these segments, the baseline and the deadline.
pub fn scale<'a>(
    scene: &Scene,
    segments: impl IntoIterator<Item = &'a SegmentReport>,
) -> Option<Scale> {
    let own: Vec<_> = segments.into_iter().filter_map(|segment| scene.histogram(segment)).collect();
    let (mut rest, mut outliers) = (Vec::new(), Vec::new());
    for histogram in
        own.iter().copied().chain(baseline_histogram(scene).filter(|_| !own.is_empty()))
    {
        let Some((least, most)) = histogram.range() else { continue };
        let rare = (3.0 / histogram.count() as f64).clamp(0.001, 0.05);
        rest.extend([Some(least), histogram.quantile(1.0 - rare)].into_iter().flatten());
        outliers.push(most);
    }
    scene.scale(rest, outliers)
}

/// The baseline gets a chart of its own below, on the same axis: that reads without colour too.
pub fn plot(scene: &Scene, segment: &SegmentReport, scale: Scale, canvas: &mut Canvas) {
    let Some(histogram) = scene.histogram(segment) else { return };
    let baseline = baseline_histogram(scene).zip(scene.other_baseline());
    let (width, height) = (canvas.width(), canvas.height());
    let axis_rows = if height >= 9 && (baseline.is_none() || height >= 12) { 2 } else { 1 };
    let rows = height.saturating_sub(axis_rows);
    let lower = if baseline.is_some() { rows / 2 } else { 0 };

    let (stalls_above, deadline) = (threshold(segment), scene.deadline(segment));
    let is_above = |limit: Option<Nanos>, place| limit.is_some_and(|it| place >= scale.place(it));
    let style = |place| match place {
        _ if is_above(stalls_above.filter(|&limit| !scale.ends_below(limit)), place) => STALL,
        _ if is_above(deadline, place) => WARN,
        _ => USUAL,
    };
    let mut upper = canvas.part(Rect::new(0, 0, width, rows - lower));
    let chart = Chart { histogram, scale, deadline, name: baseline.map(|_| span("this", STRONG)) };
    chart.draw(scene.figures(segment, scene.metric), style, &mut upper);
    if let Some((histogram, baseline)) = baseline {
        let figures = baseline.segment.metrics.get(&scene.metric);
        let figures = figures.map(|it| (*it, baseline.segment.samples_of(scene.metric)));
        let name = Some(span("base", PINNED.patch(STRONG)));
        let mut lower = canvas.part(Rect::new(0, rows - lower, width, lower));
        Chart { histogram, name, ..chart }.draw(figures, |_| PINNED, &mut lower);
    }
    if axis_rows == 2 {
        canvas.put(GUTTER - 1, rows, '╰', FRAME);
    }
    time_axis(scale, &mut canvas.part(Rect::new(GUTTER, rows, width, axis_rows)));
}

fn baseline_histogram<'a>(scene: &'a Scene) -> Option<&'a Histogram> {
    Some(&scene.other_baseline()?.charts.as_ref()?.get(&scene.metric)?.whole)
}

struct Chart<'a> {
    histogram: &'a Histogram,
    scale: Scale,
    deadline: Option<Nanos>,
    name: Option<ratatui::text::Span<'static>>,
}

impl Chart<'_> {
    /// A row of labels above the bars. `style` colours a bar by its place on the axis.
    fn draw(
        &self,
        figures: Option<(Figures, u64)>,
        style: impl Fn(f64) -> Style,
        canvas: &mut Canvas,
    ) {
        let top = u16::from(canvas.height() >= 6 || self.name.is_some());
        let (width, rows) =
            (canvas.width().saturating_sub(GUTTER), canvas.height().saturating_sub(top));
        let counts = self.scale.spread(self.histogram, width);
        let tallest = counts.iter().copied().fold(10.0, f64::max);
        let decades = (tallest.log10() * 2.0).ceil() / 2.0 + ONE_SAMPLE;
        let share = |count: f64| (count.max(1.0).log10() + ONE_SAMPLE) / decades;

        let mut bars = canvas.part(Rect::new(GUTTER, top, width, rows));
        bars.bars(counts.iter().enumerate().map(|(x, &count)| {
            (count > 0.25).then(|| (share(count), style((x as f64 + 0.5) / f64::from(width))))
        }));
        let deadline = self.deadline.filter(|&limit| !self.scale.ends_below(limit));
        if let Some(x) = deadline.map(|limit| bars.x_at(self.scale.place(limit))) {
            (0..rows).for_each(|y| bars.put_across(x, y, '╎', WARN));
        }
        count_axis(decades, share, &mut canvas.part(Rect::new(0, top, GUTTER, rows)));

        let mut marks = Vec::from_iter(deadline.map(|limit| ("deadline", limit, WARN)));
        if let Some((figures, count)) = figures {
            marks.extend([("p50", figures.p50, MUTED), ("max", figures.max, MUTED)]);
            marks.extend((count >= 100).then_some(("p99", figures.p99, MUTED)));
        }
        // A time beyond the axis can be read nowhere else, so its label is placed first.
        marks.sort_by_key(|&(_, time, _)| !self.scale.ends_below(time));
        self.name.iter().for_each(|name| canvas.text(0, 0, name.clone()));
        let mut labels = canvas.part(Rect::new(GUTTER, 0, width, top));
        marks.into_iter().for_each(|mark| self.mark(mark, &mut labels));
    }

    fn mark(&self, (name, time, style): (&str, Nanos, Style), canvas: &mut Canvas) {
        let x = canvas.x_at(self.scale.place(time));
        if self.scale.ends_below(time) {
            canvas.label(x, 0, span(format!("{name} {time}▸"), style));
        } else {
            canvas.pointer(x, 0, '▾', span(name, style));
        }
    }
}

fn count_axis(decades: f64, share: impl Fn(f64) -> f64, canvas: &mut Canvas) {
    let names = ["1", "10", "100", "1k", "10k", "100k", "1M", "10M", "100M", "1G", "10G"];
    (0..canvas.height()).for_each(|y| canvas.put(GUTTER - 1, y, '│', FRAME));
    let step = (1.8 * decades / f64::from(canvas.height().max(1))).ceil() as usize;
    for (power, name) in (0..=(decades - ONE_SAMPLE + 0.01) as i32).zip(names).step_by(step) {
        let y = canvas.y_at(share(10f64.powi(power)));
        if canvas.is_blank(GUTTER - 2, y) {
            canvas.right(GUTTER - 1, y, span(name, MUTED));
            canvas.put(GUTTER - 1, y, '┤', FRAME);
        }
    }
}

/// A canvas of one row gets the names without the line.
fn time_axis(scale: Scale, canvas: &mut Canvas) {
    let ruled = canvas.height() > 1;
    if ruled {
        (0..canvas.width()).for_each(|x| canvas.put(x, 0, '─', FRAME));
    }
    for (place, name) in scale.ticks(canvas.width() / 12 + 2) {
        let x = canvas.x_at(place);
        if canvas.label(x, ruled.into(), span(name, MUTED)) && ruled {
            canvas.put(x, 0, '┬', FRAME);
        }
    }
}
