//! Reads one cycle from each row, once the layout is known.

use csv::ByteRecord;

use super::column::Column;
use super::left_out::LeftOut;
use super::loops::Loops;
use super::survey::Survey;
use crate::formats::logs::cell::{is_missing, is_value};
use crate::formats::logs::cycle::{Cycle, Cycles};
use crate::formats::logs::heading::Heading;
use crate::formats::logs::records::{Form, Records};
use crate::formats::text::{BadNumber, Numbers, Row, column_key, quoted, to_text};
use crate::model::plausibility::{Doubt, Flaw, TimeCheck};
use crate::model::{Failure, Measure, Nanos, TimeUnit};

/// If more than one row in so many is malformed, that is no accident: the file is misunderstood.
const RARE: u64 = 10;

/// Each column's time in one row.
pub type Values = [Option<Nanos>];

/// What the times of a row mean.
pub trait Layout: Send {
    /// The columns that are read, in order.
    fn used(&self) -> Vec<usize>;

    /// The row's main time, which a row of sums would add up. `None` if the row lacks it.
    fn figure(&self, values: &Values) -> Option<Nanos>;

    /// `own` is the number of the row's loop. `None` for a row that only prepares the next.
    fn cycle(&mut self, row: &Row, values: &Values, own: usize) -> Result<Option<Cycle>, Fault>;

    fn warnings(&self) -> Vec<String> {
        Vec::new()
    }

    fn doubts(&self) -> Vec<Doubt> {
        Vec::new()
    }
}

/// Why a row gives no cycle.
pub enum Fault {
    /// It is about something else.
    Other,
    Malformed(Failure),
    /// Its times cannot be true. The text says what they are.
    Impossible(Flaw, String),
}

pub struct Rows<L> {
    records: Box<dyn Records>,
    /// The surveyed rows and their lines, which come before the rest.
    first: Vec<(ByteRecord, u64)>,
    taken: usize,
    parser: Parser<L>,
}

struct Parser<L> {
    layout: L,
    form: Form,
    columns: Vec<Column>,
    used: Vec<usize>,
    values: Vec<Option<Nanos>>,
    loops: Loops,
    left_out: LeftOut,
    cycles: u64,
    /// How many rows were malformed, and the first.
    malformed: Option<(u64, Failure)>,
    /// The line of a header that is unlike the first.
    new_header: Option<u64>,
    /// The latest cycle's line, if its last cell lacks the decimals that the others have.
    may_be_cut: Option<u64>,
}

impl<L: Layout> Rows<L> {
    pub fn new(
        records: Box<dyn Records>,
        survey: Survey,
        columns: Vec<Column>,
        layout: L,
        loops: Loops,
        left_out: LeftOut,
    ) -> Self {
        let parser = Parser {
            form: survey.shape.form,
            used: layout.used(),
            values: vec![None; columns.len()],
            layout,
            columns,
            loops,
            left_out,
            cycles: 0,
            malformed: None,
            new_header: None,
            may_be_cut: None,
        };
        Self { records, first: survey.first, taken: 0, parser }
    }
}

impl<L: Layout> Cycles for Rows<L> {
    fn next_cycle(&mut self, check: &mut TimeCheck) -> Result<Option<Cycle>, Failure> {
        loop {
            let row = match self.first.get(self.taken) {
                Some((record, line)) => Row { record, line: *line },
                None => match self.records.next_row()? {
                    Some(row) => row,
                    None => break,
                },
            };
            self.taken += 1;
            if let cycle @ Some(_) = self.parser.parse(&row, check)? {
                return Ok(cycle);
            }
        }
        match self.parser.malformed.take() {
            Some((count, first)) if count * RARE > count + self.parser.cycles => Err(first),
            _ => Ok(None),
        }
    }

    fn warnings(&self) -> Vec<String> {
        let Parser { layout, left_out, loops, .. } = &self.parser;
        let own = left_out.warning().into_iter().chain(loops.warning()).collect();
        [self.records.warnings(), own, layout.warnings()].concat()
    }

    fn doubts(&self) -> Vec<Doubt> {
        let Parser { layout, left_out, loops, may_be_cut, .. } = &self.parser;
        let cut = may_be_cut.filter(|_| self.records.ends_in_mid_line()).map(|line| {
            Doubt::new(Flaw::Unreadable, 1, format!("line {line} seems to end inside its number"))
        });
        let own = [left_out.doubt(), loops.doubt(), cut];
        [self.records.doubts(), own.into_iter().flatten().collect(), layout.doubts()].concat()
    }

    fn describe(&self, segment: u32) -> (Option<String>, Measure) {
        self.parser.loops.describe(segment as usize)
    }
}

impl<L: Layout> Parser<L> {
    /// `None` for a row that gives no cycle.
    #[inline]
    fn parse(&mut self, row: &Row, check: &mut TimeCheck) -> Result<Option<Cycle>, Failure> {
        let is_table = self.form == Form::Table;
        if is_table && is_comment(row, self.columns.len()) {
            return Ok(None);
        }
        let problem = self.read_values(row)?;
        let figure = self.layout.figure(&self.values).filter(|_| problem.is_none());
        // A row of units has a dash where there is none.
        let has_no_units =
            || self.cycles == 0 && row.width() > 1 && row.cells().all(|it| it == b"-");
        if figure.is_none()
            && (is_rule(row) || has_no_units() || is_table && self.take_header(row)?)
            || is_table && self.left_out.takes(row, &self.values, figure)
        {
            return Ok(None);
        }
        if let Some(line) = self.new_header.filter(|_| figure.is_some()) {
            return Err(Failure::input(format!(
                "line {line}: the headings change. Give each table a file of its own"
            )));
        }
        let own = self.loops.of(row)?;
        let outcome = match problem.or_else(|| self.left_out.cut_short(row, &self.columns)) {
            Some(failure) => Err(Fault::Malformed(failure)),
            None => self.layout.cycle(row, &self.values, own),
        };
        match outcome {
            Ok(cycle) => {
                self.count(row, figure, own);
                return Ok(cycle);
            }
            Err(Fault::Other) => self.left_out.add_other(row, row.cell(self.columns.len())),
            Err(Fault::Malformed(failure)) => {
                check.set_aside(Flaw::Unreadable, || without_advice(&failure));
                self.malformed.get_or_insert((0, failure)).0 += 1;
            }
            Err(Fault::Impossible(flaw, problem)) => {
                check.set_aside(flaw, || format!("line {}: {problem}", row.line));
            }
        }
        Ok(None)
    }

    fn count(&mut self, row: &Row, figure: Option<Nanos>, own: usize) {
        self.cycles += 1;
        self.loops.count(own, row.line);
        self.left_out.add_cycle(figure.unwrap_or_default());
        let last = self.used.last().filter(|&&last| last + 1 == row.width());
        let is_whole = |&last: &usize| {
            self.columns[last].has_decimals
                && row.cell(last).is_some_and(|cell| cell.iter().all(u8::is_ascii_digit))
        };
        self.may_be_cut = last.is_some_and(is_whole).then_some(row.line);
    }

    /// Gives what is wrong with this row alone, and fails if the whole file is ambiguous.
    fn read_values(&mut self, row: &Row) -> Result<Option<Failure>, Failure> {
        let (width, mut problem) = (self.columns.len(), None);
        if row.width() > width
            && self.form == Form::Table
            && row.cells().skip(width).any(|cell| !cell.is_empty())
        {
            problem = Some(row.failure(format_args!(
                "the row has {} cells but the header has {width}. \
                 Quote cells that hold the delimiter, such as numbers with decimal commas",
                row.width()
            )));
        }
        for &index in &self.used {
            let (column, cell) = (&mut self.columns[index], row.cell(index).unwrap_or_default());
            self.values[index] = match column.read(cell) {
                Ok(time) => Some(column.fraction.map_or(time, |it| time + nanoseconds(row, it))),
                Err(_) if problem.is_some() || is_missing(cell) => None,
                Err(bad @ BadNumber::Ambiguous) => return Err(column.failure(row, bad)),
                Err(bad) => {
                    problem = Some(column.failure(row, bad));
                    None
                }
            };
        }
        Ok(problem)
    }

    /// Whether the row is the header again, as in a log that was appended to, or a row of units.
    /// A unit that it changes holds from here on.
    #[cold]
    fn take_header(&mut self, row: &Row) -> Result<bool, Failure> {
        if row.cells().any(is_value) {
            return Ok(false);
        }
        let cell = |index: usize| row.cell(index).unwrap_or_default();
        let heading = |index: usize| Heading::new(&to_text(cell(index)));
        let repeats = |column: &Column, index: usize| {
            let own = heading(index);
            own.has_words() && own.is_same_but_for_unit(&column.heading)
                || own.has_words() && column_key(cell(index)) == column_key(column.name.as_bytes())
        };
        let is_unit = |index: usize| !heading(index).has_words() && heading(index).unit.is_some();
        if !self.used.iter().all(|&it| repeats(&self.columns[it], it) || is_unit(it)) {
            let is_known = |index| self.columns.iter().any(|column| repeats(column, index));
            let has_unit = |&index: &usize| heading(index).unit.is_some();
            if (0..row.width()).any(is_known) || self.used.iter().any(has_unit) {
                self.new_header.get_or_insert(row.line);
            }
            return Ok(false);
        }
        for &index in &self.used {
            let (column, unit) = (&mut self.columns[index], heading(index).unit);
            if unit.is_some() && unit != column.heading.unit {
                if is_unit(index) && unit != column.unit {
                    let cell = quoted(cell(index));
                    return Err(row.failure(format_args!(
                        "`{}` {cell} is not a number, nor the heading's unit. Correct one of them",
                        column.name
                    )));
                }
                (column.unit, column.heading.unit) = (unit, unit);
            }
        }
        self.new_header = None;
        Ok(true)
    }
}

/// The second half of a time that is written as seconds and nanoseconds.
fn nanoseconds(row: &Row, column: usize) -> Nanos {
    let read = |cell| { Numbers::PLAIN }.nanos(cell, TimeUnit::Nanos).ok();
    row.cell(column).and_then(read).unwrap_or_default()
}

/// The first sentence of a message.
fn without_advice(failure: &Failure) -> String {
    let message = failure.message.as_str();
    message.rsplit_once(". ").map_or(message, |(fault, _)| fault).to_owned()
}

/// An empty row, or a line drawn across the table.
fn is_rule(row: &Row) -> bool {
    row.cells().all(|cell| cell.iter().all(|byte| b"-=:+`".contains(byte)) && cell != b"-")
}

/// Excel's "#N/A" and "#####" are broken values, and "#12" may name a row.
#[inline(always)]
fn is_comment(row: &Row, columns: usize) -> bool {
    // The cells lie end to end, so this passes nearly every row without finding its first one.
    if row.record.as_slice().first().is_some_and(u8::is_ascii_alphanumeric) {
        return false;
    }
    match row.cell(0) {
        Some([b'#'] | [b'#', b' ' | b'a'..=b'z', ..]) => true,
        Some([b'#' | b'`', ..]) => row.width() == 1 && columns > 1,
        _ => false,
    }
}
