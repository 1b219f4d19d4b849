//! What a single cell may hold: a number, a number with its unit, a date, or nothing.

use crate::formats::text::{BadNumber, Date, Numbers, column_key, spelled_duration};
use crate::model::TimeUnit;

/// How programs and spreadsheets write a value that they do not have.
pub fn is_missing(cell: &[u8]) -> bool {
    let marks = ["", "-", "--", "nan", "-nan", "na", "n/a", "#n/a", "none", "null", "inf", "nat"];
    marks.iter().any(|mark| cell.eq_ignore_ascii_case(mark.as_bytes()))
}

/// Whether it is a number, a date or a duration, with either decimal mark.
pub fn is_value(cell: &[u8]) -> bool {
    let number = Numbers::new(b',').float(split_unit(cell).0);
    number != Err(BadNumber::Malformed) && !cell.ends_with(b",")
        || Date::parse(cell).is_some()
        || spelled_duration(cell).is_some()
}

/// Splits "4.9 ms" into its number and its unit.
pub fn split_unit(cell: &[u8]) -> (&[u8], Option<TimeUnit>) {
    let end = cell.iter().rposition(u8::is_ascii_digit).map_or(0, |at| at + 1);
    if end == cell.len() || cell[end..].trim_ascii().first().is_some_and(u8::is_ascii_punctuation) {
        return (cell, None);
    }
    match TimeUnit::from_key(&column_key(&cell[end..])) {
        Some(unit) => (&cell[..end], Some(unit)),
        None => (cell, None),
    }
}
