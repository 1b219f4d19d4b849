//! Lines such as "frame 7 took 4.9 ms" among a program's other output.
//!
//! Each recurring label is a column. A row gathers lines until a label comes again, so a cycle may
//! print its stages on one line or on several.

use std::collections::VecDeque;
use std::io::Cursor;

use csv::ByteRecord;

use super::envelope::Envelope;
use super::fields::{Field, Fields, fields};
use super::keys::Keys;
use super::lines::{Line, Lines};
use super::overruns::Overruns;
use super::shape::{Form, Records, Shape, ToolColumns};
use super::survey::{Survey, Syntax};
use super::suspects::Suspects;
use crate::formats::logs::cycle::Text;
use crate::formats::text::{Numbers, Row};
use crate::model::plausibility::Doubt;
use crate::model::{Failure, LogOptions};

const SURVEYED_BYTES: usize = 64 * 1024;
/// The columns that follow those of the labels.
const STAMP: usize = 0;
const FRAME: usize = 1;
const KEY: usize = 2;

pub struct PrintedRecords {
    lines: Lines,
    survey: Survey,
    /// The row being gathered.
    cells: Vec<String>,
    /// The line that `cells` ends on, once it has any.
    cells_line: Option<u64>,
    completed: VecDeque<(ByteRecord, u64)>,
    record: ByteRecord,
    suspects: Suspects,
    overruns: Overruns,
}

impl PrintedRecords {
    pub fn find(head: &[u8], options: &LogOptions) -> Option<Survey> {
        let mut lines = Lines::new(Box::new(Cursor::new(head.to_vec())), None);
        Survey::of(lines.first(SURVEYED_BYTES).ok()?, options.total.as_deref())
    }

    pub fn new(text: Text, survey: Survey) -> Self {
        Self::of(Lines::new(text, None), survey)
    }

    pub fn inside(envelope: Envelope, text: Text, options: &LogOptions) -> Result<Self, Failure> {
        let mut lines = Lines::new(text, Some(envelope));
        let survey = Survey::of(lines.first(SURVEYED_BYTES)?, options.total.as_deref());
        let problem = "its first messages have no durations. Print one for each cycle, as in \
                       \"took 4.9 ms\"";
        Ok(Self::of(lines, survey.ok_or_else(|| Failure::input(problem))?))
    }

    fn of(lines: Lines, survey: Survey) -> Self {
        let cells = vec![String::new(); survey.labels.names.len() + KEY + 1];
        let (completed, record, suspects, overruns) = Default::default();
        Self { lines, survey, cells, cells_line: None, completed, record, suspects, overruns }
    }

    fn take(&mut self, line: &Line) {
        let Survey { syntax, labels, outlines, kinds, .. } = &self.survey;
        let cycles = syntax.split(&line.text);
        let columns: Vec<_> = cycles.iter().map(|cycle| labels.columns(cycle)).collect();
        let known = || columns.iter().flatten().filter_map(|&(column, it)| Some((column?, it)));
        let Some((first, _)) = known().next() else { return self.leave_out(line, cycles) };
        let (count, is_tool) = (known().count(), matches!(syntax, Syntax::Tool(_)));
        let lacks_a_time = || kinds.iter().any(|&(column, usual)| column == first && usual > count);
        let is_damaged = || {
            is_tool
                || outlines.is_nearly_usual(&line.text)
                || lacks_a_time() && outlines.starts_as_usual(&line.text)
        };
        if known().any(|(column, field)| labels.lacks_unit(column, field))
            || !kinds.contains(&(first, count)) && is_damaged()
        {
            return self.suspects.damaged(line);
        }
        self.suspects.read(known().map(|(_, field)| field), cycles.first().and_then(|it| it.frame));
        let unknown = columns.iter().flatten().filter(|it| it.0.is_none()).map(|it| it.1);
        self.suspects.passed_over(unknown, line);
        self.overruns.read(&line.text);
        for (cycle, columns) in cycles.iter().zip(&columns) {
            self.add(cycle, columns, line);
            if is_tool {
                self.complete_row();
            }
        }
    }

    fn leave_out(&mut self, line: &Line, mut cycles: Vec<Fields>) {
        let Survey { syntax, outlines, .. } = &self.survey;
        if let Syntax::Tool(matcher) = syntax {
            if matcher.is_other(&line.text) && !outlines.is_nearly_usual(&line.text) {
                return;
            }
            return self.account_for(line, &fields(&line.text, Keys::None));
        }
        self.account_for(line, &cycles.pop().unwrap_or_else(|| fields(&line.text, Keys::None)));
    }

    fn account_for(&mut self, line: &Line, fields: &Fields) {
        let (outlines, text) = (&self.survey.outlines, line.text.as_str());
        let is_summary =
            || fields.numbers.iter().any(|it| it.unit.is_some() && !it.may_be_a_cycle());
        if (outlines.starts_as_usual(text) || outlines.is_nearly_usual(text)) && !is_summary() {
            self.suspects.damaged(line);
        } else {
            self.suspects.left_out(fields, line);
        }
    }

    fn add(&mut self, cycle: &Fields, columns: &[(Option<usize>, &Field)], line: &Line) {
        let known = || columns.iter().filter_map(|&(column, field)| Some((column?, field)));
        let extras = self.survey.labels.names.len();
        let is_another_loop =
            cycle.key.as_ref().is_some_and(|key| *key != self.cells[extras + KEY]);
        if is_another_loop || known().any(|(column, _)| !self.cells[column].is_empty()) {
            self.complete_row();
        }
        let has_wanted = self.survey.labels.wanted.is_some_and(|it| !self.cells[it].is_empty());
        for (column, field) in known() {
            self.cells[column].push_str(&field.number);
            self.cells[column].extend(field.unit.map(<&str>::from));
        }
        let (own, outer) = (cycle.stamp.as_deref(), line.stamp.as_deref());
        let stamp = if self.survey.has_fine_stamps { own } else { outer.or(own) };
        let stamp = stamp.filter(|_| !has_wanted);
        for (column, text) in [(STAMP, stamp), (FRAME, cycle.frame), (KEY, cycle.key.as_deref())] {
            text.inspect(|text| (*text).clone_into(&mut self.cells[extras + column]));
        }
        self.cells_line = Some(line.number);
    }

    fn complete_row(&mut self) {
        if let Some(line) = self.cells_line.take() {
            self.completed.push_back((self.cells.iter().collect(), line));
            self.cells.iter_mut().for_each(String::clear);
        }
    }
}

impl Records for PrintedRecords {
    fn shape(&self) -> Shape {
        let Survey { syntax, labels, has_keys, .. } = &self.survey;
        let names = |stamp| {
            let extras = [stamp, "frame number", "loop name"].map(String::from);
            labels.names.iter().cloned().chain(extras).collect()
        };
        let key = has_keys.then_some(labels.names.len() + KEY);
        let Syntax::Tool(matcher) = syntax else {
            let numbers = Numbers::new(b' ');
            return Shape {
                key,
                ..Shape::new("printed lines", Form::Lines, names("timestamp"), numbers)
            };
        };
        let tool = matcher.tool;
        let stages = (0..labels.names.len()).filter(|&index| labels.names[index] != tool.total);
        let columns = ToolColumns {
            total: tool.total,
            stages: stages.collect(),
            measure: tool.measure,
            note: tool.note,
        };
        let stamp = if matcher.has_instants() { "start" } else { "timestamp" };
        let shape = Shape::new(tool.format, Form::Lines, names(stamp), Numbers::PLAIN);
        Shape { key, tool: Some(columns), ..shape }
    }

    fn next_row(&mut self) -> Result<Option<Row<'_>>, Failure> {
        while self.completed.is_empty() {
            let Some(line) = self.lines.next()? else {
                self.complete_row();
                break;
            };
            self.take(&line);
        }
        let Some((record, line)) = self.completed.pop_front() else { return Ok(None) };
        self.record = record;
        Ok(Some(Row { record: &self.record, line }))
    }

    fn doubts(&self) -> Vec<Doubt> {
        let own = [self.overruns.doubt(), self.lines.broken.doubt("as broken JSON", "")];
        let suspects = self.suspects.doubts(self.survey.labels.wanted.is_some());
        own.into_iter().flatten().chain(suspects).collect()
    }

    fn warnings(&self) -> Vec<String> {
        Vec::from_iter(self.suspects.warning())
    }
}
