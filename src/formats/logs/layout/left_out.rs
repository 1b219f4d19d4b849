//! Tells a table's sums, remarks and torn rows from its cycles, and accounts for them.

use super::column::Column;
use super::survey::Survey;
use crate::formats::logs::cell::is_value;
use crate::formats::logs::cycle::Skipped;
use crate::formats::logs::dropped::Dropped;
use crate::formats::logs::heading::{Heading, is_summary_label};
use crate::formats::logs::records::{Form, longest_time_in};
use crate::formats::text::{Date, Row, column_key, to_text};
use crate::model::plausibility::Doubt;
use crate::model::{Failure, Nanos, TimeUnit};

#[derive(Default)]
pub struct LeftOut {
    /// A row with fewer cells is torn.
    width: usize,
    /// Whether a row starts with one of its times.
    opens_with_a_time: bool,
    /// The columns in which a word such as "Total" marks a row of statistics.
    labelling: Vec<usize>,
    /// The column that numbers the rows. A row without a number is no cycle.
    counter: Option<usize>,
    /// Whether the user has named the cycle's time, so that a time of another name is not it.
    is_named: bool,
    cycles: u64,
    others: Skipped,
    dropped: Dropped,
}

impl LeftOut {
    pub fn among_durations(
        survey: &Survey,
        used: &[usize],
        counter: Option<usize>,
        is_named: bool,
    ) -> Self {
        // Where many rows are called "total", that is the name of what they measure.
        let is_rare = |&index: &usize| {
            let cells = survey.first.iter().filter_map(|(record, _)| record.get(index));
            cells.filter(|cell| is_summary_label(cell)).count() <= 8.min(survey.first.len() / 2)
        };
        Self {
            width: if survey.shape.form == Form::Table { survey.width() } else { 0 },
            opens_with_a_time: used.contains(&0),
            labelling: (0..survey.shape.names.len()).filter(is_rare).collect(),
            counter,
            is_named,
            ..Self::default()
        }
    }

    /// A launch may be called "sum", so only its times can show that a row is a sum.
    pub fn among_instants(used: &[usize]) -> Self {
        let width = used.last().map_or(0, |last| last + 1);
        Self { width, opens_with_a_time: used.contains(&0), ..Self::default() }
    }

    #[inline]
    pub fn add_cycle(&mut self, figure: Nanos) {
        self.cycles += 1;
        self.dropped.add_cycle(figure);
    }

    /// Takes a row of another kind, with the text of its own times if it has any.
    pub fn add_other(&mut self, row: &Row, times: Option<&[u8]>) {
        self.others.add(row.line, || row.text());
        if let Some(times) = times.filter(|times| !self.is_named && !times.is_empty()) {
            self.dropped.weigh(longest_time_in(&to_text(times)), row.line, &row.text());
        }
    }

    /// Whether the row is one of statistics, or other output among the rows.
    #[inline(always)]
    pub fn takes(&mut self, row: &Row, values: &[Option<Nanos>], figure: Option<Nanos>) -> bool {
        let is_sum = figure.is_some_and(|figure| self.cycles > 2 && self.dropped.is_sum(figure));
        // A cell that gave a time is no label.
        let cell = |index: usize| row.cell(index).unwrap_or_default();
        let is_label = |&index: &usize| values[index].is_none() && is_summary_label(cell(index));
        let is_labelled = !self.labelling.is_empty() && self.labelling.iter().any(is_label)
            || is_sum && row.cells().any(is_summary_label);
        let is_numbered = self.counter.is_none_or(|index| starts_with_digit(cell(index)));
        (figure.is_none() || is_labelled || !is_numbered)
            && self.sort_out(row, figure, is_sum, is_labelled)
    }

    #[cold]
    fn sort_out(
        &mut self,
        row: &Row,
        figure: Option<Nanos>,
        is_sum: bool,
        is_labelled: bool,
    ) -> bool {
        let cell = |index: usize| row.cell(index).unwrap_or_default();
        let is_unnumbered = |cell: &&[u8]| !starts_with_digit(cell) && !is_value(cell);
        // "inf ms" is a broken value, and "All done" a remark.
        let is_words = |cell: &[u8]| {
            let words = cell.split(|&byte| byte == b' ');
            words.filter(|word| TimeUnit::from_key(&column_key(word)).is_none()).count() >= 2
        };
        let is_numbered = self.counter.map(cell).is_some_and(starts_with_digit);
        match (figure, self.counter.map(cell).filter(is_unnumbered)) {
            // With a number of its own and a time that is no statistic, its label is only a remark.
            (Some(figure), _) if is_numbered && !is_sum && self.dropped.is_longest(figure) => {
                self.dropped.suspect(row.line, || row.text());
            }
            _ if is_labelled => {}
            (Some(figure), Some(label)) => {
                let heading = Heading::new(&to_text(label));
                let is_garbled = label.is_empty() || label.iter().any(u8::is_ascii_digit);
                if is_sum || heading.is_aggregate() || heading.is_no_cycle() {
                } else if is_garbled && self.dropped.is_longest(figure) {
                    self.dropped.suspect(row.line, || row.text());
                } else {
                    self.dropped.suspect_unless_summary(Some(figure), row.line, &row.text());
                }
            }
            (None, label) if !row.cells().any(is_value) => {
                if label.is_none() && !row.cells().any(is_words) {
                    return false;
                }
                // Another writer may have put its words in the middle of a row's first number.
                let is_torn = starts_with_digit(cell(0)) && Date::at_start_of(cell(0)).is_none();
                if self.opens_with_a_time && is_torn {
                    self.dropped.suspect(row.line, || row.text());
                } else {
                    let text = row.text();
                    self.dropped.weigh(longest_time_in(&to_text(&text)), row.line, &text);
                }
            }
            (None, Some(_)) if self.cycles == 0 => {}
            (None, Some(_)) => self.dropped.suspect_unless_summary(None, row.line, &row.text()),
            (_, None) => return false,
        }
        self.add_other(row, None);
        true
    }

    /// A program that is killed or interrupted may leave a row that ends inside a number.
    #[inline]
    pub fn cut_short(&self, row: &Row, columns: &[Column]) -> Option<Failure> {
        let last = columns.get(self.width.checked_sub(1)?).filter(|_| row.width() < self.width)?;
        Some(
            row.failure(format_args!(
                "the row ends before `{}`. Complete it or remove it",
                last.name
            )),
        )
    }

    pub fn warning(&self) -> Option<String> {
        self.others.warning("holding no cycle")
    }

    pub fn doubt(&self) -> Option<Doubt> {
        self.dropped.doubt("that may hold a cycle", "")
    }
}

fn starts_with_digit(cell: &[u8]) -> bool {
    cell.first().is_some_and(u8::is_ascii_digit)
}
