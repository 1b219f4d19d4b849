//! Accounts for the printed times that no cycle got: they may be slow cycles in other words.

use super::fields::{Field, Fields};
use super::lines::Line;
use super::overruns::complains;
use crate::formats::logs::cycle::Skipped;
use crate::formats::logs::dropped::Dropped;
use crate::model::plausibility::Doubt;

#[derive(Default)]
pub struct Suspects {
    others: Skipped,
    /// Lines with a longer time than the latest line that was read.
    slow: Dropped,
    /// The number of the latest frame that was read, and the step that led to it.
    frame: Option<(u64, u64)>,
    /// A slow line that is labelled as a statistic, with the next frame's number. It is that frame
    /// if no other line is.
    claim: Option<(u64, Line)>,
    /// Lines of the usual shape that could not be read.
    damaged: Skipped,
}

impl Suspects {
    pub fn read<'a>(&mut self, fields: impl Iterator<Item = &'a Field<'a>>, frame: Option<&str>) {
        self.slow.add_cycle(fields.filter_map(Field::time).max().unwrap_or_default());
        if let Some(number) = frame.and_then(|it| it.parse::<u64>().ok()) {
            let step = self.frame.map_or(1, |(before, _)| number.saturating_sub(before).max(1));
            self.frame = Some((number, step));
            if let Some((_, line)) = self.claim.take().filter(|(claimed, _)| *claimed < number) {
                self.slow.suspect(line.number, || line.text.into());
            }
        }
    }

    /// `fields` are all of a line that was left out.
    pub fn left_out(&mut self, fields: &Fields, line: &Line) {
        if fields.numbers.iter().any(|field| field.unit.is_some()) {
            self.others.add(line.number, || line.text.clone().into());
        }
        let number = fields.frame.and_then(|it| it.parse::<u64>().ok());
        let is_next = number.zip(self.frame).is_some_and(|(number, (latest, step))| {
            (1..=step).contains(&number.saturating_sub(latest))
        });
        let is_slow = |field: &Field| field.time() > self.slow.latest() && !field.may_be_a_cycle();
        if is_next && fields.numbers.iter().any(is_slow) {
            self.claim = number.map(|number| (number, line.clone()));
        }
        self.weigh(fields.numbers.iter(), is_next, line);
    }

    /// `fields` got no column, though others of the line did.
    pub fn passed_over<'a>(&mut self, fields: impl Iterator<Item = &'a Field<'a>>, line: &Line) {
        self.weigh(fields, false, line);
    }

    /// `is_next` says that the line has the number of the frame that comes next.
    fn weigh<'a>(
        &mut self,
        fields: impl Iterator<Item = &'a Field<'a>>,
        is_next: bool,
        line: &Line,
    ) {
        let is_slow = |field: &&Field| field.time() > self.slow.latest() && field.may_be_a_cycle();
        let Some(time) = fields.filter(is_slow).filter_map(Field::time).max() else { return };
        if is_next || complains(&line.text) {
            self.slow.suspect(line.number, || line.text.clone().into());
        } else {
            self.slow.weigh(Some(time), line.number, line.text.as_bytes());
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
