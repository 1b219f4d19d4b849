//! Accounts for the printed times that no cycle got: they may be slow cycles in other words.

use super::fields::Field;
use super::lines::Line;
use super::overruns::complains;
use crate::formats::logs::cycle::Skipped;
use crate::model::Nanos;
use crate::model::plausibility::Doubt;

#[derive(Default)]
pub struct Suspects {
    /// The longest time in the latest line that was read.
    latest: Option<Nanos>,
    others: Skipped,
    /// Lines with a longer time than that. The pending ones count only if a cycle follows, since a
    /// summary comes last.
    slow: Skipped,
    pending: Skipped,
    /// Lines of the usual shape that could not be read.
    damaged: Skipped,
}

impl Suspects {
    pub fn read<'a>(&mut self, fields: impl Iterator<Item = &'a Field<'a>>) {
        self.latest = fields.filter_map(Field::time).max();
        self.slow.take(&mut self.pending);
    }

    /// `fields` are all of a line that was left out.
    pub fn left_out(&mut self, fields: &[&Field], line: &Line) {
        if fields.iter().any(|field| field.unit.is_some()) {
            self.others.add(line.number, || line.text.clone().into());
        }
        self.passed_over(fields, line);
    }

    /// `fields` got no column, though others of the line may have.
    pub fn passed_over(&mut self, fields: &[&Field], line: &Line) {
        let is_slow = |field: &&Field| field.time() > self.latest && field.may_be_a_cycle();
        if !fields.iter().any(is_slow) {
            return;
        }
        if complains(&line.text) {
            self.slow.add(line.number, || line.text.clone().into());
        } else if self.latest.is_some() {
            self.pending.add(line.number, || line.text.clone().into());
        }
    }

    pub fn damaged(&mut self, line: &Line) {
        self.damaged.add(line.number, || line.text.clone().into());
    }

    pub fn warning(&self) -> Option<String> {
        self.others.warning("giving some other time than a cycle's")
    }

    /// `is_named` says that the user has named the cycle's label, so that other labels are not it.
    pub fn doubts(&self, is_named: bool) -> impl Iterator<Item = Doubt> {
        let advice = ". If no cycle is among them, name the cycle's label with --total";
        let slow = self.slow.doubt("that may be a slow cycle in other words", advice);
        let damaged = self.damaged.doubt("as torn or unreadable", "");
        damaged.into_iter().chain(slow.filter(|_| !is_named))
    }
}
