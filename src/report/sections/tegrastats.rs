//! A Jetson's clocks, temperature and power, as tegrastats read them.

use crate::model::Moment;
use crate::model::system::{Pairing, Sensor, SensorRange, Tegrastats};
use crate::model::text::{counted, listed};
use crate::report::document::Document;

const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
const COLUMNS: usize = 64;
/// The height of a line stands for at least this share of its highest value, so that noise is flat.
const LEAST_SPAN: f32 = 0.25;

/// The sensor's name, its unit, and the decimals that it is shown with.
fn described(sensor: Sensor) -> (&'static str, &'static str, usize) {
    match sensor {
        Sensor::GpuMhz => ("GPU clock", "MHz", 0),
        Sensor::CpuMhz => ("CPU clock", "MHz", 0),
        Sensor::MemoryMhz => ("memory clock", "MHz", 0),
        Sensor::Celsius => ("temperature", "°C", 0),
        Sensor::Watts => ("power", "W", 1),
        Sensor::GpuLoadPercent => ("GPU load", "%", 0),
        Sensor::CpuLoadPercent => ("CPU load", "%", 0),
        Sensor::MemoryUsedMb => ("memory used", "MB", 0),
    }
}

/// The first sentence of a report that has nothing else.
pub fn in_words(board: &Tegrastats) -> String {
    let clause = |sensor: Sensor| {
        let ((name, unit, _), range) = (described(sensor), board.range(sensor)?);
        Some(match range {
            SensorRange { max, .. } if sensor == Sensor::Celsius => {
                format!("the {name} reaches {max:.0} {unit}")
            }
            SensorRange { p50, .. } if range.is_steady() => {
                format!("the {name} stays at {p50:.0} {unit}")
            }
            SensorRange { min, max, .. } => {
                format!("the {name} moves between {min:.0} and {max:.0} {unit}")
            }
        })
    };
    let clauses = listed(Sensor::CLOCKS.into_iter().chain([Sensor::Celsius]).filter_map(clause));
    let heat = if board.held_down > 0.0 { " A clock fell while the board was hot." } else { "" };
    format!(
        "In these readings of tegrastats, {clauses}.{heat} They hold no latencies: give your \
         loop's log too."
    )
}

pub fn table(document: &mut Document, board: &Tegrastats) {
    let readings = counted(board.readings, "reading", "readings");
    let duration = board.duration.map(|time| format!(" in {time}")).unwrap_or_default();
    let pairing = match board.pairing {
        Pairing::Alone => "",
        Pairing::ByTime | Pairing::Partly => ", paired with the cycles by time",
        Pairing::WholeRun | Pairing::TooShort => ", not aligned with the cycles",
        Pairing::AnotherTime => ", from another time than the cycles",
    };
    document.heading(&format!("The board: {readings} of tegrastats{duration}{pairing}"));
    let rows = board.sensors.iter().map(|(&sensor, range)| {
        let (name, unit, decimals) = described(sensor);
        let figures = [range.min, range.p50, range.max].map(|it| format!("{it:.decimals$} {unit}"));
        [name.to_owned()].into_iter().chain(figures).collect()
    });
    let heads = ["", "min", "p50", "max"].map(String::from).to_vec();
    document.headed_table([heads].into_iter().chain(rows), &[0]);
    if board.range(Sensor::MemoryMhz).is_none() {
        document.remark("Run tegrastats with sudo to see the clocks of the GPU and the memory.");
    }
    if let (false, [(from, _), .., (to, _)]) = (board.is_on_the_runs_clock(), &board.series[..]) {
        document.heading("From the first reading to the last");
        lines(document, board, (*from, *to), COLUMNS.min(board.series.len()));
    }
}

/// A line for each clock, the temperature and the power, from its lowest value to its highest.
pub fn lines(
    document: &mut Document,
    board: &Tegrastats,
    (from, to): (Moment, Moment),
    columns: usize,
) {
    let labels = ["GPU MHz", "CPU MHz", "EMC MHz", "°C", "W"];
    let sensors = Sensor::CLOCKS.into_iter().chain([Sensor::Celsius, Sensor::Watts]);
    let [(first, _), .., (last, _)] = board.series[..] else { return };
    let usual_gap = (last - first) / (board.series.len() as i64 - 1);
    for (sensor, label) in sensors.zip(labels) {
        let Some(SensorRange { min, max, .. }) = board.range(sensor) else { continue };
        let span = (max - min).max(max * LEAST_SPAN).max(f32::EPSILON);
        let bar = |column: usize| {
            let middle = from + (to - from).scaled((column as f64 + 0.5) / columns as f64);
            let distance = |at: Moment| (at - middle).max(middle - at);
            let (at, values) = board.series.iter().min_by_key(|(at, _)| distance(*at))?;
            let value = values[sensor as usize].filter(|_| distance(*at) <= usual_gap * 2)?;
            BARS.get((7.0 - 7.0 * (max - value) / span).round() as usize).copied()
        };
        let bars: String = (0..columns).map(|column| bar(column).unwrap_or(' ')).collect();
        document.draw(&format!("{label:>9} │{bars}"));
    }
}
