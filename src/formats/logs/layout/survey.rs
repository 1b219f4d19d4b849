//! The first rows of a log, from which its layout is chosen.

use csv::ByteRecord;

use crate::formats::logs::cycle::no_rows;
use crate::formats::logs::records::{Records, Shape};
use crate::formats::text::Row;
use crate::model::Failure;

const MOST_ROWS: usize = 512;
const MOST_BYTES: usize = 4 << 20;

pub struct Survey {
    pub shape: Shape,
    /// Each with its line.
    pub first: Vec<(ByteRecord, u64)>,
}

impl Survey {
    pub fn of(records: &mut dyn Records) -> Result<Self, Failure> {
        let (mut first, mut bytes) = (Vec::new(), 0);
        while first.len() < MOST_ROWS
            && bytes < MOST_BYTES
            && let Some(row) = records.next_row()?
        {
            bytes += row.record.as_slice().len() + row.width();
            first.push((row.record.clone(), row.line));
        }
        if first.is_empty() { Err(no_rows()) } else { Ok(Self { shape: records.shape(), first }) }
    }

    pub fn rows(&self) -> Vec<Row<'_>> {
        self.first.iter().map(|(record, line)| Row { record, line: *line }).collect()
    }

    /// How many cells nearly every row has.
    pub fn width(&self) -> usize {
        let mut widths: Vec<_> = self.first.iter().map(|(record, _)| record.len()).collect();
        widths.sort_unstable();
        widths[widths.len() / 10].min(self.shape.names.len())
    }
}
