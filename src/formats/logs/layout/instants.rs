//! The layout of a sample CSV: each row has some of the six instants of a launch.

use super::column::Column;
use super::instant_columns::{Instant, InstantColumns, Labels};
use super::left_out::LeftOut;
use super::loops::Loops;
use super::rows::{Fault, Layout, Rows, Values};
use super::survey::Survey;
use crate::formats::logs::cycle::{Cycle, Log, Refusal};
use crate::formats::logs::records::Records;
use crate::formats::text::{BadNumber, Numbers, Row, quoted};
use crate::model::plausibility::{Doubt, Flaw, Impossible};
use crate::model::{Failure, LogOptions, Moment, Nanos, Sample, SourceKind, TimeUnit, TraceMark};

struct Instants {
    instants: Vec<Instant>,
    labels: Option<Labels>,
    numbers: Numbers,
}

pub fn open(
    mut records: Box<dyn Records>,
    header: InstantColumns,
    options: &LogOptions,
) -> Result<Log, Refusal> {
    let InstantColumns { instants, labels, simulated, mut notes } = header;
    notes
        .extend(LogOptions { unit: None, by: None, period: None, ..options.clone() }.unused_note());
    let survey = Survey::of(&mut *records)?;
    let (rows, mut numbers) = (survey.rows(), survey.shape.numbers);
    let cells = rows.iter().flat_map(|row| instants.iter().filter_map(|it| row.cell(it.column)));
    cells.for_each(|cell| numbers.learn(cell));
    let names = survey.shape.names.iter().enumerate();
    let mut columns: Vec<_> = names.map(|(at, name)| Column::new(at, name, numbers)).collect();
    for instant in &instants {
        let column = &mut columns[instant.column];
        (column.name, column.unit) = (instant.name.to_string(), Some(instant.unit));
    }
    let mut layout = Instants { instants, labels, numbers };
    layout.check_unit(&rows, options)?;
    let doubts = Vec::from_iter(layout.check_gpu_clock(&rows));
    let exported = labels.is_some();
    let loops =
        if exported { Loops::default() } else { Loops::find(&survey.shape, &rows, options)? };
    let left_out = LeftOut::among_instants(&layout.used());
    let rows = Rows::new(records, survey, columns, layout, loops, left_out);
    let mut log =
        Log { exported, may_lose_frames: !exported, doubts, ..Log::new("sample CSV", rows) };
    log.start.notes = notes;
    if simulated {
        log.source.kind = SourceKind::Simulated;
    }
    Ok(log)
}

impl Instants {
    /// Refuses a heading in nanoseconds if only the decimals tell a row's times apart. Once they are
    /// rounded away, the fault would look like coarse rounding.
    fn check_unit(&self, rows: &[Row], options: &LogOptions) -> Result<(), Refusal> {
        let is_within_one = |row: &&Row| {
            let in_nanos = self.instants.iter().filter(|it| it.unit == TimeUnit::Nanos);
            let mut times = in_nanos.filter_map(|it| self.numbers.float(row.cell(it.column)?).ok());
            let span = times.next().zip(times.next_back()).map(|(one, other)| (one - other).abs());
            span.is_some_and(|span| span > 0.0 && span < 1.0)
        };
        if rows.iter().filter(is_within_one).count() * 2 <= rows.len() {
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
    fn check_gpu_clock(&mut self, rows: &[Row]) -> Option<Doubt> {
        let fault = |row: &Row| {
            let time = |it: &Instant| { self.numbers }.nanos(row.cell(it.column)?, it.unit).ok();
            let fault = Impossible::find(&self.sample(time), None)?;
            (fault.flaw() == Flaw::GpuClock).then_some((fault, row.line))
        };
        let faults: Vec<_> = rows.iter().filter_map(fault).collect();
        let on_host = |instant: &Instant| !instant.point.is_on_gpu();
        let can_do_without = self.instants.iter().filter(|it| on_host(it)).count() >= 2;
        let (fault, line) =
            faults.first().filter(|_| can_do_without && faults.len() * 10 > rows.len())?;
        self.instants.retain(on_host);
        let text = format!(
            "`start` and `end` were left out because the GPU's clock disagrees with the host's \
             (line {line}: {fault})"
        );
        Some(Doubt::new(Flaw::GpuClock, faults.len() as u64, text))
    }

    fn sample(&self, time: impl Fn(&Instant) -> Option<Nanos>) -> Sample {
        let mut sample = Sample::EMPTY;
        for instant in &self.instants {
            time(instant).inspect(|time| sample.set(instant.point, Moment(time.0)));
        }
        sample
    }

    #[inline]
    fn read(&mut self, row: &Row, values: &Values, own: usize) -> Result<Cycle, Failure> {
        let (mut sample, mut given) = (Sample::EMPTY, 0);
        for &Instant { column, point, name, .. } in &self.instants {
            if let Some(time) = values[column] {
                sample.set(point, Moment(time.0));
                given += 1;
            } else if let Some(cell) = row.cell(column).filter(|cell| !cell.is_empty()) {
                // An instant that never came is an empty cell. "NaN" is a time that was lost.
                let (cell, bad) = (quoted(cell), BadNumber::Malformed);
                return Err(row.failure(format_args!("`{name}` {cell} {bad}")));
            }
        }
        let Some(begins) = sample.begins().filter(|_| given > 1) else {
            return Err(row.failure("the row has fewer than two times. Complete it or remove it"));
        };
        if sample.ends() == Some(begins) {
            self.refuse_rounded(row)?;
        }
        let segment = match self.labels {
            Some(labels) => label(row, labels, &mut sample, &mut self.numbers)?,
            None => own as u32,
        };
        Ok(Cycle { segment, ..Cycle::new(sample, begins, row.line) })
    }

    /// Spreadsheets save long numbers rounded, as in 1.71E+18, after which no cycle takes any time.
    #[cold]
    fn refuse_rounded(&self, row: &Row) -> Result<(), Failure> {
        let coarse = self.instants.iter().find_map(|instant| {
            row.cell(instant.column).filter(|cell| self.numbers.is_coarse(cell, instant.unit))
        });
        coarse.map_or(Ok(()), |cell| {
            Err(row.failure(format_args!(
                "the times were rounded to {}, so that they no longer differ. \
                 Use the original file, or write all digits",
                quoted(cell)
            )))
        })
    }
}

impl Layout for Instants {
    fn used(&self) -> Vec<usize> {
        self.instants.iter().map(|instant| instant.column).collect()
    }

    #[inline]
    fn figure(&self, values: &Values) -> Option<Nanos> {
        self.instants.iter().find_map(|instant| values[instant.column])
    }

    #[inline]
    fn cycle(&mut self, row: &Row, values: &Values, own: usize) -> Result<Option<Cycle>, Fault> {
        self.read(row, values, own).map(Some).map_err(Fault::Malformed)
    }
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
