//! Places each cycle in time: by a column, by the loop's period, or end to end.

use itertools::Itertools;
use strum::VariantArray;

use super::choice;
use super::column::{Column, Kind, median};
use super::quantity::Quantity;
use crate::formats::logs::cycle::Refusal;
use crate::formats::text::{DateKind, quoted};
use crate::model::plausibility::{Doubt, Flaw};
use crate::model::text::printable;
use crate::model::{LogOptions, Nanos, TimeUnit};

/// A clock's unit is taken as evident if the rows are then this many cycles apart. The range is
/// narrow enough that the next unit, a thousand times off, would be absurd.
const EVIDENT_SPACING: std::ops::Range<f64> = 0.5..100.0;
/// No pipeline has more cycles than this in flight.
pub const MOST_IN_FLIGHT: f64 = 100.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Timeline {
    /// A column has each cycle's start, or its end.
    Column {
        index: usize,
        at_end: bool,
    },
    Period(Nanos),
    EndToEnd,
}

impl Timeline {
    pub fn choose(
        columns: &mut [Column],
        total: &Quantity,
        options: &LogOptions,
        notes: &mut Vec<String>,
    ) -> Result<Self, Refusal> {
        let own_clock = match *total {
            Quantity::Between(index, _) => Some(Self::Column { index, at_end: false }),
            Quantity::Interval(index) => Some(Self::Column { index, at_end: true }),
            Quantity::Sum(_) => None,
        };
        let own_clock = own_clock.filter(|_| options.time.is_none());
        let timed = match own_clock {
            Some(timeline) => Some(timeline),
            None => Self::by_column(columns, total, options, notes)?,
        };
        let usual = Nanos::from_f64(total.median(columns));
        Ok(match (timed, options.period) {
            (Some(timeline), _) => timeline,
            (None, Some(period)) => {
                notes.push(format!("The cycles are taken to be due every {period}."));
                if usual > period {
                    notes.push(format!(
                        "A usual cycle takes {usual}, longer than --period: check it."
                    ));
                }
                Self::Period(period)
            }
            (None, None) => {
                notes.push(
                    "The log has no usable times, so gpulat counts in cycles. Any time since the \
                     start is the sum of the cycles before, without the pauses between them. If \
                     the loop keeps a schedule, give it: --period 10ms."
                        .to_owned(),
                );
                Self::EndToEnd
            }
        })
    }

    fn by_column(
        columns: &mut [Column],
        total: &Quantity,
        options: &LogOptions,
        notes: &mut Vec<String>,
    ) -> Result<Option<Self>, Refusal> {
        let is_clock =
            |it: &&Column| it.kind == Kind::Clock && !total.columns().contains(&it.index);
        let clocks: Vec<_> = columns.iter().filter(is_clock).map(|column| column.index).collect();
        let Some(name) = &options.time else {
            let mut reasons = Vec::new();
            for index in clocks {
                match Self::of_column(index, columns, total, options, notes) {
                    Ok(timeline) => return Ok(Some(timeline)),
                    Err(reason) => reasons.push(format!("The column {reason}.")),
                }
            }
            notes.extend(reasons);
            notes.extend(unreadable(columns).map(|(_, reason)| format!("The column {reason}.")));
            return Ok(None);
        };
        let Some(index) = choice::find(name, columns) else {
            let (name, list) = (printable(name), choice::list(columns));
            let with = |&it: &usize| LogOptions {
                time: Some(columns[it].name.clone()),
                ..options.clone()
            };
            let message = format!("it has no column of numbers or dates called `{name}`. {list}");
            return Err(Refusal::new(message, clocks.iter().map(with).collect()));
        };
        let timeline = Self::of_column(index, columns, total, options, notes);
        timeline
            .map(Some)
            .map_err(|reason| Refusal::new(format!("the column {reason}"), Vec::new()))
    }

    /// The error continues "the column".
    fn of_column(
        index: usize,
        columns: &mut [Column],
        total: &Quantity,
        options: &LogOptions,
        notes: &mut Vec<String>,
    ) -> Result<Self, String> {
        let (lengths, usual) = (total.values(columns), total.median(columns));
        let has_own_unit = total.columns().iter().all(|&it| columns[it].unit_is_certain);
        let column = &mut columns[index];
        let name = column.name.clone();
        let steps = steps(&column.values, &lengths);
        if mostly_repeat(&steps) {
            return Err(format!("`{name}` is too coarse to time the cycles: most rows repeat it"));
        }
        let (back, forth): (Vec<f64>, Vec<f64>) = steps.iter().partition(|&&step| step < 0.0);
        // The nanoseconds of a stamp in two columns start again every second.
        let wraps = back.len() >= 3
            && -2.0 * back.iter().sum::<f64>() > forth.iter().sum()
            && column.present().all(|value| value < 1e9);
        if back.len() * 3 > steps.len() || wraps {
            return Err(format!("`{name}` does not rise, so it is not the time of the cycles"));
        }
        // A collector of logs stamps a line when it arrives, and buffered lines arrive together.
        let step =
            column.unit.zip(median(steps.iter().copied())).map(|(it, step)| step * it.nanos());
        if has_own_unit && step.is_some_and(|step| step * MOST_IN_FLIGHT < usual) {
            return Err(format!("`{name}` does not time the cycles: the lines came in bursts"));
        }
        let mut how = String::new();
        if column.unit.is_none() {
            let step = median(steps.iter().copied()).unwrap_or(0.0);
            let spacing = |unit: &TimeUnit| step * unit.nanos() / usual;
            let by_period = |unit: &TimeUnit| {
                options
                    .period
                    .is_some_and(|it| (0.5..2.0).contains(&(step * unit.nanos() / it.as_f64())))
            };
            let units = || TimeUnit::VARIANTS.iter().copied();
            let evident = units()
                .find(by_period)
                .or_else(|| units().find(|it| EVIDENT_SPACING.contains(&spacing(it))));
            let given = options.unit.filter(|unit| spacing(unit) > 1.0 / MOST_IN_FLIGHT);
            let unit = evident.or(given).ok_or_else(|| {
                format!("`{name}` has no unit. To use its times, add one to its name, as in time_s")
            })?;
            (column.unit, how) = (Some(unit), format!(", in {unit}"));
        }
        let at_end = match (column.heading.is_start(), column.heading.is_end()) {
            (false, false) => marks_ends(&column.nanos(), &lengths),
            (_, is_end) => is_end,
        };
        let bound = if at_end { "end" } else { "start" };
        notes.push(format!("`{name}` is read as each cycle's {bound}{how}."));
        Ok(Self::Column { index, at_end })
    }

    pub fn is_untimed(self) -> bool {
        self == Self::EndToEnd
    }

    pub fn dates(self, columns: &[Column]) -> Option<DateKind> {
        let Self::Column { index, .. } = self else { return None };
        columns[index].date
    }

    /// The clock that was too coarse to use, if no other times the cycles.
    pub fn coarse_clock(self, columns: &[Column], lengths: &[Option<f64>]) -> Option<Column> {
        let is_coarse =
            |it: &&Column| it.kind == Kind::Clock && mostly_repeat(&steps(&it.values, lengths));
        columns.iter().find(is_coarse).filter(|_| !matches!(self, Self::Column { .. })).cloned()
    }

    /// Questions a log whose times could show lost frames but cannot be read, and the units if the
    /// cycles are far longer than the time between them.
    pub fn doubt(self, columns: &[Column], lengths: &[Option<f64>]) -> Option<Doubt> {
        if self.is_untimed() {
            let (column, reason) = unreadable(columns)?;
            let text = format!(
                "lost frames would not show, since the column {reason}. Write it as seconds, or \
                 as in 09:15:00.250"
            );
            let is_fine = column.texts.iter().dedup().count() * 2 > column.texts.len();
            return is_fine.then(|| Doubt::new(Flaw::Unreadable, 0, text));
        }
        let Self::Column { index, .. } = self else { return None };
        let step = median(steps(&columns[index].nanos(), lengths).into_iter())?;
        let usual = median(lengths.iter().flatten().copied())?;
        let text = format!(
            "a unit may be wrong: cycles take {} but come every {}",
            Nanos::from_f64(usual),
            Nanos::from_f64(step)
        );
        (usual > MOST_IN_FLIGHT * step)
            .then(|| Doubt::new(Flaw::WrongUnit, lengths.len() as u64, text))
    }
}

/// ROS and `timespec` give a time in two columns, such as `sec` and `nanosec`.
pub fn join_seconds_and_nanoseconds(columns: &mut [Column]) {
    for index in 1..columns.len() {
        let [.., seconds, nanos] = &mut columns[..=index] else { continue };
        let is_pair = seconds.kind == Kind::Clock
            && (seconds.unit, nanos.unit) == (Some(TimeUnit::Seconds), Some(TimeUnit::Nanos))
            && seconds.heading.is_same_but_for_unit(&nanos.heading)
            && nanos.present().all(|value| (0.0..1e9).contains(&value));
        if is_pair {
            for (whole, fraction) in seconds.values.iter_mut().zip(&nanos.values) {
                *whole = whole.zip(*fraction).map(|(whole, fraction)| whole + fraction / 1e9);
            }
            (seconds.fraction, nanos.kind) = (Some(index), Kind::Text);
        }
    }
}

/// A column of times in a form that gpulat does not know, and words that continue "the column".
fn unreadable(columns: &[Column]) -> Option<(&Column, String)> {
    let is_like_a_time =
        |text: &&Vec<u8>| text.first().is_some_and(u8::is_ascii_digit) || text.contains(&b':');
    let column = columns.iter().find(|it| {
        (it.heading.is_clock() || it.heading.is_about_time() && !it.heading.is_duration())
            && it.texts.iter().filter(is_like_a_time).count() * 2 > it.texts.len()
    })?;
    let example = quoted(column.texts.iter().find(is_like_a_time)?);
    Some((column, format!("`{}` has times that cannot be read, such as {example}", column.name)))
}

fn mostly_repeat(steps: &[f64]) -> bool {
    steps.iter().filter(|&&step| step == 0.0).count() * 2 > steps.len()
}

/// The time from each cycle's row to the next.
fn steps(times: &[Option<f64>], lengths: &[Option<f64>]) -> Vec<f64> {
    let times: Vec<f64> =
        times.iter().zip(lengths).filter_map(|(time, length)| length.and(*time)).collect();
    times.windows(2).map(|pair| pair[1] - pair[0]).collect()
}

/// Whether the times were taken after the cycles rather than before. Read rightly, either the
/// starts are evenly spaced (a paced loop) or the pauses are even (a free-running one).
fn marks_ends(times: &[Option<f64>], lengths: &[Option<f64>]) -> bool {
    let rows: Vec<(f64, f64)> =
        times.iter().zip(lengths).filter_map(|(time, length)| time.zip(*length)).collect();
    let unevenness = |at_end: bool| {
        let start = |(time, length): (f64, f64)| if at_end { time - length } else { time };
        let intervals = rows.windows(2).map(|pair| start(pair[1]) - start(pair[0]));
        let pauses = intervals.clone().zip(&rows).map(|(interval, (_, length))| interval - length);
        deviation(intervals).min(deviation(pauses))
    };
    unevenness(true) < unevenness(false)
}

/// The sum of the distances from the median.
fn deviation(values: impl Iterator<Item = f64> + Clone) -> f64 {
    let middle = median(values.clone()).unwrap_or(0.0);
    values.map(|value| (value - middle).abs()).sum()
}
