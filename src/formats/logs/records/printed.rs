//! Lines such as "frame 7 took 4.9 ms" among a program's other output.
//!
//! Each recurring label is a column. A row gathers lines until a label comes again, so a cycle may
//! print its stages on one line or on several.

use std::io::{BufRead, Read};

use csv::ByteRecord;

use super::fields::{Fields, fields};
use super::labels::Labels;
use super::overruns::Overruns;
use super::suspects::Suspects;
use super::{Records, Shape};
use crate::formats::logs::Text;
use crate::formats::logs::cycle::Skipped;
use crate::formats::text::{Numbers, Row, lines, read_failure, to_text};
use crate::model::plausibility::Doubt;
use crate::model::{Failure, LogOptions};

/// No line that reports a time is longer. The rest of a longer one is read as further lines.
const MAX_LINE_BYTES: u64 = 4096;
const STAMP: &str = "timestamp";

pub struct PrintedRecords {
    text: Text,
    labels: Labels,
    line: u64,
    after_return: bool,
    /// The row being gathered: a cell for each label, and then the time stamp.
    cells: Vec<String>,
    /// The line that `cells` ends on, once it has any.
    cells_line: Option<u64>,
    record: ByteRecord,
    others: Skipped,
    suspects: Suspects,
    overruns: Overruns,
}

impl PrintedRecords {
    pub fn find(head: &[u8], options: &LogOptions) -> Option<Labels> {
        let short = lines(head).filter(|line| line.text.len() as u64 <= MAX_LINE_BYTES);
        let texts: Vec<_> = short.map(|line| to_text(line.text)).collect();
        let lines: Vec<_> = texts.iter().map(|text| fields(text)).collect();
        Labels::of(&lines, options.total.as_deref())
    }

    pub fn new(text: Text, labels: Labels) -> Self {
        let cells = vec![String::new(); labels.names.len() + 1];
        let (record, others, suspects, overruns) = Default::default();
        Self {
            text,
            labels,
            line: 0,
            after_return: false,
            cells,
            cells_line: None,
            record,
            others,
            suspects,
            overruns,
        }
    }

    /// Reads up to a line feed or a carriage return, which progress lines end in.
    fn read_line(&mut self, line: &mut Vec<u8>) -> std::io::Result<bool> {
        line.clear();
        if std::mem::take(&mut self.after_return) && self.text.fill_buf()?.starts_with(b"\n") {
            self.text.consume(1);
        }
        let mut text = self.text.by_ref().take(MAX_LINE_BYTES);
        while let chunk @ [_, ..] = text.fill_buf()? {
            let end = memchr::memchr2(b'\n', b'\r', chunk);
            line.extend(&chunk[..end.unwrap_or(chunk.len())]);
            self.after_return = end.is_some_and(|end| chunk[end] == b'\r');
            let length = end.map_or(chunk.len(), |end| end + 1);
            text.consume(length);
            if end.is_some() {
                return Ok(true);
            }
        }
        Ok(!line.is_empty())
    }

    /// Adds a line to the row. If it opens a new one, gives the line of the row that it completed.
    fn add(&mut self, line: &Fields, text: &[u8]) -> Option<u64> {
        let columns = self.labels.columns(line);
        let known = || columns.iter().filter_map(|&(column, field)| Some((column?, field)));
        if known().next().is_none() {
            if line.numbers.iter().any(|field| field.unit.is_some()) {
                self.others.add(self.line, || text.to_vec());
                self.suspects.left_out(&line.numbers, self.line, text);
            }
            return None;
        }
        self.suspects.read(known().map(|(_, field)| field));
        self.overruns.read(text);
        let repeats = known().any(|(column, _)| !self.cells[column].is_empty());
        let completed = if repeats { self.complete_row() } else { None };
        let has_wanted = self.labels.wanted.is_some_and(|wanted| !self.cells[wanted].is_empty());
        for (column, field) in known() {
            let unit = field.unit.map(|unit| unit.to_string()).unwrap_or_default();
            self.cells[column] = format!("{}{unit}", field.number);
        }
        if let Some(stamp) = line.stamp.filter(|_| !has_wanted) {
            self.cells[self.labels.names.len()] = stamp.to_owned();
        }
        self.cells_line = Some(self.line);
        completed
    }

    fn complete_row(&mut self) -> Option<u64> {
        self.record = self.cells.iter_mut().map(std::mem::take).collect();
        self.cells_line.take()
    }
}

impl Records for PrintedRecords {
    fn shape(&self) -> Shape {
        let names = self.labels.names.iter().cloned().chain([STAMP.to_owned()]).collect();
        Shape { format: "printed lines", names, numbers: Numbers::new(b' '), sparse: true }
    }

    fn next_row(&mut self) -> Result<Option<Row<'_>>, Failure> {
        let (mut text, mut completed) = (Vec::new(), None);
        while completed.is_none() && self.read_line(&mut text).map_err(|it| read_failure(&it))? {
            self.line += 1;
            completed = self.add(&fields(&to_text(&text)), &text);
        }
        let line = completed.or_else(|| self.complete_row());
        Ok(line.map(|line| Row { record: &self.record, line }))
    }

    fn doubt(&self) -> Option<Doubt> {
        self.overruns.doubt().or(self.suspects.doubt().filter(|_| self.labels.wanted.is_none()))
    }

    fn warnings(&self) -> Vec<String> {
        Vec::from_iter(self.others.warning("giving some other time than a cycle's"))
    }
}
