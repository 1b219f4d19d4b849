//! The machine's clocks, temperature and power, on the axis of a timeline.

use itertools::Itertools;

use super::Charted;
use super::timeline::{Axis, whole_run};
use crate::model::Nanos;
use crate::report::SegmentReport;
use crate::report::charts::{self, Gauge, Merge};
use crate::report::document::picture::Readings;

const GAUGES: [(Gauge, &str, &str); 6] = [
    (Gauge::GpuMhz, "GPU clock", "MHz"),
    (Gauge::CpuMhz, "CPU clock", "MHz"),
    (Gauge::MemoryMhz, "Memory clock", "MHz"),
    (Gauge::Throttled, "Throttled", ""),
    (Gauge::Celsius, "Temperature", "°C"),
    (Gauge::Watts, "Power", "W"),
];
/// A reading is steady while its lowest value is at least this share of its highest.
const STEADY: f64 = 0.9;
/// Readings come about once a second. A line does not bridge a longer time without one.
const LONGEST_GAP: Nanos = Nanos::secs(5);

/// The lines of the readings that moved, and a sentence on the others. The first always has a line.
pub fn along(charted: &Charted, axis: Axis) -> (Vec<Readings>, Option<String>) {
    let (unit, kept) = whole_run(&charted.charts.system);
    let mut columns = vec![charts::Readings::default(); axis.columns];
    for (at, readings) in kept {
        axis.column_of(at).into_iter().for_each(|column| columns[column].merge(readings));
    }
    let bridged = (LONGEST_GAP.max(unit).0 / axis.step.0 + 1) as usize;
    // Only the GPU of the run's first segment is read.
    let device = |segment: &SegmentReport| segment.device.as_ref().map(|device| device.index);
    let first = charted.report.segments.iter().min_by_key(|segment| segment.id);
    let gpu_is_read = first.is_some_and(|first| device(first) == device(charted.segment));
    let gauges = GAUGES.into_iter().filter(|&(gauge, ..)| gpu_is_read || gauge == Gauge::CpuMhz);
    let (mut drawn, mut steady) = (Vec::new(), Vec::new());
    for (line, moved) in gauges.filter_map(|gauge| line(&columns, gauge, bridged)) {
        if moved || drawn.is_empty() { drawn.push(line) } else { steady.push(line.label) }
    }
    (drawn, (!steady.is_empty()).then(|| format!("These stayed steady. {}.", steady.join(". "))))
}

/// Also says whether the reading moved.
fn line(
    columns: &[charts::Readings],
    (gauge, name, unit): (Gauge, &str, &str),
    bridged: usize,
) -> Option<(Readings, bool)> {
    let values =
        columns.iter().enumerate().filter_map(|(index, it)| Some((index, it.mean(gauge)?)));
    let values: Vec<_> = values.filter(|(_, value)| value.is_finite()).collect();
    let (lowest, highest) = values.iter().map(|&(_, value)| value).minmax().into_option()?;
    let label = match gauge {
        _ if highest <= 0.0 => return None,
        Gauge::Throttled => format!("{name}, where the line is up"),
        _ if lowest.round() == highest.round() => format!("{name}: {highest:.0} {unit}"),
        _ => format!("{name}: {lowest:.0} to {highest:.0} {unit}"),
    };
    // The height stands for a quarter of the highest value or more, so that noise stays flat.
    let span = (highest - lowest).max(highest / 4.0);
    let point = |&(index, value): &(usize, f64)| {
        ((index as f64 + 0.5) / columns.len() as f64, 0.9 - 0.8 * (highest - value) / span)
    };
    let runs = values.chunk_by(|one, next| next.0 - one.0 <= bridged);
    let lines = runs.map(|run| run.iter().map(point).collect()).collect();
    Some((Readings { label, lines }, gauge == Gauge::Throttled || lowest < STEADY * highest))
}
