//! A whole file of tegrastats, in bounded memory.

use std::io::BufRead;
use std::ops::Range;

use itertools::Itertools;
use strum::VariantArray;

use super::line::Line;
use crate::formats::text::{LineReader, lines, to_text};
use crate::model::quantiles::median;
use crate::model::system::{
    HOT_CELSIUS, Pairing, Reading, Sensor, SensorRange, SensorValues, Tegrastats, Temperature,
};
use crate::model::text::counted;
use crate::model::{Failure, Moment, Nanos};

/// Beyond so many, neighbours are joined.
const MOST_POINTS: usize = 32_768;
/// A clock below this share of its earlier speed has fallen.
const FALLEN: f32 = 0.9;
/// More than any chart has columns.
const DRAWN: usize = 1_024;
/// A reading speaks for no longer than so many usual intervals, and a second for its rounding.
const HOLE: i64 = 2;
const SECOND: Nanos = Nanos::secs(1);

/// Whether most lines are tegrastats'. A program's log may have some of them too.
pub fn recognise(head: &[u8]) -> bool {
    let written = || lines(head).filter(|line| !line.text.is_empty());
    let own = written().filter(|line| Line::parse(&to_text(line.text)).is_some());
    memchr::memmem::find(head, b"(lfb ").is_some() && own.count() * 3 >= written().count() * 2
}

/// Some consecutive lines: the first of them, and their extremes.
#[derive(Clone, Copy)]
pub(super) struct Point {
    pub line: Line,
    lines: u64,
    low: SensorValues,
    high: SensorValues,
    /// A clock had fallen while the board was hot.
    is_held_down: bool,
}

pub struct Readings {
    pub(super) points: Vec<Point>,
    /// How many lines could not be read, and the first.
    unread: Option<(u64, u64)>,
}

impl Readings {
    pub fn read(text: impl BufRead) -> Result<Self, Failure> {
        let mut readings = Self { points: Vec::new(), unread: None };
        let (mut text, mut stride, mut before_the_heat) = (LineReader::new(text), 1, [None; 2]);
        while let Some((bytes, number)) = text.next_line()? {
            match Line::parse(&to_text(bytes)) {
                Some(line) => readings.add(Point::of(line, &mut before_the_heat), &mut stride),
                None => readings.unread.get_or_insert((0, number)).0 += 1,
            }
        }
        readings.spread_within_seconds();
        Ok(readings)
    }

    fn add(&mut self, point: Point, stride: &mut u64) {
        if let Some(last) = self.points.last_mut().filter(|last| last.lines < *stride) {
            *last = last.joined(point);
            return;
        }
        if self.points.len() == MOST_POINTS {
            self.points = self.points.chunks(2).map(|two| two[0].joined(two[1])).collect();
            *stride *= 2;
        }
        self.points.push(point);
    }

    /// tegrastats prints whole seconds, however often it reads.
    fn spread_within_seconds(&mut self) {
        if self.points.iter().filter_map(|point| point.line.at).any(|at| at.0 % SECOND.0 != 0) {
            return;
        }
        for second in self.points.chunk_by_mut(|one, next| one.line.at == next.line.at) {
            let count = second.len() as f64;
            for (place, point) in second.iter_mut().enumerate() {
                point.line.at =
                    point.line.at.map(|at| at + SECOND.scaled((place as f64 + 0.5) / count));
            }
        }
    }

    /// The time that these readings span, less the holes in which tegrastats printed nothing.
    pub(super) fn covered(&self, range: Range<usize>) -> Option<Nanos> {
        let times = self.points[range].iter().filter_map(|point| point.line.at).sorted();
        let steps = times.tuple_windows().map(|(one, next)| next - one).collect_vec();
        let longest = median(steps.iter().copied())? * HOLE + SECOND;
        Some(steps.into_iter().fold(Nanos::ZERO, |sum, step| sum + step.min(longest)))
    }

    /// The summary of a file that is read by itself.
    pub fn alone(&self) -> Tegrastats {
        self.summary(0..self.points.len(), Pairing::Alone, None)
    }

    /// `offset` leads from the board's clock to the run's.
    pub(super) fn summary(
        &self,
        range: Range<usize>,
        pairing: Pairing,
        offset: Option<Nanos>,
    ) -> Tegrastats {
        let points = &self.points[range];
        let range_of = |&sensor: &Sensor| {
            let all = |of: fn(&Point) -> SensorValues| {
                points.iter().filter_map(move |it| of(it)[sensor as usize])
            };
            let (min, max) =
                (all(|it| it.low).reduce(f32::min)?, all(|it| it.high).reduce(f32::max)?);
            let mut values: Vec<_> = all(|it| it.line.values).collect();
            values.sort_by(f32::total_cmp);
            let p50 = values.get(values.len() / 2).copied().unwrap_or(min);
            Some((sensor, SensorRange { min, p50, max }))
        };
        let times = || points.iter().filter_map(|point| point.line.at);
        let drawn = points.iter().zip(0..).step_by(points.len().div_ceil(DRAWN).max(1));
        let placed = |(point, place): (&Point, i64)| {
            let at = offset.map_or(Some(Nanos(place)), |offset| Some(point.line.at? + offset))?;
            Some((Moment::START + at, point.line.values))
        };
        let held_down = points.iter().filter(|point| point.is_held_down).count();
        Tegrastats {
            pairing,
            readings: points.iter().map(|point| point.lines).sum(),
            duration: times().max().zip(times().min()).map(|(last, first)| last - first),
            sensors: Sensor::VARIANTS.iter().filter_map(range_of).collect(),
            held_down: held_down as f64 / points.len().max(1) as f64,
            series: drawn.filter_map(placed).collect(),
        }
    }

    pub fn warning(&self) -> Option<String> {
        let (count, first) = self.unread?;
        let lines = counted(count, "line", "lines");
        Some(format!("In the file of tegrastats, {lines} could not be read, from line {first} on."))
    }
}

impl Point {
    /// `before_the_heat` keeps the GPU's and the CPU's clock from when the board was last cool, or
    /// their highest since then.
    fn of(line: Line, before_the_heat: &mut [Option<f32>; 2]) -> Self {
        let is_hot = line.values[Sensor::Celsius as usize] >= Some(HOT_CELSIUS);
        let mut is_held_down = false;
        for (before, clock) in before_the_heat.iter_mut().zip([Sensor::GpuMhz, Sensor::CpuMhz]) {
            let Some(mhz) = line.values[clock as usize] else { continue };
            let top = before.filter(|_| is_hot).map_or(mhz, |before| before.max(mhz));
            (*before, is_held_down) = (Some(top), is_held_down || mhz < FALLEN * top);
        }
        Self { line, lines: 1, low: line.values, high: line.values, is_held_down }
    }

    fn joined(self, later: Self) -> Self {
        let both = |one: SensorValues, other: SensorValues, pick: fn(f32, f32) -> f32| {
            std::array::from_fn(|at| one[at].into_iter().chain(other[at]).reduce(pick))
        };
        let (low, high) =
            (both(self.low, later.low, f32::min), both(self.high, later.high, f32::max));
        Self { lines: self.lines + later.lines, low, high, ..self }
    }

    pub fn reading(&self, at: Moment) -> Reading {
        let value = |sensor: Sensor| self.line.values[sensor as usize];
        let mhz = |sensor| value(sensor).map(|mhz| mhz as u32);
        let hottest = |celsius| Temperature { sensor: "hottest".to_owned(), celsius };
        let reasons = self.is_held_down.then(|| "a clock fell while the board was hot".to_owned());
        Reading {
            at,
            gpu_mhz: mhz(Sensor::GpuMhz),
            cpu_mhz: mhz(Sensor::CpuMhz),
            memory_mhz: mhz(Sensor::MemoryMhz),
            power_watts: value(Sensor::Watts),
            gpu_load_percent: value(Sensor::GpuLoadPercent),
            cpu_load_percent: value(Sensor::CpuLoadPercent),
            memory_used_bytes: value(Sensor::MemoryUsedMb)
                .map(|mb| (f64::from(mb) * 1_048_576.0) as u64),
            rail_gated: self.line.is_gated,
            temperatures: Vec::from_iter(value(Sensor::Celsius).map(hottest)),
            throttling: value(Sensor::Celsius).map(|_| Vec::from_iter(reasons)),
            ..Reading::default()
        }
    }
}
