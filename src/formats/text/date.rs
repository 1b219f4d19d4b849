//! Dates, times of day and durations in words, as loggers and spreadsheets write them.

use jiff::fmt::strtime::BrokenDownTime;
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;
use jiff::{Span, SpanRelativeTo, civil};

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

/// The parts of a date, in the order in which they are written, and the formats of each.
const YEAR_FIRST: &[&str] = &["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d"];
const YEAR_LAST: &[&str] = &["%d-%d-%Y", "%d/%d/%Y", "%d.%d.%Y"];
const SEPARATOR: &[&str] = &["T", "_", ",", "-"];
const TIME: &[&str] = &["%H:%M:%S%.f"];
const FRACTION: &[&str] = &[",%f", ":%f"];
const HALF_OF_DAY: &[&str] = &[" %p"];
const UTC: &[&str] = &["Z", " UTC"];
const OFFSET: &[&str] = &[" %:z", " %z", " %:::z"];

impl Date {
    pub fn parse(cell: &[u8]) -> Option<Self> {
        let cell = cell.strip_prefix(b"[").and_then(|it| it.strip_suffix(b"]")).unwrap_or(cell);
        let whole = |text: &[u8]| Self::at_start_of(text).filter(|&(_, end)| end == text.len());
        let other = || whole(cell).or_else(|| whole(after_month_name(cell)?));
        Self::in_iso_8601(cell).or_else(|| other().map(|(date, _)| date))
    }

    /// jiff reads this form ten times faster than it reads one by a format.
    fn in_iso_8601(cell: &[u8]) -> Option<Self> {
        cell.get("2026-03-04 09:15".len()).filter(|&&before_seconds| before_seconds == b':')?;
        let pieces = Pieces::parse(cell).ok()?;
        Self::of(Some(pieces.date()), pieces.time()?, pieces.to_numeric_offset())
    }

    fn of(day: Option<civil::Date>, time: civil::Time, offset: Option<Offset>) -> Option<Self> {
        let kind = match (day, offset) {
            (Some(_), Some(_)) => DateKind::Unix,
            (Some(_), None) => DateKind::Local,
            (None, _) => DateKind::TimeOfDay,
        };
        let written = day.unwrap_or(civil::date(1970, 1, 1)).to_datetime(time);
        let stamp = day.and(offset).unwrap_or(Offset::UTC).to_timestamp(written).ok()?;
        Some(Self { time: Nanos(stamp.as_nanosecond().try_into().ok()?), kind })
    }

    /// The date that `text` starts with, and its length in bytes.
    pub fn at_start_of(text: &[u8]) -> Option<(Self, usize)> {
        let (mut rest, digits) = (text, text.iter().position(|byte| !byte.is_ascii_digit())?);
        // Most numbers in a log are no dates, and a format that fails is slow.
        if !(1..=4).contains(&digits) || !text.iter().take(16).any(|&byte| byte == b':') {
            return None;
        }
        let mut day = None;
        if text[digits] != b':' {
            let written = take(&mut rest, if digits == 4 { YEAR_FIRST } else { YEAR_LAST })?;
            day = if digits == 4 { Some(written.to_date().ok()?) } else { None };
            take_at(b"T_,-", &mut rest, SEPARATOR);
        }
        let mut time = take(&mut rest, TIME)?;
        if let Some(fraction) = take_at(b",:", &mut rest, FRACTION) {
            time.set_subsec_nanosecond(fraction.subsec_nanosecond()).ok()?;
        }
        // A word such as "amcl" or "pm2" only begins like a half of the day.
        let mut after = rest;
        if let Some(half) = take_at(b"APap", &mut after, HALF_OF_DAY)
            && !after.first().is_some_and(|&byte| byte.is_ascii_alphanumeric() || byte == b'_')
        {
            rest = after;
            time.set_meridiem(half.meridiem());
        }
        let offset = match take_at(b"ZU", &mut rest, UTC) {
            Some(_) => Some(Offset::UTC),
            None => take_at(b"+-", &mut rest, OFFSET).and_then(|it| it.offset()),
        };
        Some((Self::of(day, time.to_time().ok()?, offset)?, text.len() - rest.len()))
    }
}

/// A duration as Go, pandas, Python and ISO 8601 write it: "1m2.5s", "1.5 min", "0 days 00:00:01.5".
pub fn spelled_duration(cell: &[u8]) -> Option<Nanos> {
    // "3 m" may be a distance, and "5h" or "3d" a name.
    let mut letters = cell.iter().filter(|byte| byte.is_ascii_alphabetic());
    if letters.next().is_some() && letters.next().is_none() {
        return None;
    }
    let span: Span = str::from_utf8(cell).ok()?.parse().ok()?;
    let duration = span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?;
    duration.as_nanos().try_into().ok().map(Nanos)
}

/// Passes the first of the formats that `rest` starts with.
fn take(rest: &mut &[u8], formats: &[&str]) -> Option<BrokenDownTime> {
    let parse = |format: &&str| BrokenDownTime::parse_prefix(format, *rest).ok();
    let (parsed, length) = formats.iter().find_map(parse)?;
    *rest = &rest[length..];
    Some(parsed)
}

/// The same for a part that is often absent, and that starts with one of `marks` if it is there.
fn take_at(marks: &[u8], rest: &mut &[u8], formats: &[&str]) -> Option<BrokenDownTime> {
    rest.trim_ascii_start().first().filter(|mark| marks.contains(mark))?;
    take(rest, formats)
}

/// The time of day in a cell such as "1 Mar 2026 10:00:00.5".
fn after_month_name(cell: &[u8]) -> Option<&[u8]> {
    let colon = cell.iter().position(|&byte| byte == b':')?;
    let (day, time) = cell.split_at(cell[..colon].iter().rposition(|&byte| byte == b' ')? + 1);
    day.windows(3).any(|word| BrokenDownTime::parse("%b", word).is_ok()).then_some(time)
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
            ("06-16-2023 1:00:01 PM", 46_801_000_000_000, TimeOfDay),
            ("2024-04-05 21:34:38 +0200", 1_712_345_678_000_000_000, Unix),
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

    #[test]
    fn a_word_after_a_time_is_no_half_of_the_day() {
        for word in ["amcl", "pmu", "PM2", "am_node"] {
            let date = Date { time: Nanos::secs(43_201), kind: TimeOfDay };
            assert_eq!(Date::at_start_of(format!("12:00:01 {word}").as_bytes()), Some((date, 8)));
        }
    }

    #[test]
    fn durations_as_languages_print_them() {
        let cases = [
            ("1m2.5s", 62_500_000),
            ("1.5 min", 90_000_000),
            ("0 days 00:00:00.005029", 5_029),
            ("0:01:02.5", 62_500_000),
            ("PT0.25S", 250_000),
        ];
        for (cell, micros) in cases {
            assert_eq!(spelled_duration(cell.as_bytes()), Some(Nanos::micros(micros)), "{cell}");
        }
        for cell in ["3 m", "5h", "4.9", "2 cars"] {
            assert_eq!(spelled_duration(cell.as_bytes()), None, "{cell}");
        }
    }
}
