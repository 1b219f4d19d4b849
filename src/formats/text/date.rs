//! Dates and times of day, as loggers and spreadsheets write them.

use jiff::civil;

use crate::model::Nanos;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DateKind {
    /// With a time zone, so it counts from 1970 in UTC.
    Unix,
    /// Counts from 1970 in an unknown time zone.
    Local,
    /// Counts from midnight. A date such as 01/02/2026 is read so too, as its order is unknown.
    TimeOfDay,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Date {
    pub time: Nanos,
    pub kind: DateKind,
}

impl Date {
    pub fn parse(cell: &[u8]) -> Option<Self> {
        let cell = cell.strip_prefix(b"[").and_then(|it| it.strip_suffix(b"]")).unwrap_or(cell);
        let cell = after_month_name(cell).unwrap_or(cell);
        Self::at_start_of(cell).filter(|&(_, length)| length == cell.len()).map(|(date, _)| date)
    }

    /// The date that `text` starts with, and its length in bytes.
    pub fn at_start_of(text: &[u8]) -> Option<(Self, usize)> {
        let mut rest = Cursor(text);
        let day = rest.attempt(Cursor::day).flatten();
        let time = rest.time_of_day()?;
        let date = match (day, rest.attempt(Cursor::zone)) {
            (Some(day), Some(offset)) => Self { time: day + time - offset, kind: DateKind::Unix },
            (Some(day), None) => Self { time: day + time, kind: DateKind::Local },
            (None, _) => Self { time, kind: DateKind::TimeOfDay },
        };
        Some((date, text.len() - rest.0.len()))
    }
}

/// The time of day in a cell such as "1 Mar 2026 10:00:00.5".
fn after_month_name(cell: &[u8]) -> Option<&[u8]> {
    const MONTHS: &[u8] = b"janfebmaraprmayjunjulaugsepoctnovdec";
    let colon = cell.iter().position(|&byte| byte == b':')?;
    let (day, time) = cell.split_at(cell[..colon].iter().rposition(|&byte| byte == b' ')? + 1);
    let is_month = |word: &[u8]| MONTHS.chunks(3).any(|month| word.eq_ignore_ascii_case(month));
    day.windows(3).any(is_month).then_some(time)
}

#[derive(Clone, Copy)]
struct Cursor<'a>(&'a [u8]);

impl Cursor<'_> {
    /// Consumes nothing if `read` fails.
    fn attempt<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let mut copy = *self;
        read(&mut copy).inspect(|_| *self = copy)
    }

    /// The value of up to `most` digits, and how many there were.
    fn digits(&mut self, most: usize) -> Option<(i64, u32)> {
        let count = self.0.iter().take(most).take_while(|byte| byte.is_ascii_digit()).count();
        let digits = self.0.split_off(..count)?;
        let value = digits.iter().fold(0, |sum, digit| sum * 10 + i64::from(digit - b'0'));
        (count > 0).then_some((value, count as u32))
    }

    fn one_of(&mut self, marks: &[u8]) -> Option<u8> {
        self.attempt(|rest| rest.0.split_off_first().copied().filter(|mark| marks.contains(mark)))
    }

    fn word(&mut self, word: &str) -> Option<()> {
        self.attempt(|rest| {
            rest.0 = rest.0.trim_ascii_start();
            rest.0.split_off(..word.len())?.eq_ignore_ascii_case(word.as_bytes()).then_some(())
        })
    }

    /// A date and the separator after it. Only one that starts with its year has a value.
    fn day(&mut self) -> Option<Option<Nanos>> {
        let (first, width) = self.digits(4)?;
        let mark = self.one_of(b"-/.")?;
        let (month, _) = self.digits(2)?;
        let (last, _) = self.one_of(&[mark]).and_then(|_| self.digits(4))?;
        self.one_of(b"T _,-")?;
        self.0 = self.0.trim_ascii_start();
        if width < 4 {
            return Some(None);
        }
        let date = civil::Date::new(first as i16, month as i8, last.try_into().ok()?).ok()?;
        Some(Some(Nanos::secs(date.duration_since(civil::date(1970, 1, 1)).as_secs())))
    }

    fn time_of_day(&mut self) -> Option<Nanos> {
        let (mut hours, _) = self.digits(2).filter(|&(hours, _)| hours < 24)?;
        let mut sixtieths = || {
            self.one_of(b":")?;
            self.digits(2).filter(|&(value, width)| width == 2 && value <= 60)
        };
        let ((minutes, _), (seconds, _)) = (sixtieths()?, sixtieths()?);
        let fraction = self.attempt(|rest| rest.one_of(b".,:").and_then(|_| rest.digits(9)));
        let nanos = fraction.map_or(0, |(digits, width)| digits * 10_i64.pow(9 - width));
        if self.word("AM").is_some() {
            hours %= 12;
        } else if self.word("PM").is_some() {
            hours = hours % 12 + 12;
        }
        Some(Nanos::secs((hours * 60 + minutes) * 60 + seconds) + Nanos(nanos))
    }

    /// The offset from UTC.
    fn zone(&mut self) -> Option<Nanos> {
        if self.one_of(b"Z").is_some() || self.word("UTC").is_some() {
            return Some(Nanos::ZERO);
        }
        self.one_of(b" ");
        let sign = if self.one_of(b"+-")? == b'-' { -1 } else { 1 };
        let (hours, _) = self.digits(2).filter(|&(_, width)| width == 2)?;
        self.one_of(b":");
        let minutes = self.digits(2).map_or(0, |(minutes, _)| minutes);
        Some(Nanos::secs(sign * (hours * 60 + minutes) * 60))
    }
}

#[cfg(test)]
mod tests {
    use super::DateKind::{Local, TimeOfDay, Unix};
    use super::*;

    #[test]
    fn dates_as_loggers_write_them() {
        let cases = [
            ("2024-04-05T19:34:38.123456789Z", 1_712_345_678_123_456_789, Unix),
            ("2024-04-05 21:34:38.5+02:00", 1_712_345_678_500_000_000, Unix),
            ("2024/04/05 19:34:38,123", 1_712_345_678_123_000_000, Local),
            ("4/5/2024 12:00:01.25 AM", 1_250_000_000, TimeOfDay),
            ("1 Mar 2026 00:00:02.5", 2_500_000_000, TimeOfDay),
            ("[01:00:00.001]", 3_600_001_000_000, TimeOfDay),
        ];
        for (cell, nanos, kind) in cases {
            assert_eq!(Date::parse(cell.as_bytes()), Some(Date { time: Nanos(nanos), kind }));
        }
        for cell in ["2024-13-05 10:00:00", "34:56.7", "1.5", "2024-04-05", "10:00:00 later"] {
            assert_eq!(Date::parse(cell.as_bytes()), None, "{cell}");
        }
    }
}
