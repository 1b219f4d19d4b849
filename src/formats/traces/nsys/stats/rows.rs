//! The rows of the report `cuda_kern_exec_trace`: one for each kernel, with its call.

use std::io::BufRead;

use rustc_hash::FxHashMap;

use crate::formats::text::{Header, Numbers, Row, Table, column_key, quoted};
use crate::formats::traces::fields::{Functions, blocks_in};
use crate::formats::traces::nsys::origin;
use crate::formats::traces::retention::Owner;
use crate::formats::traces::{Retention, advice};
use crate::model::trace::{Call, Format, Operation, OperationKind, Role, Span, Trace};
use crate::model::{Failure, Moment, Nanos, TimeUnit};

const TIMES: [&str; 4] = ["API Start", "API Dur", "Kernel Start", "Kernel Dur"];
/// How the lines begin that `nsys` prints between reports.
const STATUS_LINES: [&[u8]; 4] = [b"Processing [", b"Generating ", b"NOTICE:", b"SKIPPED:"];

pub struct Rows {
    keys: Vec<String>,
    times: Vec<(usize, TimeUnit)>,
    pid: Option<usize>,
    tid: Option<usize>,
    device: Option<usize>,
    function: Option<usize>,
    grid: Option<usize>,
    kernel: Option<usize>,
    numbers: Numbers,
    functions: Functions,
    /// The id given to each graph launch, since the report repeats the call for each of its kernels.
    graph_calls: FxHashMap<(u32, i64, Moment), u32>,
    /// The id given to the latest row.
    numbered: u32,
    trace: Trace,
}

impl Rows {
    pub fn fit(keys: &[String]) -> bool {
        let has = |start: &str| keys.iter().any(|key| key.starts_with(start));
        has("apistart") && has("kernelstart")
    }

    /// `head` holds the header and the first rows.
    pub fn new(header: &Header, head: &[u8]) -> Result<Self, Failure> {
        let times = TIMES.iter().map(|name| time_column(header, name));
        let times = times.collect::<Result<Vec<_>, _>>()?;
        let mut numbers = Numbers::new(header.delimiter);
        let mut table = Table::below(head, header)?;
        while let Ok(Some(row)) = table.next_row() {
            let cells = times.iter().filter_map(|&(column, _)| row.cell(column));
            cells.for_each(|cell| numbers.learn(cell));
        }
        let find = |name: &str| header.keys.iter().position(|key| key == name);
        Ok(Self {
            keys: header.keys.clone(),
            times,
            pid: find("pid"),
            tid: find("tid"),
            device: find("devid"),
            function: find("apifunction"),
            grid: find("gridxyz"),
            kernel: find("kernelname"),
            numbers,
            functions: Functions::default(),
            graph_calls: FxHashMap::default(),
            numbered: 0,
            trace: Trace { format: Format::NsysCsv, ..Trace::default() },
        })
    }

    pub fn read(
        mut self,
        mut table: Table<impl BufRead>,
        retention: &Retention,
    ) -> Result<Trace, Failure> {
        let (mut ended, mut last_line) = (false, 0);
        while let Some(row) = table.next_row()? {
            let after_empty_line = last_line > 0 && row.line > last_line + 1;
            last_line = row.line;
            if ended && self.repeats_header(&row) {
                let line = row.line;
                self.trace
                    .warnings
                    .push(format!("Line {line}: a second report of launches is left out."));
                break;
            }
            if !ended && let Err(failure) = self.add(&row, retention) {
                ended = !self.repeats_header(&row) && begins_other_report(&row, after_empty_line);
                // Empty rows, rules and rows of units have no digits.
                if !ended && row.cells().flatten().any(u8::is_ascii_digit) {
                    return Err(failure);
                }
            }
        }
        if self.trace.calls.is_empty() {
            return Err(advice::no_kernels(advice::NSYS));
        }
        Ok(self.trace)
    }

    fn repeats_header(&self, row: &Row) -> bool {
        row.width() == self.keys.len()
            && row.cells().map(column_key).eq(self.keys.iter().map(String::as_str))
    }

    fn add(&mut self, row: &Row, retention: &Retention) -> Result<(), Failure> {
        if row.width() < self.keys.len() {
            let instead = advice::NSYS_CSV;
            return Err(row.failure(format_args!("the row is truncated. {instead}")));
        }
        if row.cells().skip(self.keys.len()).any(|cell| !cell.is_empty()) {
            return Err(row.failure(
                "the row has more cells than the header. Quote cells that hold the delimiter",
            ));
        }
        let (call, kernel) = (self.span(row, 0)?, self.span(row, 2)?);
        let (pid, tid) = (self.number(row, self.pid)?, i64::from(self.number(row, self.tid)?));
        let device = self.number(row, self.device)?;
        let text = |column: Option<usize>| column.and_then(|column| row.cell(column));
        let Trace { names, calls, operations, processes, .. } = &mut self.trace;
        let (function, role) =
            self.functions.look_up(text(self.function).unwrap_or(b"launch call"), names);
        let role = role.filter(|&role| role == Role::GraphLaunch).unwrap_or(Role::Launch);
        // The report has no correlation ids, so calls are numbered as they come.
        self.numbered = self.numbered.wrapping_add(1);
        let next = self.numbered;
        let correlation = match role {
            Role::GraphLaunch => *self.graph_calls.entry((pid, tid, call.start)).or_insert(next),
            _ => next,
        };
        retention.origin_by(origin::origin_by(call.start));
        let owner = Owner { process: Some((pid, processes)), device: Some(device) };
        if correlation == next {
            let record = Call { span: call, pid, tid, correlation, name: function, role };
            retention.keep(calls, call, owner, record);
        }
        let operation = Operation {
            span: kernel,
            pid,
            correlation,
            name: names.intern(&String::from_utf8_lossy(text(self.kernel).unwrap_or(b"(unnamed)"))),
            device,
            stream: 0,
            blocks: text(self.grid).map_or(0, blocks_in),
            kind: OperationKind::Kernel,
        };
        retention.keep(operations, kernel, owner, operation);
        Ok(())
    }

    /// Reads the column `TIMES[start]` and the duration that follows it.
    fn span(&mut self, row: &Row, start: usize) -> Result<Span, Failure> {
        let (begins, length) = (self.time(row, start)?, self.time(row, start + 1)?);
        if length < Nanos::ZERO {
            let name = TIMES[start + 1];
            return Err(row.failure(format_args!("{name} is negative. Remove the row")));
        }
        Ok(Span::lasting(Moment::START + begins, length))
    }

    fn time(&mut self, row: &Row, which: usize) -> Result<Nanos, Failure> {
        let (column, unit) = self.times[which];
        let (name, cell) = (TIMES[which], row.cell(column).unwrap_or_default());
        let time = self.numbers.nanos(cell, unit);
        let time =
            time.map_err(|bad| row.failure(format_args!("{name} {} {bad}", quoted(cell))))?;
        // Spreadsheets save long numbers rounded, as in 1.71E+18.
        let has_exponent = || cell.iter().any(|byte| byte.eq_ignore_ascii_case(&b'e'));
        if which.is_multiple_of(2) && has_exponent() && self.numbers.is_coarse(cell, unit) {
            let cell = quoted(cell);
            return Err(
                row.failure(format_args!("{name} was rounded to {cell}. Use the original file"))
            );
        }
        Ok(time)
    }

    fn number(&mut self, row: &Row, column: Option<usize>) -> Result<u32, Failure> {
        let Some(cell) = column.and_then(|column| row.cell(column)) else { return Ok(0) };
        // Spreadsheets group the digits of these as they do those of times.
        let number = self.numbers.nanos(cell, TimeUnit::Nanos).ok();
        number.and_then(|number| u32::try_from(number.0).ok()).ok_or_else(|| {
            let cell = quoted(cell);
            row.failure(format_args!(
                "{cell} is not a PID, TID or DevId. Correct it, or remove the row"
            ))
        })
    }
}

fn time_column(header: &Header, name: &str) -> Result<(usize, TimeUnit), Failure> {
    let start = column_key(name.as_bytes());
    let mut found =
        header.keys.iter().enumerate().filter_map(|(column, key)| {
            Some((column, TimeUnit::from_key(key.strip_prefix(&start)?)?))
        });
    match (found.next(), found.next()) {
        (Some(column), None) => Ok(column),
        _ => Err(Failure::input(format!(
            "line {}: the header needs one column \"{name} (ns)\". {}",
            header.line,
            advice::NSYS_CSV
        ))),
    }
}

/// With `--quiet`, only an empty line and a header come between two reports.
fn begins_other_report(row: &Row, after_empty_line: bool) -> bool {
    let first = row.cell(0).unwrap_or_default();
    let is_header = || {
        row.width() > 1 && row.cells().all(|cell| cell.first().is_some_and(u8::is_ascii_alphabetic))
    };
    STATUS_LINES.iter().any(|start| first.starts_with(start)) || after_empty_line && is_header()
}
