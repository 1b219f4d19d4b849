//! The stretch of a device's timeline that is on screen.

use std::sync::Arc;

use crate::model::{Metric, Moment, Nanos};
use crate::report::charts::{COLUMN_WIDTHS, Column, Timeline};
use crate::report::{Health, SegmentReport};
use crate::tui::draw::{Canvas, LogScale, span};
use crate::tui::scene::{Scene, device_of, threshold};
use crate::tui::theme::{MUTED, WARN};
use crate::tui::words;

/// The frame, its margins and the axis.
const CHROME: u16 = 12;
/// Samples arrive a little late; the right edge waits this long for them.
const LAG: Nanos = Nanos::millis(250);

/// How to zoom until the user does.
#[derive(Clone, Copy)]
pub enum Fit {
    /// So that repeating stalls stand apart.
    Period,
    Run,
}

pub struct Strip<'a> {
    pub metric: Metric,
    /// An index into `COLUMN_WIDTHS`.
    pub level: usize,
    scene: &'a Scene<'a>,
    device: u32,
    timeline: Option<&'a Timeline>,
    /// The index of the column at the left edge.
    first: i64,
    width: i64,
    /// What the right edge is called.
    edge: &'static str,
}

pub struct Placed<'a> {
    pub x: u16,
    pub data: &'a Column,
    pub threshold: Option<Nanos>,
}

impl<'a> Strip<'a> {
    pub fn new(scene: &'a Scene, segment: &SegmentReport, fit: Fit, panel_width: u16) -> Self {
        let device = device_of(segment);
        let timeline = scene.live.charts.timelines.get(&device);
        let width = i64::from(panel_width.saturating_sub(CHROME)).max(1);
        let latest = timeline.map_or(scene.live.now, |timeline| timeline.latest);
        // During a halt, what led up to it must not scroll away.
        let (end, edge) = match scene.live.health {
            _ if !segment.running => (latest.min(segment.start + segment.duration), "end"),
            Health::Halted => (latest, "halt"),
            _ => (latest.max(scene.live.now - LAG), "now"),
        };
        let start = scene.segments().first().map_or(Moment::START, |first| first.start);
        let level = scene.viewing.zoom.unwrap_or_else(|| {
            let wanted = match fit {
                Fit::Period => period_level(segment),
                Fit::Run => run_level(end - start, width),
            };
            // The finer levels do not reach back to an early segment.
            let reaches = |&level: &usize| {
                let oldest = timeline.and_then(|timeline| timeline.levels[level].front());
                oldest
                    .is_some_and(|oldest| COLUMN_WIDTHS[level] * oldest.index <= end.since_start())
            };
            (wanted..COLUMN_WIDTHS.len()).find(reaches).unwrap_or(wanted)
        });
        let first = end.0.div_euclid(COLUMN_WIDTHS[level].0) - width + 1;

        Self { metric: scene.metric, level, scene, device, timeline, first, width, edge }
    }

    pub fn column_width(&self) -> Nanos {
        COLUMN_WIDTHS[self.level]
    }

    pub fn columns(&self) -> impl Iterator<Item = Placed<'a>> {
        let kept = self.timeline.into_iter().flat_map(|timeline| &timeline.levels[self.level]);
        kept.map(Arc::as_ref).filter_map(|data| {
            let x = self.x_of(data.index)?;
            let threshold = self.scene.find(data.segment).and_then(|segment| threshold(segment));
            Some(Placed { x, data, threshold })
        })
    }

    pub fn scale(&self) -> Option<LogScale> {
        let metric = self.metric as usize;
        let ends = |column: Placed| {
            Some([column.data.heat[metric].range()?.0, column.data.worst[metric]?])
        };
        LogScale::covering(self.columns().filter_map(ends).flatten())
    }

    /// Where each is, and what changed; the latest first.
    pub fn knob_changes(&self) -> Vec<(u16, String)> {
        let own = self.scene.segments().iter().filter(|segment| device_of(segment) == self.device);
        let pairs = own.clone().rev().zip(own.rev().skip(1));
        let changes = pairs.filter_map(|(after, before)| {
            let x = self.x_of(after.start.0.div_euclid(self.column_width().0))?;
            let knobs = before.knobs.as_ref().zip(after.knobs.as_ref());
            let change = knobs.map(|(before, after)| words::changes(before, after).join(", "));
            Some((x, change.unwrap_or_default()))
        });
        changes.collect()
    }

    /// Knob changes by name, and how long ago it was wherever they leave room.
    pub fn time_axis(&self, changes: Vec<(u16, String)>, canvas: &mut Canvas) {
        for (x, change) in changes {
            let length = change.chars().count() as u16 + 1;
            let named = match x + length <= canvas.width() {
                true => canvas.label(x + length / 2, 0, span(format!("↑{change}"), WARN)),
                false if length > x => false,
                false => {
                    let middle = x + 1 - length + length / 2;
                    canvas.label(middle, 0, span(format!("{change}↑"), WARN))
                }
            };
            if !named {
                canvas.put_behind(x, 0, '↑', WARN);
            }
        }
        let step = match self.column_width().0 / 1_000_000 {
            2_000 | 60_000 => 30,
            5_000 | 300_000 | 1_800_000 => 24,
            _ => 20,
        };
        for back in (0..self.width).step_by(step) {
            let name = match back {
                0 => self.edge.to_owned(),
                _ => format!("-{}", words::round_time(self.column_width() * back)),
            };
            canvas.label((self.width - 1 - back) as u16, 0, span(name, MUTED));
        }
    }

    fn x_of(&self, index: i64) -> Option<u16> {
        u16::try_from(index - self.first).ok().filter(|&x| i64::from(x) < self.width)
    }
}

/// Without a period, each column should at least hold a launch or two.
fn period_level(segment: &SegmentReport) -> usize {
    let periods = segment.periods.iter().filter(|period| !period.harmless);
    let apart = periods.map(|period| period.period / 3).min().unwrap_or(Nanos::millis(100));
    let level = COLUMN_WIDTHS.iter().rposition(|&width| width <= apart).unwrap_or(0);
    let rate = segment.rate_hz.unwrap_or(f64::INFINITY);
    let filled = COLUMN_WIDTHS.iter().position(|width| width.as_secs_f64() * rate >= 1.5);
    level.max(filled.unwrap_or(0))
}

fn run_level(length: Nanos, columns: i64) -> usize {
    let fits = |&width: &Nanos| width >= Nanos::millis(10) && width * columns >= length;
    COLUMN_WIDTHS.iter().position(fits).unwrap_or(COLUMN_WIDTHS.len() - 1)
}
