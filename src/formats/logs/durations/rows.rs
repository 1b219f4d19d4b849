//! Reads one cycle from each row, once the layout is known.

use csv::ByteRecord;

use super::cell::{is_missing, is_value};
use super::column::Column;
use super::heading::is_summary_label;
use super::quantity::Quantity;
use super::restarts::Restarts;
use super::timeline::Timeline;
use crate::formats::logs::cycle::{Cycle, Cycles, Skipped};
use crate::formats::logs::records::Records;
use crate::formats::text::{Numbers, Row, column_key, quoted};
use crate::model::plausibility::{Doubt, Flaw, LONGEST_POSSIBLE, TimeCheck};
use crate::model::{Failure, Moment, Nanos, Point, Sample, TimeUnit};

pub struct Layout {
    pub columns: Vec<Column>,
    pub total: Quantity,
    pub stages: Vec<Quantity>,
    pub timeline: Timeline,
    /// The column that numbers the rows. A row without a number is no cycle.
    pub counter: Option<usize>,
    /// See [`Shape::sparse`](crate::formats::logs::records::Shape::sparse).
    pub sparse: bool,
}

pub struct Rows {
    records: Box<dyn Records>,
    /// The surveyed rows and their lines, which come before the rest.
    first: std::vec::IntoIter<(ByteRecord, u64)>,
    parser: Parser,
}

struct Parser {
    layout: Layout,
    /// How many cells nearly every row has.
    width: usize,
    /// The columns that are read, in order.
    used: Vec<usize>,
    /// The columns in which a word such as "Total" marks a row of statistics.
    labelling: Vec<usize>,
    /// Each column's value in this row, and in the row before.
    values: Vec<Option<Nanos>>,
    previous: Vec<Option<Nanos>>,
    /// When the next cycle begins, in a log without times.
    next: Moment,
    /// Whether a clock has shown a time after zero.
    has_started: bool,
    restarts: Restarts,
    others: Skipped,
}

impl Rows {
    pub fn new(records: Box<dyn Records>, first: Vec<(ByteRecord, u64)>, layout: Layout) -> Self {
        let quantities = layout.stages.iter().chain([&layout.total]);
        let mut used: Vec<_> = quantities.flat_map(Quantity::columns).collect();
        if let Timeline::Column { index, .. } = layout.timeline {
            used.push(index);
        }
        used.sort_unstable();
        used.dedup();
        // Where many rows are called "total", that is the name of what they measure.
        let is_rare = |&index: &usize| {
            let cells = first.iter().filter_map(|(record, _)| record.get(index));
            cells.filter(|cell| is_summary_label(cell)).count() <= 8.min(first.len() / 2)
        };
        let labelling = (0..layout.columns.len()).filter(is_rare).collect();
        let mut widths: Vec<_> = first.iter().map(|(record, _)| record.len()).collect();
        widths.sort_unstable();
        let width = widths[widths.len() / 10].min(layout.columns.len());
        let values = vec![None; layout.columns.len()];
        let (previous, (next, has_started, restarts, others)) =
            (values.clone(), Default::default());
        let parser = Parser {
            layout,
            width,
            used,
            labelling,
            values,
            previous,
            next,
            has_started,
            restarts,
            others,
        };
        Self { records, first: first.into_iter(), parser }
    }
}

impl Cycles for Rows {
    fn next_cycle(&mut self, check: &mut TimeCheck) -> Result<Option<Cycle>, Failure> {
        for (record, line) in &mut self.first {
            if let cycle @ Some(_) = self.parser.parse(&Row { record: &record, line }, check)? {
                return Ok(cycle);
            }
        }
        while let Some(row) = self.records.next_row()? {
            if let cycle @ Some(_) = self.parser.parse(&row, check)? {
                return Ok(cycle);
            }
        }
        Ok(None)
    }

    fn warnings(&self) -> Vec<String> {
        let mut warnings = self.records.warnings();
        warnings.extend(self.parser.others.warning("holding no cycle"));
        warnings.extend(self.parser.restarts.warning());
        warnings
    }

    fn doubt(&self) -> Option<Doubt> {
        self.records.doubt()
    }
}

impl Parser {
    /// `None` for a row that gives no cycle.
    fn parse(&mut self, row: &Row, check: &mut TimeCheck) -> Result<Option<Cycle>, Failure> {
        let read = self.read_values(row);
        let length = self.layout.total.read(&self.values, &self.previous);
        if is_comment(row) || (read.is_err() || length.is_none()) && self.is_layout(row) {
            return Ok(None);
        }
        if self.is_other(row, read.is_ok() && length.is_some()) {
            self.others.add(row.line, || row.text());
            return Ok(None);
        }
        read?;
        let stages = self.layout.stages.iter().map(|it| it.read(&self.values, &self.previous));
        let stages = stages.map(|time| time.filter(|&time| time >= Nanos::ZERO)).collect();
        if let Quantity::Interval(clock) = self.layout.total
            && self.values[clock].is_some()
            && std::mem::replace(&mut self.previous[clock], self.values[clock]).is_none()
        {
            return Ok(None);
        }
        let place = self.place(length);
        let (flaw, problem) = match (length, place) {
            (None, _) if self.layout.sparse && self.has_empty_total(row) => {
                self.others.add(row.line, || row.text());
                return Ok(None);
            }
            (None, _) | (_, Err(Flaw::Unreadable)) => (Flaw::Unreadable, quoted(&row.text())),
            (_, Err(flaw)) => (flaw, "its time is zero".to_owned()),
            (Some(length), _) if !is_possible(length) => {
                (Flaw::ImpossibleDuration, format!("it takes {length}"))
            }
            (Some(length), Ok((point, begins))) => {
                let mut sample = Sample::EMPTY;
                sample.set(point, begins);
                sample.set(Point::Done, begins + length);
                return Ok(Some(Cycle { sample, begins, stages, segment: 0, line: row.line }));
            }
        };
        check.set_aside(flaw, || format!("line {}: {problem}", row.line));
        Ok(None)
    }

    fn read_values(&mut self, row: &Row) -> Result<(), Failure> {
        let width = self.layout.columns.len();
        let mut outcome = Ok(());
        if row.width() > width && row.cells().skip(width).any(|cell| !cell.is_empty()) {
            outcome = Err(row.failure(format_args!(
                "the row has {} cells but the header has {width}. \
                 Quote cells that hold the delimiter, such as numbers with decimal commas",
                row.width()
            )));
        }
        for &index in &self.used {
            let (column, cell) =
                (&mut self.layout.columns[index], row.cell(index).unwrap_or_default());
            let value = column.read(cell);
            let fraction = column.fraction.and_then(|it| row.cell(it));
            let fraction =
                fraction.and_then(|cell| { Numbers::PLAIN }.nanos(cell, TimeUnit::Nanos).ok());
            self.values[index] = value.ok().map(|time| time + fraction.unwrap_or_default());
            if let (Err(bad), true) = (value, outcome.is_ok())
                && !is_missing(cell)
            {
                outcome =
                    Err(row.failure(format_args!("`{}` {} {bad}", column.name, quoted(cell))));
            }
        }
        outcome
    }

    /// The cycle's first instant. A cycle without a length still takes its turn in a schedule.
    fn place(&mut self, length: Option<Nanos>) -> Result<(Point, Moment), Flaw> {
        let length = length.filter(|&length| is_possible(length)).unwrap_or_default();
        let begins = self.next;
        match self.layout.timeline {
            Timeline::Period(period) => {
                self.next += period;
                Ok((Point::Due, begins))
            }
            Timeline::EndToEnd => {
                self.next += length;
                Ok((Point::Submit, begins))
            }
            Timeline::Column { index, at_end } => {
                let time = self.values[index].ok_or(Flaw::Unreadable)?;
                let time = self.restarts.continued(time);
                if time == Nanos::ZERO && self.has_started {
                    return Err(Flaw::ZeroStamp);
                }
                self.has_started |= time > Nanos::ZERO;
                Ok((
                    Point::Submit,
                    Moment::START + time - if at_end { length } else { Nanos::ZERO },
                ))
            }
        }
    }

    fn has_empty_total(&self, row: &Row) -> bool {
        let is_empty = |&index: &usize| row.cell(index).is_none_or(<[u8]>::is_empty);
        self.layout.total.columns().iter().any(is_empty)
    }

    /// An empty row, a rule, or the header again, as in a log that was appended to.
    fn is_layout(&self, row: &Row) -> bool {
        let is_heading = |&index: &usize| {
            let (name, cell) =
                (&self.layout.columns[index].name, row.cell(index).unwrap_or_default());
            let (name, cell) = (column_key(name.as_bytes()), column_key(cell));
            !cell.is_empty()
                && !is_value(cell.as_bytes())
                && (name.starts_with(&cell) || name.ends_with(&cell))
        };
        row.cells().all(|cell| cell.iter().all(|byte| b"-=:+`".contains(byte)) && cell != b"-")
            || self.used.iter().all(is_heading)
    }

    /// A row of statistics, one that was cut short, or other output among the rows.
    fn is_other(&self, row: &Row, is_readable: bool) -> bool {
        if self.layout.sparse {
            return false;
        }
        let cell = |index: usize| row.cell(index).unwrap_or_default();
        let is_unnumbered = |index: usize| {
            !cell(index).first().is_some_and(u8::is_ascii_digit) && !is_value(cell(index))
        };
        let is_sentence = || {
            let is_words = |cell: &[u8]| cell.contains(&b' ') && !is_value(cell);
            !row.cells().any(is_value) && row.cells().any(is_words)
        };
        // A program that is killed may leave a row that ends inside a number.
        let is_cut =
            row.width() < self.width && self.used.last() >= Some(&row.width().saturating_sub(1));
        is_cut
            || self.labelling.iter().any(|&index| is_summary_label(cell(index)))
            || self.layout.counter.is_some_and(is_unnumbered)
            || !is_readable && is_sentence()
    }
}

fn is_possible(length: Nanos) -> bool {
    (Nanos::ZERO..=LONGEST_POSSIBLE).contains(&length)
}

/// Excel's "#N/A" and "#####" are broken values, and "#12" may name a row.
fn is_comment(row: &Row) -> bool {
    matches!(row.cell(0), Some([b'#'] | [b'#', b' ' | b'a'..=b'z', ..]))
}
