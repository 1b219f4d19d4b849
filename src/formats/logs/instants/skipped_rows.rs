//! Rows that people and their tools put among the cycles: comments, rules, units and sums.

use super::columns::Columns;
use crate::formats::logs::durations::is_summary_label;
use crate::formats::text::{Row, column_key};
use crate::model::{Moment, TimeUnit};

/// Not every "#" starts a comment: in a first column that is not read, "#12" may name the row, and
/// Excel's "#N/A" and "#####" are broken values that must be reported.
pub fn is_comment(row: &Row, columns: &Columns) -> bool {
    match row.cell(0) {
        Some([b'#' | b'`', ..]) if row.width() == 1 => true,
        Some([b'#', rest @ ..]) if columns.instants[0].column == 0 => {
            rest.first().is_none_or(|next| *next != b'#' && !next.is_ascii_uppercase())
        }
        _ => false,
    }
}

/// An empty row, a rule, the units below the header, or the header again, as in appended logs.
pub fn holds_no_cycle(row: &Row, keys: &[String], columns: &Columns) -> bool {
    let states_units = columns.instants.iter().all(|instant| {
        let key = row.cell(instant.column).map(column_key);
        key.and_then(|key| TimeUnit::from_key(&key)) == Some(instant.unit)
    });
    states_units
        || row.cells().all(|cell| cell.iter().all(|byte| b"-=:".contains(byte)))
        || row.cells().map(column_key).eq(keys.iter().map(String::as_str))
}

/// Recognises a spreadsheet's row of sums, which would pass for a cycle with a huge stall.
#[derive(Default)]
pub struct Totals {
    rows: u64,
    sum: i128,
}

impl Totals {
    /// Whether the row is labelled as a sum and holds the sum of those before. If not, it is added.
    pub fn are_repeated_by(&mut self, row: &Row, begins: Moment) -> bool {
        let begins = i128::from(begins.0);
        let is_sum = self.rows > 2
            && (begins - self.sum).abs() <= self.sum.abs() / 1_000
            && row.cells().any(is_summary_label);
        if !is_sum {
            (self.rows, self.sum) = (self.rows + 1, self.sum + begins);
        }
        is_sum
    }
}
