//! Reads one launch from each row.

use std::io::BufRead;

use super::columns::{Columns, Instant, Labels};
use super::skipped_rows::{self, Totals};
use crate::formats::text::{Header, Numbers, Row, Table, TimeUnit, quoted};
use crate::model::{Failure, Moment, Nanos, Sample, TraceMark};

pub struct Launch {
    pub sample: Sample,
    pub begins: Moment,
    /// As the file numbers it.
    pub segment: u32,
    pub line: u64,
}

pub struct Rows<R> {
    table: Table<R>,
    keys: Vec<String>,
    columns: Columns,
    numbers: Numbers,
    totals: Totals,
}

impl<R: BufRead> Rows<R> {
    pub fn new(text: R, head: &[u8], header: &Header, columns: Columns) -> Result<Self, Failure> {
        let numbers = survey(head, header, &columns);
        Ok(Self {
            table: Table::below(text, header)?,
            keys: header.keys.clone(),
            columns,
            numbers,
            totals: Totals::default(),
        })
    }

    pub fn next_launch(&mut self) -> Result<Option<Launch>, Failure> {
        while let Some(row) = self.table.next_row()? {
            match launch(&row, self.keys.len(), &self.columns, &mut self.numbers) {
                _ if skipped_rows::is_comment(&row, &self.columns) => {}
                Err(_) if skipped_rows::holds_no_launch(&row, &self.keys, &self.columns) => {}
                Ok(launch) if self.totals.are_repeated_by(&row, launch.begins) => {}
                outcome => return outcome.map(Some),
            }
        }
        Ok(None)
    }
}

/// Learns the decimal mark from the whole lines of `head`. Faults are reported when they are read.
fn survey(head: &[u8], header: &Header, columns: &Columns) -> Numbers {
    let mut numbers = Numbers::new(header.delimiter);
    let whole = memchr::memrchr2(b'\n', b'\r', head).map_or(head, |end| &head[..end]);
    if let Ok(mut table) = Table::below(whole, header) {
        while let Ok(Some(row)) = table.next_row() {
            let cells = columns.instants.iter().filter_map(|instant| row.cell(instant.column));
            cells.for_each(|cell| numbers.learn(cell));
        }
    }
    numbers
}

fn launch(
    row: &Row,
    width: usize,
    columns: &Columns,
    numbers: &mut Numbers,
) -> Result<Launch, Failure> {
    if row.width() > width && row.cells().skip(width).any(|cell| !cell.is_empty()) {
        return Err(row.failure(format_args!(
            "the row has {} cells but the header has {width}. \
             Quote cells that hold the delimiter, such as numbers with decimal commas",
            row.width()
        )));
    }
    let (mut sample, mut given) = (Sample::EMPTY, 0);
    for &Instant { column, point, unit } in &columns.instants {
        let cell = row.cell(column).ok_or_else(|| {
            row.failure(format_args!("the row ends before `{point}`. Complete it or remove it"))
        })?;
        if !cell.is_empty() {
            let nanos = numbers
                .nanos(cell, unit)
                .map_err(|bad| row.failure(format_args!("`{point}` {} {bad}", quoted(cell))))?;
            sample.set(point, Moment(nanos.0));
            given += 1;
        }
    }
    let Some(begins) = sample.begins().filter(|_| given >= 2) else {
        return Err(row.failure("the row has fewer than two times. Complete it or remove it"));
    };
    if sample.ends() == Some(begins) {
        refuse_rounded(row, columns, numbers)?;
    }
    let segment =
        columns.labels.map_or(Ok(0), |labels| label(row, labels, &mut sample, numbers))?;
    Ok(Launch { sample, begins, segment, line: row.line })
}

/// A spreadsheet saves long numbers as it shows them, and then every launch takes no time.
fn refuse_rounded(row: &Row, columns: &Columns, numbers: &Numbers) -> Result<(), Failure> {
    let coarse = columns.instants.iter().find_map(|instant| {
        row.cell(instant.column).filter(|cell| numbers.is_coarse(cell, instant.unit))
    });
    coarse.map_or(Ok(()), |cell| {
        Err(row.failure(format_args!(
            "the times were rounded to {}, so that they no longer differ. \
             Use the original file, or write all digits",
            quoted(cell)
        )))
    })
}

/// Fills in what `export` knew, and returns the segment.
fn label(
    row: &Row,
    labels: Labels,
    sample: &mut Sample,
    numbers: &mut Numbers,
) -> Result<u32, Failure> {
    sample.thread = count(row, labels.thread, "thread")?;
    sample.slot = count(row, labels.slot, "slot")?;
    if let Some((backlog, first_use)) = labels.trace {
        let cell = row.cell(backlog).unwrap_or_default();
        let backlog = numbers
            .nanos(cell, TimeUnit::Nanos)
            .map_err(|bad| row.failure(format_args!("`backlog` {} {bad}", quoted(cell))))?;
        let first_use = count::<u8>(row, first_use, "first_use")? != 0;
        let overrun = labels.overrun.map(|column| count(row, column, "overrun_ns"));
        let overrun = Nanos(overrun.transpose()?.unwrap_or(0));
        sample.trace = Some(TraceMark { backlog, first_use, overrun });
    }
    count(row, labels.segment, "segment")
}

/// A spreadsheet may have made "3.0" of it.
fn count<T: TryFrom<i64>>(row: &Row, column: usize, name: &str) -> Result<T, Failure> {
    let cell = row.cell(column).unwrap_or_default();
    let whole = cell.split(|byte| b".,".contains(byte)).next().unwrap_or_default();
    let is_whole = cell[whole.len()..].iter().skip(1).all(|&digit| digit == b'0');
    let number = std::str::from_utf8(whole).ok().and_then(|text| text.parse::<i64>().ok());
    number.filter(|_| is_whole).and_then(|number| number.try_into().ok()).ok_or_else(|| {
        row.failure(format_args!(
            "`{name}` {} is not a small whole number. If the column is your own, rename it",
            quoted(cell)
        ))
    })
}
