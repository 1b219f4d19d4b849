//! Reads one cycle from each row.

use super::columns::{Columns, Instant, Labels};
use super::skipped_rows::{self, Totals};
use crate::formats::logs::Text;
use crate::formats::logs::cycle::{Cycle, Cycles, Refusal, Skipped};
use crate::formats::text::{Header, Numbers, Row, Table, quoted};
use crate::model::plausibility::{Doubt, Flaw, Impossible, TimeCheck};
use crate::model::{Failure, LogOptions, Moment, Nanos, Sample, TimeUnit, TraceMark};

pub struct Rows {
    table: Table<Text>,
    keys: Vec<String>,
    columns: Columns,
    numbers: Numbers,
    totals: Totals,
    sums: Skipped,
}

impl Rows {
    pub fn new(
        text: Text,
        head: &[u8],
        header: &Header,
        columns: Columns,
    ) -> Result<Self, Failure> {
        let mut numbers = Numbers::new(header.delimiter);
        for_rows_of_head(head, header, |row| {
            let cells = columns.instants.iter().filter_map(|instant| row.cell(instant.column));
            cells.for_each(|cell| numbers.learn(cell));
        });
        let (table, keys) = (Table::below(text, header)?, header.keys.clone());
        let (totals, sums) = Default::default();
        Ok(Self { table, keys, columns, numbers, totals, sums })
    }

    /// Refuses a heading in nanoseconds if only the decimals tell a row's times apart. Once they are
    /// rounded away, the fault would look like coarse rounding.
    pub fn check_unit(
        &self,
        head: &[u8],
        header: &Header,
        options: &LogOptions,
    ) -> Result<(), Refusal> {
        let (mut rows, mut within_one) = (0, 0);
        for_rows_of_head(head, header, |row| {
            let in_nanos = self.columns.instants.iter().filter(|it| it.unit == TimeUnit::Nanos);
            let mut times = in_nanos.filter_map(|it| self.numbers.float(row.cell(it.column)?).ok());
            let span = times.next().zip(times.next_back()).map(|(one, other)| (one - other).abs());
            rows += 1;
            within_one += u32::from(span.is_some_and(|span| span > 0.0 && span < 1.0));
        });
        if within_one * 2 <= rows {
            return Ok(());
        }
        let message = "the headings say nanoseconds, but most rows would take less than one, so \
                       the unit is wrong. Correct the headings, or give it with --unit";
        let with = |unit| LogOptions { unit: Some(unit), ..options.clone() };
        Err(Refusal::new(
            message.to_owned(),
            [TimeUnit::Seconds, TimeUnit::Millis].map(with).into(),
        ))
    }

    /// Stops reading the GPU's columns if its clock is off in many of the first rows, provided that
    /// the host's are enough. Leaving out only those rows would keep the late launches alone.
    pub fn check_gpu_clock(&mut self, head: &[u8], header: &Header) -> Option<Doubt> {
        let (mut rows, mut faults) = (0, Vec::new());
        for_rows_of_head(head, header, |row| {
            if let Ok(cycle) = cycle(row, self.keys.len(), &self.columns, &mut self.numbers.clone())
            {
                rows += 1;
                let fault = Impossible::find(&cycle.sample, None);
                faults.extend(fault.filter(|it| it.flaw() == Flaw::GpuClock).zip(Some(row.line)));
            }
        });
        let on_host = |instant: &Instant| !instant.point.is_on_gpu();
        let can_do_without = self.columns.instants.iter().filter(|it| on_host(it)).count() >= 2;
        let (fault, line) =
            faults.first().filter(|_| can_do_without && faults.len() * 10 > rows)?;
        self.columns.instants.retain(on_host);
        let text = format!(
            "`start` and `end` were left out because the GPU's clock disagrees with the host's \
             (line {line}: {fault})"
        );
        Some(Doubt::new(Flaw::GpuClock, faults.len() as u64, text))
    }
}

impl Cycles for Rows {
    fn next_cycle(&mut self, _: &mut TimeCheck) -> Result<Option<Cycle>, Failure> {
        while let Some(row) = self.table.next_row()? {
            match cycle(&row, self.keys.len(), &self.columns, &mut self.numbers) {
                _ if skipped_rows::is_comment(&row, &self.columns) => {}
                Err(_) if skipped_rows::holds_no_cycle(&row, &self.keys, &self.columns) => {}
                Ok(cycle) if self.totals.are_repeated_by(&row, cycle.begins) => {
                    self.sums.add(row.line, || row.text());
                }
                outcome => return outcome.map(Some),
            }
        }
        Ok(None)
    }

    fn warnings(&self) -> Vec<String> {
        Vec::from_iter(self.sums.warning("a sum of the rows above"))
    }
}

/// Visits the whole lines of `head`. A fault ends the visit, and is reported when its row is read.
fn for_rows_of_head(head: &[u8], header: &Header, mut visit: impl FnMut(&Row)) {
    let whole = memchr::memrchr2(b'\n', b'\r', head).map_or(head, |end| &head[..end]);
    if let Ok(mut table) = Table::below(whole, header) {
        while let Ok(Some(row)) = table.next_row() {
            visit(&row);
        }
    }
}

fn cycle(
    row: &Row,
    width: usize,
    columns: &Columns,
    numbers: &mut Numbers,
) -> Result<Cycle, Failure> {
    if row.width() > width && row.cells().skip(width).any(|cell| !cell.is_empty()) {
        return Err(row.failure(format_args!(
            "the row has {} cells but the header has {width}. \
             Quote cells that hold the delimiter, such as numbers with decimal commas",
            row.width()
        )));
    }
    let (mut sample, mut given) = (Sample::EMPTY, 0);
    for &Instant { column, name, point, unit } in &columns.instants {
        let cell = row.cell(column).ok_or_else(|| {
            row.failure(format_args!("the row ends before `{name}`. Complete it or remove it"))
        })?;
        if !cell.is_empty() {
            let nanos = numbers
                .nanos(cell, unit)
                .map_err(|bad| row.failure(format_args!("`{name}` {} {bad}", quoted(cell))))?;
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
    Ok(Cycle { sample, begins, stages: Vec::new(), segment, line: row.line })
}

/// Spreadsheets save long numbers rounded, as in 1.71E+18, after which no cycle takes any time.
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

/// Reads the columns that `export` adds into the sample, and returns the segment.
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

/// Reads a whole number, also when a spreadsheet has written it as "3.0".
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
