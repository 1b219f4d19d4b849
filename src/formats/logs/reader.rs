//! Turns a log's cycles into events, once their times have been checked.

use std::collections::VecDeque;

use super::builder::EventBuilder;
use super::cycle::{Cycle, Cycles, Log, no_rows};
use super::exported::Exported;
use super::sorted::Sorted;
use super::split::Clues;
use crate::formats::tegrastats::Beside;
use crate::model::plausibility::{Doubt, Flaw, TimeCheck};
use crate::model::{Event, Failure, Moment, Nanos, Subject};

pub struct Reader {
    cycles: Box<dyn Cycles>,
    check: TimeCheck,
    doubts: Vec<Doubt>,
    builder: Box<dyn EventBuilder>,
    events: VecDeque<Event>,
    /// That of the latest cycle.
    segment: u32,
    may_lose_frames: bool,
    any_cycles: bool,
    ended: bool,
}

impl Reader {
    pub(super) fn new(log: Log, period: Option<Nanos>, board: &mut Option<Beside>) -> Self {
        let Log {
            cycles,
            source,
            start,
            exported,
            may_lose_frames,
            shares_a_counter,
            dates,
            doubts,
        } = log;
        let builder: Box<dyn EventBuilder> = match exported {
            true => Box::new(Exported::new(source)),
            false => {
                let clues = Clues { shares_a_counter, period };
                Box::new(Sorted::new(source, start, dates, clues, board.take()))
            }
        };
        let (check, events) = Default::default();
        Self {
            cycles,
            check,
            doubts,
            builder,
            events,
            segment: 0,
            may_lose_frames,
            any_cycles: false,
            ended: false,
        }
    }

    pub fn may_lose_frames(&self) -> bool {
        self.may_lose_frames
    }

    fn advance(&mut self) -> Result<(), Failure> {
        match self.cycles.next_cycle(&mut self.check) {
            Ok(Some(cycle)) => self.add(cycle),
            Ok(None) => self.finish(),
            Err(failure) => Err(failure),
        }
    }

    #[inline]
    fn add(&mut self, cycle: Cycle) -> Result<(), Failure> {
        if std::mem::replace(&mut self.segment, cycle.segment) != cycle.segment
            && cycle.begins == Moment::START
        {
            self.check.start_anew();
        }
        if !self.check.accept(&cycle.sample, || format!("line {}", cycle.line)) {
            return Ok(());
        }
        self.any_cycles = true;
        self.builder.push(cycle, &*self.cycles, &mut self.events)
    }

    fn finish(&mut self) -> Result<(), Failure> {
        self.ended = true;
        if let Some((flaw, example)) = self.check.unusable() {
            return Err(Failure::input(format!("{example}. {}", advice(flaw))));
        }
        if !self.any_cycles {
            return Err(no_rows());
        }
        self.doubts.extend(self.check.doubts(Subject::Log));
        self.doubts.extend(self.cycles.doubts());
        self.builder.finish(&self.doubts, &mut self.events);
        self.events.extend(self.cycles.warnings().into_iter().map(|text| Event::Warning { text }));
        Ok(())
    }
}

fn advice(flaw: Flaw) -> &'static str {
    match flaw {
        Flaw::Rounded => {
            "The times are rounded too coarsely to use: C++ streams print six digits, and \
             spreadsheets save what they show. Log whole nanoseconds, or each cycle's duration"
        }
        Flaw::WrongUnit => {
            "No real work is that fast, so the unit is wrong. Correct the heading, or give the \
             right one with --unit s, ms or us"
        }
        Flaw::OnlyOverruns | Flaw::EndsEarly | Flaw::Gap => "Log every cycle",
        Flaw::Unreadable | Flaw::ZeroStamp => "Most rows lack a time. Check how they are logged",
        Flaw::ImpossibleOrder | Flaw::ImpossibleDuration | Flaw::GpuClock => {
            "Each column must hold an instant on the same clock, not a duration, in the unit \
             that its name gives. For a column of durations, use --total COLUMN"
        }
    }
}

impl Iterator for Reader {
    type Item = Result<Event, Failure>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.events.is_empty() && !self.ended {
            if let Err(failure) = self.advance() {
                self.ended = true;
                return Some(Err(failure));
            }
        }
        self.events.pop_front().map(Ok)
    }
}
