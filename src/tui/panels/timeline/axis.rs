//! Which span of time the timeline shows, and the labels along it.

use std::ops::Range;

use crate::model::text::grouped;
use crate::model::{Moment, Nanos};
use crate::report::charts::{COLUMN_WIDTHS, Timeline};
use crate::report::{CycleIndex, Health, SegmentReport};
use crate::tui::draw::{Canvas, round_steps, span};
use crate::tui::scene::Scene;
use crate::tui::theme::MUTED;
use crate::tui::words;

/// Samples arrive a little late; the right edge waits this long for them.
const LAG: Nanos = Nanos::millis(250);

/// How to zoom until the user does.
#[derive(Clone, Copy, PartialEq)]
pub enum Fit {
    /// So that repeating stalls stand apart.
    Period,
    /// The run so far, up to this much a column. Repeating stalls and a whole file come first.
    Run(Nanos),
    /// The run so far, even if repeating stalls then fill every column.
    Everything,
}

pub struct TimeAxis {
    pub width: u16,
    /// What one column of the screen covers.
    pub step: Nanos,
    from: Moment,
    /// The name of the right edge. Without one, the axis is stretched over a finished run.
    edge: Option<&'static str>,
}

impl TimeAxis {
    pub fn new(scene: &Scene, segment: &SegmentReport, fit: Fit, width: u16) -> Self {
        let (width, key) = (width.max(1), segment.timeline_key());
        let timeline = scene.live.charts.timelines.get(&key);
        let first = scene.segments().iter().find(|other| other.timeline_key() == key);
        let start = first.map_or(segment.start, |first| first.start);
        let now = scene.live.now;
        let latest = timeline.map_or(now, |timeline| timeline.latest.min(now));
        let (end, edge) = match scene.live.health {
            _ if !segment.running => (latest.min(segment.start + segment.duration), "end"),
            // What led up to a halt must not scroll away.
            Health::Halted => (latest, "halt"),
            // A rest of `--rate auto` is longer than the span that suits a fast period.
            _ if segment.backing_off && now - latest > LAG => (latest, "rest"),
            _ if segment.backing_off => (latest, "now"),
            _ => (latest.max(now - LAG), "now"),
        };
        if scene.is_at_end() && scene.selection.zoom.is_none() && fit != Fit::Period {
            let from = if scene.selection.segment.is_some() { segment.start } else { start };
            let step = ((end - from) / width.into() + Nanos(1)).max(Nanos(1));
            return Self { width, step, from, edge: None };
        }
        let level = scene.selection.zoom.unwrap_or_else(|| {
            let run = run_level(end - start, width).max(sampled_level(segment));
            let wanted = match (fit, period_level(segment)) {
                (Fit::Everything, _) => run,
                (_, Some(period)) => period,
                (Fit::Period, None) => run,
                (Fit::Run(widest), None) => {
                    run.min(level_within(widest).max(sampled_level(segment)))
                }
            };
            // The finer levels do not reach back to an early segment.
            let reaches = |&level: &usize| {
                let oldest = timeline.and_then(|it| it.levels[level].columns.front());
                oldest.is_some_and(|(index, _)| COLUMN_WIDTHS[level] * *index <= end.since_start())
            };
            (wanted..COLUMN_WIDTHS.len()).find(reaches).unwrap_or(wanted)
        });
        let step = COLUMN_WIDTHS[level];
        let from = Moment::START + step * (end.0.div_euclid(step.0) - i64::from(width) + 1);
        Self { width, step, from, edge: Some(edge) }
    }

    /// The zoom level that the keys go on from.
    pub fn zoom(&self) -> usize {
        COLUMN_WIDTHS
            .iter()
            .position(|&width| width >= self.step)
            .unwrap_or(COLUMN_WIDTHS.len() - 1)
    }

    /// It may lie off the screen.
    pub fn x_of(&self, at: Moment) -> i64 {
        (at - self.from).0.div_euclid(self.step.0)
    }

    pub fn visible(&self, at: Moment) -> Option<u16> {
        u16::try_from(self.x_of(at)).ok().filter(|&x| x < self.width)
    }

    /// The columns of the screen from one moment to another; at least the one that has the first.
    pub fn covered(&self, from: Moment, to: Moment) -> Range<usize> {
        let first = self.x_of(from);
        let clamped = |x: i64| x.clamp(0, self.width.into()) as usize;
        clamped(first)..clamped(self.x_of(to).max(first.saturating_add(1)))
    }

    /// The timeline's columns that suit this axis, none narrower than `finest`, with their spans.
    pub fn columns<'a, T>(
        &self,
        timeline: &'a Timeline<T>,
        finest: Nanos,
    ) -> impl Iterator<Item = (Moment, Moment, &'a T)> + use<'a, T> {
        let level = match self.edge {
            Some(_) => self.zoom().max(level_within(finest)),
            None => {
                let mut levels = level_within((self.step / 4).max(finest))..COLUMN_WIDTHS.len();
                let complete = levels.find(|&level| !timeline.levels[level].truncated);
                complete.unwrap_or(COLUMN_WIDTHS.len() - 1)
            }
        };
        timeline.levels[level].columns.iter().map(move |(index, column)| {
            let start = Moment::START + COLUMN_WIDTHS[level] * *index;
            (start, start + COLUMN_WIDTHS[level], column.as_ref())
        })
    }

    /// Times before the right edge, or for a finished run, since its start.
    pub fn draw(&self, segment: &SegmentReport, canvas: &mut Canvas) {
        if let Some(index) = &segment.cycle_index {
            return self.draw_cycles(index, canvas);
        }
        let Some(edge) = self.edge else { return self.draw_from_start(canvas) };
        let apart = match self.step.0 / 1_000_000 {
            2_000 | 60_000 => 30,
            5_000 | 300_000 | 1_800_000 => 24,
            _ => 20,
        };
        for back in (0..self.width).step_by(apart) {
            let name = match back {
                0 => edge.to_owned(),
                _ => format!("-{}", words::round_time(self.step * back.into())),
            };
            canvas.label(self.width - 1 - back, 0, span(name, MUTED));
        }
    }

    /// A log without times has only its cycles' numbers.
    fn draw_cycles(&self, index: &CycleIndex, canvas: &mut Canvas) {
        let cycle = |x: u16| index.cycle_at(self.from + self.step * x.into());
        let least = (cycle(self.width) - cycle(0)) as f64 * 16.0 / f64::from(self.width);
        let apart = round_steps(least).next().map_or(1, |apart| apart as u64);
        canvas.label(0, 0, span(format!("cycle {}", grouped(cycle(0))), MUTED));
        for x in (0..self.width).filter(|&x| cycle(x) / apart < cycle(x + 1) / apart) {
            canvas.label(x, 0, span(grouped(cycle(x + 1) / apart * apart), MUTED));
        }
    }

    fn draw_from_start(&self, canvas: &mut Canvas) {
        let least = self.step.as_f64() * 10.0;
        let minutes = [1.0, 2.0, 5.0, 10.0, 30.0, 60.0, 120.0, 360.0, 720.0].map(|it| it * 60e9);
        let seconds = round_steps(least).take_while(|&step| step <= 20e9).chain([30e9]);
        let mut steps = seconds.chain(minutes).chain(round_steps(1.0).map(|days| days * 86_400e9));
        let Some(apart) = steps.find(|&step| step >= least).map(Nanos::from_f64) else { return };
        let first = self.from.0.div_euclid(apart.0);
        for time in (0..=i64::from(self.width) / 10 + 1).map(|n| apart * first.saturating_add(n)) {
            if let Some(x) = self.visible(Moment::START + time) {
                let name = match time {
                    Nanos::ZERO => "0".to_owned(),
                    _ if apart >= Nanos::secs(10) => words::elapsed(time),
                    _ => words::round_time(time),
                };
                canvas.label(x, 0, span(name, MUTED));
            }
        }
    }
}

/// The widest level whose columns are no wider than this.
fn level_within(most: Nanos) -> usize {
    COLUMN_WIDTHS.iter().rposition(|&width| width <= most).unwrap_or(0)
}

/// The level that leaves two free columns between repeating stalls.
fn period_level(segment: &SegmentReport) -> Option<usize> {
    let periods = segment.periods.iter().filter(|period| !period.harmless);
    periods.map(|period| level_within(period.period / 3)).min()
}

/// The finest level that has a sample or two in each column.
fn sampled_level(segment: &SegmentReport) -> usize {
    let rate = segment.rate_hz.unwrap_or(f64::INFINITY);
    COLUMN_WIDTHS.iter().position(|width| width.as_secs_f64() * rate >= 1.5).unwrap_or(0)
}

fn run_level(length: Nanos, columns: u16) -> usize {
    let fits = |&width: &Nanos| width >= Nanos::millis(25) && width * columns.into() >= length;
    COLUMN_WIDTHS.iter().position(fits).unwrap_or(COLUMN_WIDTHS.len() - 1)
}
