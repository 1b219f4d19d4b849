//! What a column holds, judged by its heading and its first rows.

use strum::VariantArray;

use crate::formats::logs::cell::{is_missing, split_unit};
use crate::formats::logs::cycle::UNIX_TIMES;
use crate::formats::logs::heading::Heading;
use crate::formats::logs::records::Shape;
use crate::formats::text::{BadNumber, Date, DateKind, Numbers, Row, quoted, spelled_duration};
use crate::model::text::printable;
use crate::model::{Failure, Nanos, TimeUnit};

/// Fewer values may rise by chance.
const FEWEST_FOR_A_TREND: usize = 8;
const MOST_COLUMNS: usize = 1024;
const DAY: Nanos = Nanos::secs(86_400);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Text,
    /// Whole numbers that count the rows.
    Counter,
    /// Instants.
    Clock,
    /// Durations, or readings that are no times at all.
    Number,
}

#[derive(Clone)]
pub struct Column {
    pub index: usize,
    pub name: String,
    pub heading: Heading,
    pub kind: Kind,
    /// The unit of `values`, and of a cell that has none of its own.
    pub unit: Option<TimeUnit>,
    /// Whether the cells themselves fix the unit, so that no option can change it.
    pub unit_is_certain: bool,
    /// Whether nearly all of its numbers are written with decimals.
    pub has_decimals: bool,
    pub date: Option<DateKind>,
    /// The column with the nanoseconds that belong to this one's whole seconds.
    pub fraction: Option<usize>,
    /// The surveyed rows' values.
    pub values: Vec<Option<f64>>,
    /// The surveyed rows' cells, for a column of text.
    pub texts: Vec<Vec<u8>>,
    numbers: Numbers,
    /// The latest time of day, with the midnights that have passed added.
    latest: Nanos,
}

impl Column {
    pub fn survey(shape: &Shape, rows: &[Row]) -> Result<Vec<Self>, Failure> {
        if shape.names.len() > MOST_COLUMNS {
            return Err(Failure::input(format!(
                "it has over {MOST_COLUMNS} columns. Put each cycle on a line of its own"
            )));
        }
        let cells = |index| rows.iter().map(move |row| row.cell(index).unwrap_or_default());
        let learn = |mut numbers: Numbers, index| {
            cells(index).for_each(|cell| numbers.learn(split_unit(cell).0));
            numbers
        };
        // A column's own cells settle its decimal mark, and failing that the other columns'.
        let of_file = (0..shape.names.len()).fold(shape.numbers, learn);
        let column = |(index, name): (usize, &String)| {
            let numbers = learn(shape.numbers, index).or(of_file);
            let is_ambiguous = |row: &&Row| {
                let number = split_unit(row.cell(index).unwrap_or_default()).0;
                numbers.float(number) == Err(BadNumber::Ambiguous)
            };
            let column = Self::new(index, name, numbers);
            match rows.iter().find(is_ambiguous) {
                Some(row) => Err(column.failure(row, BadNumber::Ambiguous)),
                None => Ok(column.surveyed(&cells(index).collect::<Vec<_>>())),
            }
        };
        shape.names.iter().enumerate().map(column).collect()
    }

    /// A column of which only the heading is known.
    pub fn new(index: usize, name: &str, numbers: Numbers) -> Self {
        let heading = Heading::new(name);
        Self {
            index,
            name: if name.is_empty() { (index + 1).to_string() } else { printable(name) },
            kind: Kind::Text,
            unit: heading.unit,
            unit_is_certain: false,
            heading,
            has_decimals: false,
            date: None,
            fraction: None,
            values: Vec::new(),
            texts: Vec::new(),
            numbers,
            latest: Nanos::ZERO,
        }
    }

    fn surveyed(mut self, cells: &[&[u8]]) -> Self {
        let written = cells.iter().filter(|it| !is_missing(it)).count();
        let is_common = |count: usize| count * 2 > written;
        let dates: Vec<_> = cells.iter().filter_map(|cell| Date::parse(cell)).collect();
        self.date = dates.first().map(|date| date.kind).filter(|_| is_common(dates.len()));
        let own_units = cells.iter().filter_map(|cell| {
            split_unit(cell).1.or_else(|| spelled_duration(cell).map(|_| TimeUnit::Nanos))
        });
        let own_unit = own_units.clone().next().filter(|_| is_common(own_units.count()));
        let certain = self.date.map(|_| TimeUnit::Nanos).or(own_unit);
        (self.unit, self.unit_is_certain) = (certain.or(self.unit), certain.is_some());
        let decimals = cells.iter().filter(|cell| cell.contains(&b'.') || cell.contains(&b','));
        self.has_decimals = decimals.count() * 20 >= written * 19;
        self.values = cells.iter().map(|cell| self.survey_cell(cell)).collect();
        self.latest = Nanos::ZERO;
        match is_common(self.present().count()) {
            true => self.classify(),
            false => self.texts = cells.iter().map(|cell| cell.to_vec()).collect(),
        }
        self
    }

    fn survey_cell(&mut self, cell: &[u8]) -> Option<f64> {
        if self.date.is_some() {
            return self.read(cell).ok().map(Nanos::as_f64);
        }
        let (number, own_unit) = split_unit(cell);
        let scale = own_unit.zip(self.unit).map_or(1.0, |(own, unit)| own.nanos() / unit.nanos());
        let spelled = || Some(spelled_duration(cell)?.as_f64() / self.unit?.nanos());
        self.numbers.float(number).ok().map(|value| value * scale).or_else(spelled)
    }

    fn classify(&mut self) {
        let values: Vec<f64> = self.present().collect();
        let (count, middle) = (values.len(), median(self.present()).unwrap_or(0.0));
        let share = |lag: usize, holds: fn(&f64, &f64) -> bool| {
            let pairs = values.iter().zip(&values[lag.min(count)..]);
            pairs.filter(|(earlier, later)| holds(earlier, later)).count() as f64
                / count.saturating_sub(lag).max(1) as f64
        };
        // Threads that share a log write a little out of order, so far steps count most.
        let ordered =
            count == 1 || share(1, f64::le) >= 0.7 && share(count.div_ceil(8), f64::le) >= 0.8;
        let rises = ordered && share(count.div_ceil(8), f64::lt) >= 0.8;
        let trend = rises && count >= FEWEST_FOR_A_TREND;
        let is_unix = |unit: &&TimeUnit| UNIX_TIMES.contains(&((middle * unit.nanos()) as i64));
        let unix_unit = TimeUnit::VARIANTS
            .iter()
            .find(is_unix)
            .copied()
            .filter(|_| !self.heading.is_identifier());
        let is_whole = values.iter().all(|value| value.fract() == 0.0);
        let is_time =
            self.unit.is_some() || self.heading.is_about_time() || self.heading.is_clock();
        // A duration may drift upwards, but does not grow tenfold as a running total does.
        // A latency may, when frames queue.
        let is_running_total =
            trend && values[count - 1] > 10.0 * values[0] && !self.heading.is_latency();
        // A running mean rises too, but stays as short as a cycle.
        let is_large = self.unit.is_none_or(|unit| middle * unit.nanos() > 1e9);
        let may_be_clock = !self.heading.is_secondary() && (is_running_total || is_large);
        self.kind = match () {
            _ if self.heading.is_duration() && !is_running_total => Kind::Number,
            _ if self.date.is_some_and(|kind| kind != DateKind::TimeOfDay) => Kind::Clock,
            _ if ordered && (self.heading.is_clock() || self.date.is_some()) => Kind::Clock,
            _ if ordered && unix_unit.is_some() && (is_time || !is_whole || middle > 1e12) => {
                Kind::Clock
            }
            _ if rises && is_whole && !is_time => Kind::Counter,
            // Distances and temperatures rise too, so the heading must allow for a time.
            _ if trend && may_be_clock && (is_time || self.name.parse::<usize>().is_ok()) => {
                Kind::Clock
            }
            _ => Kind::Number,
        };
        if self.kind == Kind::Clock && self.unit.is_none() && unix_unit.is_some() {
            (self.unit, self.unit_is_certain) = (unix_unit, true);
        }
    }

    pub fn present(&self) -> impl Iterator<Item = f64> + Clone {
        self.values.iter().flatten().copied()
    }

    /// Whether the heading or the cells say that it holds durations.
    pub fn is_duration(&self) -> bool {
        let has_unit = self.unit_is_certain || self.heading.unit.is_some();
        self.kind == Kind::Number && (has_unit || self.heading.may_be_duration())
    }

    pub fn is_constant(&self) -> bool {
        self.present().zip(self.present().skip(1)).all(|(one, next)| one == next)
    }

    /// The surveyed values in nanoseconds, or as they stand if the unit is unknown.
    pub fn nanos(&self) -> Vec<Option<f64>> {
        let scale = self.unit.map_or(1.0, TimeUnit::nanos);
        self.values.iter().map(|value| value.map(|value| value * scale)).collect()
    }

    #[inline(always)]
    pub fn read(&mut self, cell: &[u8]) -> Result<Nanos, BadNumber> {
        let unit = self.unit.unwrap_or(TimeUnit::Nanos);
        if self.date.is_none()
            && let Some(time) = self.numbers.plain_nanos(cell, unit)
        {
            return Ok(time);
        }
        self.read_any(cell)
    }

    #[inline(never)]
    fn read_any(&mut self, cell: &[u8]) -> Result<Nanos, BadNumber> {
        if self.date.is_none() {
            let (number, own_unit) = split_unit(cell);
            let unit = own_unit.or(self.unit).unwrap_or(TimeUnit::Nanos);
            return self
                .numbers
                .nanos(number, unit)
                .or_else(|bad| spelled_duration(cell).ok_or(bad));
        }
        let Date { mut time, kind } = Date::parse(cell).ok_or(BadNumber::Malformed)?;
        if kind == DateKind::TimeOfDay {
            time += DAY * ((self.latest - time + DAY / 2).0 / DAY.0);
            self.latest = time;
        }
        Ok(time)
    }

    pub fn failure(&self, row: &Row, bad: BadNumber) -> Failure {
        let cell = quoted(row.cell(self.index).unwrap_or_default());
        row.failure(format_args!("`{}` {cell} {bad}", self.name))
    }
}

pub fn median(values: impl Iterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<f64> = values.collect();
    let middle = values.len().checked_sub(1)? / 2;
    Some(*values.select_nth_unstable_by(middle, f64::total_cmp).1)
}
