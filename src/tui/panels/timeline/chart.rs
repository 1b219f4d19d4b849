//! What the timeline's panels share: the samples of each column of the screen, and the axes.

use ratatui::layout::Rect;
use ratatui::text::Line;

use super::axis::{Fit, TimeAxis};
use crate::model::{Nanos, SegmentId};
use crate::report::SegmentReport;
use crate::report::charts::Histogram;
use crate::tui::draw::{Canvas, Scale, span};
use crate::tui::panels::parts::with_key;
use crate::tui::scene::{Scene, threshold};
use crate::tui::theme::{MUTED, PLAIN, STALL, WARN};
use crate::tui::words;

/// A panel's border and margins.
const EDGES: u16 = 4;
/// Room for "100 µs" and the axis, and for "GPU 1300 MHz" and the axis.
const GUTTERS: [u16; 2] = [8, 14];

pub struct Chart<'a> {
    pub scene: &'a Scene<'a>,
    pub segment: &'a SegmentReport,
    pub axis: TimeAxis,
    pub gutter: u16,
    /// One for each column of the screen.
    pub cells: Vec<Cell>,
}

#[derive(Clone, Default)]
pub struct Cell {
    pub times: Histogram,
    /// The time above which a sample of this column is a stall.
    pub threshold: Option<Nanos>,
}

impl Cell {
    pub fn longest(&self) -> Option<Nanos> {
        self.times.range().map(|(_, longest)| longest)
    }

    pub fn is_stall(&self, time: Option<Nanos>) -> bool {
        self.threshold.is_some_and(|threshold| time > Some(threshold))
    }
}

impl<'a> Chart<'a> {
    /// `gauges` leaves room for their names.
    pub fn new(
        scene: &'a Scene,
        segment: &'a SegmentReport,
        fit: Fit,
        (panel_width, gauges): (u16, bool),
    ) -> Self {
        let gutter = GUTTERS[usize::from(gauges)];
        let axis = TimeAxis::new(scene, segment, fit, panel_width.saturating_sub(EDGES + gutter));
        let mut cells = vec![Cell::default(); axis.width.into()];
        let timeline = scene.live.charts.timelines.get(&segment.timeline_key());
        for (from, to, column) in timeline.iter().flat_map(|it| axis.columns(it, Nanos::ZERO)) {
            for cell in &mut cells[axis.covered(from, to)] {
                cell.times.merge(&column.metrics[scene.metric as usize]);
                cell.threshold = scene.find(column.segment).and_then(|it| threshold(it));
            }
        }
        // A stall that was judged against a lower level than the segment's highest is one too.
        let stalls = &segment.stalls;
        for stall in stalls.recent.iter().chain(&stalls.worst) {
            if let Some(cell) = axis.visible(stall.at).map(|x| &mut cells[usize::from(x)]) {
                cell.threshold = cell.threshold.map(|it| it.min(stall.length - Nanos(1)));
            }
        }
        Self { scene, segment, axis, gutter, cells }
    }

    /// Draws a panel with both axes and the deadline. `plot` fills the area between the axes, and
    /// `below` as many rows as it is given between that and the axis of time.
    pub fn frame(
        &self,
        canvas: &mut Canvas,
        (title, detail): (&str, &str),
        plot: impl FnOnce(Scale, &mut Canvas),
        (below_rows, below): (u16, impl FnOnce(&mut Canvas)),
    ) {
        let step = match self.axis.step {
            step if self.segment.untimed => {
                let share = step.as_f64() / self.segment.duration.as_f64().max(1.0);
                format!(
                    "about {}",
                    self.segment
                        .subject
                        .counted((share * self.segment.samples as f64).ceil() as u64)
                )
            }
            step if step.0 % 1_000_000 == 0 => words::round_time(step),
            step => step.with_digits(2),
        };
        let mut inside = canvas.panel(title, detail, with_key(&format!("{step} a column"), "+-"));
        let Some(scale) = self.scale() else {
            let (plural, timelines) =
                (self.segment.subject.plural(), &self.scene.live.charts.timelines);
            if !timelines.contains_key(&self.segment.timeline_key()) {
                return inside
                    .placeholder("There are too many segments to keep this one's timeline.");
            }
            return inside.placeholder(&format!("No {plural} in this span of time."));
        };
        let (width, rows) = (inside.width(), inside.height().saturating_sub(1 + below_rows));
        let area = scale.draw_upright(self.gutter, &mut inside.part(Rect::new(0, 0, width, rows)));
        let mut between = inside.part(area);
        plot(scale, &mut between);
        self.mark_deadline(scale, &mut between);
        self.mark_outliers(scale, &mut between);
        for (x, ..) in self.knob_changes() {
            (0..rows).for_each(|y| between.put_behind(x, y, '╎', MUTED));
        }
        // The deadline's row may have another time's name, which would be read as the deadline.
        if let Some((limit, y)) = self.deadline_row(scale, &between) {
            let end = self.gutter - 1;
            inside.text(0, y, span(" ".repeat(end.into()), WARN));
            inside.right(end - 1, y, span(words::round_time(limit), WARN));
        }
        below(&mut inside.part(Rect::new(0, rows, width, below_rows)));
        self.axis.draw(
            self.segment,
            &mut inside.part(Rect::new(area.x, rows + below_rows, area.width, 1)),
        );
    }

    /// Names each turn of a knob on the panel's lower border, where it hides no time. One that has
    /// no room for its name gets the number of its segment.
    pub fn name_knob_changes(&self, canvas: &mut Canvas) {
        let y = canvas.height().saturating_sub(1);
        let mut border = canvas.part(Rect::new(EDGES / 2 + self.gutter, y, self.axis.width, 1));
        // Everything from this column to the right is taken.
        let mut taken = self.axis.width + 1;
        for (x, id, change) in self.knob_changes() {
            let is_latest = taken > self.axis.width;
            let after = [format!("↑{change}"), format!("↑{}", id.0)].map(|it| (x, span(it, WARN)));
            let before = span(format!("{change}↑"), WARN);
            let before = (x + 1).checked_sub(before.width() as u16).map(|from| (from, before));
            let [named, numbered] = after.map(Some);
            let labels =
                [named, before.filter(|_| is_latest), numbered, Some((x, span("↑", WARN)))];
            let fits = |(from, label): &(u16, _)| {
                usize::from(*from) + Line::from(Clone::clone(label)).width() < taken.into()
            };
            if let Some((from, label)) = labels.into_iter().flatten().find(fits) {
                border.text(from, 0, label);
                taken = from;
            }
        }
    }

    /// The column of each, the segment that it began and what changed; the latest first.
    fn knob_changes(&self) -> Vec<(u16, SegmentId, String)> {
        let own = self
            .scene
            .segments()
            .iter()
            .filter(|it| it.timeline_key() == self.segment.timeline_key());
        let pairs = own.clone().rev().zip(own.rev().skip(1));
        let changes = pairs.filter_map(|(after, before)| {
            let x = self.axis.visible(after.start)?;
            let change = words::changes(before.knobs.as_ref()?, after.knobs.as_ref()?);
            Some((x, after.id, change.join(", ")))
        });
        changes.collect()
    }

    fn scale(&self) -> Option<Scale> {
        let ranges = self.cells.iter().filter_map(|cell| cell.times.range());
        let (shortest, mut rest): (Vec<_>, Vec<_>) = ranges.unzip();
        rest.sort();
        let outliers = rest.split_off(rest.len() - rest.len().div_ceil(30).min(rest.len() / 2));
        rest.extend(shortest.into_iter().min());
        self.scene.scale(rest, outliers)
    }

    /// The deadline and its row. With a miss on screen, a row above it stays free for that.
    fn deadline_row(&self, scale: Scale, plot: &Canvas) -> Option<(Nanos, u16)> {
        let limit = self.scene.deadline(self.segment).filter(|&it| !scale.ends_below(it))?;
        let has_miss = self.cells.iter().any(|cell| cell.longest() > Some(limit));
        Some((limit, plot.y_at(scale.place(limit)).max((has_miss && plot.height() > 1).into())))
    }

    /// In a low panel, one row can span the deadline and a time twice as long. So it is the deadline,
    /// and not the scale, that decides whether a column reaches above the line.
    fn mark_deadline(&self, scale: Scale, plot: &mut Canvas) {
        let Some((limit, line)) = self.deadline_row(scale, plot) else { return };
        let is_one_of = |plot: &mut Canvas, x, y, symbols: &str| {
            plot.cell(x, y).is_some_and(|cell| symbols.contains(cell.symbol()))
        };
        for (x, cell) in (0..).zip(&self.cells) {
            let style = if cell.is_stall(cell.longest()) { STALL } else { WARN };
            match line.checked_sub(1) {
                Some(above) if cell.longest() > Some(limit) => {
                    if is_one_of(plot, x, above, " ▁▂▃") {
                        plot.put(x, above, '▄', style);
                    }
                    if is_one_of(plot, x, line, "▁▂▃▄▅▆▇") {
                        plot.put(x, line, '█', style);
                    }
                }
                _ => (0..line).for_each(|y| plot.put(x, y, ' ', PLAIN)),
            }
            plot.put_across(x, line, '╌', WARN);
        }
        plot.text(plot.width() / 2, line, span(format!(" deadline {limit} "), WARN));
    }

    /// What lies above the axis gets an arrow, and its time where there is room.
    fn mark_outliers(&self, scale: Scale, plot: &mut Canvas) {
        let longest = (0..).zip(&self.cells).filter_map(|(x, cell)| Some((x, cell.longest()?)));
        let beyond: Vec<_> = longest.filter(|&(_, time)| scale.ends_below(time)).collect();
        beyond.iter().for_each(|&(x, _)| plot.put(x, 0, '↑', STALL));
        if let Some(&(x, time)) = beyond.iter().max_by_key(|(_, time)| time) {
            let label = span(format!(" {time} "), STALL);
            match x + 1 + label.width() as u16 <= plot.width() {
                true => plot.text(x + 1, 0, label),
                false => plot.right(x, 0, label),
            }
        }
    }
}
