//! A program's own log: a segment for each loop, on any clock, with rows that may be a little out of order.

use std::collections::VecDeque;

use strum::VariantArray;

use super::builder::{BATCH, EventBuilder};
use super::ceased::Extent;
use super::cycle::{Cycle, Cycles, Numbering, UNIX_TIMES};
use super::split::{Clues, Split};
use crate::formats::tegrastats::{Beside, RunClock};
use crate::formats::text::DateKind;
use crate::model::plausibility::{Doubt, Flaw};
use crate::model::program::Absence;
use crate::model::stop::{Stop, Whereabouts};
use crate::model::text::{counted, grouped};
use crate::model::{
    Event, Failure, MOST_LOOPS, Moment, Nanos, Point, RunInfo, Sample, SegmentId, SegmentStart,
    StageTimes,
};

/// How many rows late a cycle may come and still be sorted in.
const SORT_WINDOW: usize = 32_768;
/// Times that start this close to zero are kept as they are.
const NEAR_ZERO: std::ops::Range<i64> = 0..Nanos::secs(60).0;
/// Threads that share a log are never this far out of step, but a second run is.
const FAR_BACK: Nanos = Nanos::secs(1);
/// A step of more than this between two rows is a clock being set, as on a board without a battery.
const CLOCK_SET: Nanos = Nanos::secs(30 * 86_400);
/// The loops of a program that is shutting down end this close to each other.
const SHUTTING_DOWN: Nanos = Nanos::secs(1);

pub struct Sorted {
    /// Taken when the first cycles are sent, since their time decides the origin.
    source: Option<RunInfo>,
    /// What the loops' segments have in common.
    start: SegmentStart,
    dates: Option<DateKind>,
    clues: Clues,
    split: Option<Split>,
    board: Option<Beside>,
    /// By their numbers. A loop that has had no cycle is `None`.
    loops: Vec<Option<Loop>>,
    /// How many segments have started.
    started: u32,
    /// How many cycles have been sent.
    sent: u64,
    waiting: Vec<Cycle>,
    origin: Nanos,
    far_back: u64,
    early_starts: u64,
    /// What is taken off the times since the clock was set, and the line at which it first was.
    jump: Nanos,
    first_jump: Option<u64>,
    previous_end: Option<Moment>,
}

#[derive(Default)]
struct Loop {
    start: SegmentStart,
    has_started: bool,
    /// The beginning of the last cycle that was sent, and of the latest that was read.
    released: Option<Moment>,
    latest: Option<Moment>,
    end: Moment,
    extent: Extent,
    samples: Vec<Sample>,
    stages: StageTimes,
}

impl Loop {
    #[inline]
    fn add(&mut self, cycle: &Cycle, origin: Nanos) {
        let sample = shifted(cycle.sample, origin);
        self.released = Some(cycle.begins);
        self.end = sample.ends().map_or(self.end, |ends| ends.max(self.end));
        self.samples.push(sample);
        if !cycle.stages.is_empty() {
            self.stages.begins.push(cycle.begins - origin);
            self.stages.times.extend(&cycle.stages);
        }
    }

    fn send(&mut self, events: &mut VecDeque<Event>) {
        let segment = self.start.id;
        if !self.stages.begins.is_empty() {
            events.push_back(Event::Stages { segment, times: std::mem::take(&mut self.stages) });
        }
        if !self.samples.is_empty() {
            let next = Vec::with_capacity(self.samples.len());
            let samples = std::mem::replace(&mut self.samples, next);
            events.push_back(Event::Samples { segment, samples });
        }
    }
}

impl Sorted {
    pub fn new(
        source: RunInfo,
        start: SegmentStart,
        dates: Option<DateKind>,
        clues: Clues,
        board: Option<Beside>,
    ) -> Self {
        Self {
            source: Some(source),
            start,
            dates,
            clues,
            split: None,
            board,
            loops: Vec::new(),
            started: 0,
            sent: 0,
            waiting: Vec::new(),
            origin: Nanos::ZERO,
            far_back: 0,
            early_starts: 0,
            jump: Nanos::ZERO,
            first_jump: None,
            previous_end: None,
        }
    }

    fn release(&mut self, count: usize, events: &mut VecDeque<Event>) {
        self.waiting.sort_by_key(|cycle| cycle.begins);
        if self.source.is_some() && !self.start.untimed {
            self.split = Split::of(&self.waiting, self.clues);
        }
        self.open(events);
        if let Some(split) = &mut self.split {
            split.mark_gaps(&mut self.waiting, count);
        }
        for (index, cycle) in (1..).zip(&self.waiting[..count]) {
            let begins = cycle.begins - self.origin;
            while let Some(reading) = self.board.as_mut().and_then(|it| it.next_until(begins)) {
                self.loops.iter_mut().flatten().for_each(|own| own.send(events));
                events.push_back(reading);
            }
            let Some(own) = &mut self.loops[cycle.segment as usize] else { continue };
            if !std::mem::replace(&mut own.has_started, true) {
                (own.start.id, own.start.at) = (SegmentId(self.started), begins);
                // Neither a part of a loop nor a pool of several has a schedule of its own.
                own.start.tells_absences |= !own.start.untimed
                    && (self.split.is_some() || cycle.segment as usize == MOST_LOOPS);
                self.started += 1;
                events.push_back(Event::SegmentStart(Box::new(own.start.clone())));
            }
            let Numbering { missing, restarts, .. } = cycle.numbering;
            // An absence of no frames tells `lost_frames` that a new schedule may begin.
            if missing > 0 || restarts && !own.start.untimed {
                own.send(events);
                let absence = Absence { count: missing, since: own.end.min(begins), idle: true };
                events.push_back(Event::Absent { segment: own.start.id, absence });
            }
            // Without times, only the lines show how the loops' cycles lie among each other.
            self.sent += 1;
            own.extent.add(if own.start.untimed { cycle.line } else { self.sent }, missing > 0);
            own.add(cycle, self.origin);
            if index % BATCH == 0 || index == count {
                self.loops.iter_mut().flatten().for_each(|own| own.send(events));
            }
        }
        self.waiting.drain(..count);
    }

    /// Moves a cycle that follows a setting of the clock to the end of the one before.
    fn undo_jump(&mut self, cycle: &mut Cycle) {
        let gap = self.previous_end.map_or(Nanos::ZERO, |end| cycle.begins - self.jump - end);
        if gap.0.unsigned_abs() > CLOCK_SET.0.unsigned_abs() {
            self.jump += gap;
            self.first_jump.get_or_insert(cycle.line);
        }
        if self.jump != Nanos::ZERO {
            (cycle.sample, cycle.begins) =
                (shifted(cycle.sample, self.jump), cycle.begins - self.jump);
        }
        self.previous_end = cycle.sample.ends();
    }

    /// What tells that this loop ceased while another went on. The parts of a paced loop may
    /// come and go, since its gaps show what is lost.
    fn ceasing(&self, own: &Loop) -> Option<Event> {
        let others = self.loops.iter().flatten().filter(|it| own.extent.is_outlived_by(&it.extent));
        let goes_on = others
            .filter_map(|it| it.released)
            .max()
            .filter(|_| !self.split.as_ref().is_some_and(Split::is_paced))?;
        let segment = own.start.id;
        if own.start.untimed {
            let text = "this loop's rows end early in the log, while another loop goes on";
            return Some(Event::Doubt {
                segment,
                doubt: Doubt::new(Flaw::EndsEarly, 0, text.into()),
            });
        }
        let (since, so_far) = (own.end, goes_on - self.origin - own.end);
        // `lost_frames` knows the loop's period, and counts the cycles.
        let place = Whereabouts::Unknown;
        let stop = Stop { since, so_far, lost_cycles: 1, tid: 0, thread: None, place };
        (so_far > SHUTTING_DOWN).then_some(Event::Stopped { segment, stop })
    }

    /// Without times, only the other loops' rows show that this one fell silent for a while. Loops
    /// that share a counter lose nothing by that.
    fn outage(&self, own: &Loop) -> Option<Doubt> {
        let mut others = self.loops.iter().flatten();
        let outage = others.find_map(|other| own.extent.outage_beside(&other.extent));
        let (from, to) = outage.filter(|_| own.start.untimed && !self.clues.shares_a_counter)?;
        let text = format!(
            "this loop has no row between lines {from} and {to}, while another loop goes on"
        );
        Some(Doubt::new(Flaw::Gap, 0, text))
    }

    fn open(&mut self, events: &mut VecDeque<Event>) {
        let Some(mut source) = self.source.take() else { return };
        let first = self.waiting.first().map_or(Moment::START, |cycle| cycle.begins);
        if !NEAR_ZERO.contains(&first.0) {
            self.origin = first.since_start();
        }
        let is_unix = self.dates != Some(DateKind::Local) && UNIX_TIMES.contains(&first.0);
        source.started_unix_ns = is_unix.then_some(first.0);
        events.push_back(Event::Run(source));
        let clock = match self.dates {
            Some(DateKind::Local) => Some(RunClock::Local),
            Some(DateKind::TimeOfDay) => Some(RunClock::Midnight),
            _ => is_unix.then_some(RunClock::Unix),
        };
        if let Some((board, clock)) = self.board.as_mut().zip(clock) {
            let last = self.waiting.last().map_or(first, |cycle| cycle.begins);
            board.align(clock, first.since_start()..last.since_start(), self.origin);
        }
    }
}

impl EventBuilder for Sorted {
    fn push(
        &mut self,
        mut cycle: Cycle,
        source: &dyn Cycles,
        events: &mut VecDeque<Event>,
    ) -> Result<(), Failure> {
        self.undo_jump(&mut cycle);
        let Cycle { ref sample, begins, line, .. } = cycle;
        if self.loops.len() <= cycle.segment as usize {
            self.loops.resize_with(cycle.segment as usize + 1, || None);
        }
        let own = self.loops[cycle.segment as usize].get_or_insert_with(|| {
            let (name, measure) = source.describe(cycle.segment);
            let measure = if measure.is_work() { self.start.measure } else { measure };
            Loop { start: SegmentStart { name, measure, ..self.start.clone() }, ..Loop::default() }
        });
        if own.released.is_some_and(|released| begins < released) {
            return Err(Failure::input(format!(
                "line {line}: time goes back, by more than {} rows. \
                 Sort the rows by time, or give each run a file of its own",
                grouped(SORT_WINDOW as u64)
            )));
        }
        let behind = own.latest.zip(self.previous_end).map(|(latest, ends)| latest - ends);
        self.far_back += u64::from(behind > Some(FAR_BACK));
        own.latest = own.latest.max(Some(begins));
        let launch = sample.at(Point::Submit).zip(sample.at(Point::Start));
        self.early_starts += u64::from(launch.is_some_and(|(submit, start)| start < submit));
        if let Some((line, missing)) = cycle.numbering.revised
            && let Some(earlier) =
                self.waiting.iter_mut().rev().take(BATCH).find(|it| it.line == line)
        {
            earlier.numbering.missing = missing;
        }
        self.waiting.push(cycle);
        if self.waiting.len() == 2 * SORT_WINDOW {
            self.release(SORT_WINDOW, events);
        }
        Ok(())
    }

    fn finish(&mut self, doubts: &[Doubt], events: &mut VecDeque<Event>) {
        self.release(self.waiting.len(), events);
        // Times that overlap say nothing of the run's length when they are laid end to end.
        let loops = self
            .loops
            .iter()
            .flatten()
            .filter(|own| !own.start.untimed || own.start.measure.is_work());
        let length = loops.map(|own| own.end - own.start.at).max().unwrap_or_default();
        events.extend(self.board.take().into_iter().flat_map(|board| board.finish(length)));
        for own in self.loops.iter().flatten() {
            let segment = own.start.id;
            let doubts = doubts.iter().cloned().chain(self.outage(own));
            events.extend(doubts.map(|doubt| Event::Doubt { segment, doubt }));
            events.extend(self.ceasing(own));
            events.push_back(Event::SegmentEnd { segment, at: own.end });
        }
        if let Some(line) = self.first_jump {
            let text = format!(
                "The clock jumps by over a month at line {line}, as when it is set. The jump is \
                 left out, so later dates are not right. A monotonic clock avoids this."
            );
            events.push_back(Event::Warning { text });
        }
        if self.far_back > 0 {
            let text = format!(
                "Time went back by more than a second in {}, so the rows were sorted. \
                 If the file holds several runs, give each a file of its own.",
                counted(self.far_back, "row", "rows")
            );
            events.push_back(Event::Warning { text });
        }
        if self.early_starts > 0 {
            let text = format!(
                "In {}, `start` is before `submit`, which counts as a launch of no time. \
                 The GPU's clock is not aligned with the host's.",
                counted(self.early_starts, "row", "rows")
            );
            events.push_back(Event::Warning { text });
        }
    }
}

#[inline]
fn shifted(mut sample: Sample, origin: Nanos) -> Sample {
    for &point in Point::VARIANTS {
        if let Some(moment) = sample.at(point) {
            sample.set(point, moment - origin);
        }
    }
    sample
}
