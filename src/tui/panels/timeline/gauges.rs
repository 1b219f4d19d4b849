//! Clocks, temperature, power and other GPU clients, on the timeline's axis of time.

use std::collections::BTreeMap;
use std::sync::Arc;

use ratatui::layout::Rect;
use ratatui::text::Line;

use super::axis::TimeAxis;
use super::chart::Chart;
use crate::model::Nanos;
use crate::report::SegmentReport;
use crate::report::charts::{COLUMN_WIDTHS, Gauge, Readings, Timeline};
use crate::tui::draw::{Canvas, span};
use crate::tui::scene::Scene;
use crate::tui::theme::{FRAME, GAUGE, MUTED, PLAIN, WARN};

/// Readings come about once a second. Each stands until the next, but for no longer than this.
const STANDS_FOR: Nanos = Nanos::millis(1_800);
/// The finer levels reach back too little to have a reading for their left edge.
const FINEST: Nanos = Nanos::millis(100);
/// A clock has moved when its lowest is under this share of its highest.
const MOVED: f64 = 0.9;

/// The gauges to draw, those that may explain the latency first.
pub struct Gauges(Vec<Row>);

#[derive(Clone, Copy)]
struct Row {
    gauge: Gauge,
    /// Of the whole run.
    highest: f64,
    explains: bool,
}

impl Gauges {
    /// All that were read.
    pub fn all(scene: &Scene) -> Self {
        let rows = ranges(scene).into_iter().map(|(gauge, range)| Row {
            gauge,
            highest: range.1,
            explains: explains(scene, gauge, range),
        });
        let mut rows: Vec<_> = rows.collect();
        rows.sort_by_key(|row| !row.explains);
        Self(rows)
    }

    /// Those that may explain the latency: a clock that moved, throttling, a named culprit.
    pub fn explaining(scene: &Scene) -> Self {
        Self(Self::all(scene).0.into_iter().filter(|row| row.explains).collect())
    }

    pub fn any(&self) -> bool {
        !self.0.is_empty()
    }

    /// How many of these rows they would use.
    pub fn rows_within(&self, rows: u16) -> u16 {
        self.heights(rows).iter().sum()
    }

    pub fn draw(&self, chart: &Chart, canvas: &mut Canvas) {
        let mut y = 0;
        for (&row, rows) in self.0.iter().zip(self.heights(canvas.height())) {
            draw(chart, row, &mut canvas.part(Rect::new(0, y, canvas.width(), rows)));
            y += rows;
        }
    }

    /// A clock that moved gets a second row before a steady gauge gets its first.
    fn heights(&self, mut spare: u16) -> Vec<u16> {
        let mut heights = vec![0; self.0.len()];
        let has_levels = |row: &Row| !matches!(row.gauge, Gauge::Throttled | Gauge::WakeUp { .. });
        let tall = |row: &Row| row.explains && has_levels(row);
        let rounds: [&dyn Fn(&Row) -> bool; 4] =
            [&|row| row.explains, &tall, &|row| !row.explains, &tall];
        for gets_a_row in rounds {
            for (height, _) in heights.iter_mut().zip(&self.0).filter(|(_, row)| gets_a_row(row)) {
                *height += spare.min(1);
                spare = spare.saturating_sub(1);
            }
        }
        heights
    }
}

/// A panel of gauges alone.
pub fn render(chart: &Chart, gauges: &Gauges, canvas: &mut Canvas) {
    let mut inside = canvas.panel("Readings", "over time", Line::default());
    let (width, rows) = (inside.width(), inside.height().saturating_sub(1));
    gauges.draw(chart, &mut inside.part(Rect::new(0, 0, width, rows)));
    chart
        .axis
        .draw(chart.segment, &mut inside.part(Rect::new(chart.gutter, rows, chart.axis.width, 1)));
}

/// The lowest and the highest value of each gauge, at the finest level that has the whole run.
/// The time before the first segment is left out, since an idle GPU's clock is always low.
fn ranges(scene: &Scene) -> BTreeMap<Gauge, (f64, f64)> {
    let levels = &scene.live.charts.system.levels;
    let level = levels.iter().position(|level| !level.truncated).unwrap_or(levels.len() - 1);
    let start = scene.segments().iter().map(|segment| segment.start.since_start()).min();
    let columns = levels[level].columns.iter();
    let mut ranges = BTreeMap::new();
    for (_, column) in columns.filter(|(index, _)| Some(COLUMN_WIDTHS[level] * *index) >= start) {
        for (gauge, value) in column.gauges().filter_map(|it| Some((it, column.mean(it)?))) {
            let (lowest, highest) = ranges.entry(gauge).or_insert((value, value));
            (*lowest, *highest) = (value.min(*lowest), value.max(*highest));
        }
    }
    // Only the GPU of the run's first segment is read.
    let device = |segment: &Arc<SegmentReport>| segment.device.as_ref().map(|device| device.index);
    let first = scene.segments().iter().min_by_key(|segment| segment.id);
    let gpu_is_read = scene.segment.map(device) == first.map(device);
    ranges.retain(|gauge, _| match *gauge {
        Gauge::Look => false,
        Gauge::CpuMhz | Gauge::CpuPercent => true,
        Gauge::WakeUp { pid } => client_name(scene, pid).is_some(),
        Gauge::GpuShare { pid } => gpu_is_read && client_name(scene, pid).is_some(),
        _ => gpu_is_read,
    });
    ranges
}

fn explains(scene: &Scene, gauge: Gauge, (lowest, highest): (f64, f64)) -> bool {
    let findings = scene.segment.iter().flat_map(|segment| &segment.diagnosis.findings);
    let mut culprits = findings.flat_map(|finding| &finding.processes);
    match gauge {
        Gauge::GpuMhz | Gauge::CpuMhz | Gauge::MemoryMhz => lowest < MOVED * highest,
        Gauge::Throttled => highest > 0.0,
        Gauge::GpuShare { pid } | Gauge::WakeUp { pid } => culprits.any(|it| it.pid == pid),
        _ => false,
    }
}

/// A culprit that has ended is no client any more, but its finding still has its name.
fn client_name<'a>(scene: &Scene<'a>, pid: u32) -> Option<&'a str> {
    let client = scene.live.report.machine.as_ref().and_then(|machine| machine.client(pid));
    let findings = scene.segments().iter().flat_map(|segment| &segment.diagnosis.findings);
    let culprit = || findings.flat_map(|finding| &finding.processes).find(|it| it.pid == pid);
    client.map(|client| client.name.as_str()).or_else(|| Some(&culprit()?.name))
}

fn draw(chart: &Chart, Row { gauge, highest, explains }: Row, canvas: &mut Canvas) {
    let client = |pid| client_name(chart.scene, pid).unwrap_or_default();
    let (name, unit, (bottom, top)) = match gauge {
        Gauge::GpuMhz => ("GPU", " MHz", (0.0, highest)),
        Gauge::CpuMhz => ("CPU", " MHz", (0.0, highest)),
        Gauge::MemoryMhz => ("mem", " MHz", (0.0, highest)),
        Gauge::Throttled => ("throttled", "", (0.0, 1.0)),
        Gauge::Celsius => ("temp", " °C", (20.0, highest.max(100.0))),
        Gauge::Watts => ("power", " W", (0.0, highest)),
        Gauge::GpuShare { pid } => (client(pid), "%", (0.0, 100.0)),
        Gauge::WakeUp { pid } => (client(pid), "", (0.0, 1.0)),
        Gauge::GpuPercent => ("GPU load", "%", (0.0, 100.0)),
        Gauge::CpuPercent => ("CPU load", "%", (0.0, 100.0)),
        Gauge::Look => return,
    };
    let style = match gauge {
        _ if !explains => MUTED,
        Gauge::GpuMhz | Gauge::CpuMhz | Gauge::MemoryMhz => GAUGE,
        _ => WARN,
    };
    let values = match gauge {
        Gauge::WakeUp { .. } => wake_ups(&chart.axis, &chart.scene.live.charts.system, gauge),
        _ => means(&chart.axis, &chart.scene.live.charts.system, gauge),
    };
    let figure = match (gauge, values.iter().flatten().last()) {
        (Gauge::WakeUp { .. }, _) if name.len() > 7 => String::new(),
        (Gauge::WakeUp { .. }, _) => "wakes".to_owned(),
        (Gauge::Throttled, Some(&latest)) => if latest > 0.0 { "yes" } else { "no" }.to_owned(),
        (_, Some(latest)) => format!("{latest:.0}{unit}"),
        (_, None) => String::new(),
    };
    let (end, rows) = (chart.gutter - 1, canvas.height());
    let figure = span(figure, PLAIN);
    let name_width = end.saturating_sub(figure.width() as u16 + 1);
    canvas.part(Rect::new(0, 0, name_width, 1)).text(0, 0, span(name, MUTED));
    canvas.right(end, 0, figure);
    if !unit.is_empty() {
        canvas.right(end, 1, span(format!("peak {highest:.0}{unit}"), MUTED));
    }
    (0..rows).for_each(|y| canvas.put(end, y, '│', FRAME));
    // The top stays free, so that one gauge's bars do not run into those above.
    let fullest = 1.0 - 0.375 / f64::from(rows);
    canvas.part(Rect::new(chart.gutter, 0, chart.axis.width, rows)).bars(values.iter().map(|it| {
        let share = (((*it)? - bottom) / (top - bottom)).min(1.0);
        Some(if share > 0.0 { (share * fullest, style) } else { (0.0, FRAME) })
    }));
}

fn means(axis: &TimeAxis, system: &Timeline<Readings>, gauge: Gauge) -> Vec<Option<f64>> {
    let mut standing = vec![None; axis.width.into()];
    let mut sums = vec![(0.0, 0.0); axis.width.into()];
    for (from, _, column) in axis.columns(system, FINEST) {
        let Some(value) = column.mean(gauge) else { continue };
        standing[axis.covered(from, from + STANDS_FOR)].fill(Some(value));
        if let Some((sum, count)) = axis.visible(from).map(|x| &mut sums[usize::from(x)]) {
            (*sum, *count) = (*sum + value, *count + 1.0);
        }
    }
    let means = sums.into_iter().map(|(sum, count)| (count > 0.0).then(|| sum / count));
    means.zip(standing).map(|(mean, standing)| mean.or(standing)).collect()
}

/// As a share of the most in any column. Unknown where the clients were not looked at.
fn wake_ups(axis: &TimeAxis, system: &Timeline<Readings>, gauge: Gauge) -> Vec<Option<f64>> {
    let mut counts = vec![None; axis.width.into()];
    for (from, to, column) in axis.columns(system, Nanos::ZERO) {
        if column.count(Gauge::Look) > 0 {
            for count in &mut counts[axis.covered(from, to)] {
                *count.get_or_insert(0.0) += column.count(gauge) as f64;
            }
        }
    }
    let most = counts.iter().flatten().copied().fold(1.0, f64::max);
    counts.into_iter().map(|count| Some(count? / most)).collect()
}
