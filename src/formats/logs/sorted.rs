//! A program's own log: one segment, on any clock, with rows that may be a little out of order.

use std::collections::VecDeque;

use strum::VariantArray;

use super::cycle::Cycle;
use super::reader::{BATCH, EventBuilder};
use crate::model::plausibility::Doubt;
use crate::model::text::{counted, grouped};
use crate::model::{
    Event, Failure, Moment, Nanos, Point, RunInfo, Sample, SegmentId, SegmentStart, StageTimes,
};

/// How many rows late a cycle may come and still be sorted in.
const SORT_WINDOW: usize = 32_768;
/// Times that start this close to zero are kept as they are.
const NEAR_ZERO: std::ops::Range<i64> = 0..Nanos::secs(60).0;
/// From 2001 to 2096 in nanoseconds. No machine's uptime is that large.
pub const UNIX_TIMES: std::ops::Range<i64> = 10_i64.pow(18)..4 * 10_i64.pow(18);
/// Threads that share a log are never this far out of step, but a second run is.
const FAR_BACK: Nanos = Nanos::secs(1);
/// A step of more than this between two rows is a clock being set, as on a board without a battery.
const CLOCK_SET: Nanos = Nanos::secs(30 * 86_400);
const SEGMENT: SegmentId = SegmentId(0);

pub struct Sorted {
    /// Taken when the first cycles are sent, since their time decides the origin.
    opening: Option<(RunInfo, SegmentStart)>,
    may_be_unix: bool,
    waiting: Vec<Cycle>,
    /// The beginning of the last cycle that was sent.
    released: Option<Moment>,
    origin: Nanos,
    end: Moment,
    latest: Option<Moment>,
    far_back: u64,
    early_starts: u64,
    /// What is taken off the times since the clock was set, and the line at which it first was.
    jump: Nanos,
    first_jump: Option<u64>,
    previous_end: Option<Moment>,
}

impl Sorted {
    pub fn new(source: RunInfo, start: SegmentStart, may_be_unix: bool) -> Self {
        Self {
            opening: Some((source, start)),
            may_be_unix,
            waiting: Vec::new(),
            released: None,
            origin: Nanos::ZERO,
            end: Moment::START,
            latest: None,
            far_back: 0,
            early_starts: 0,
            jump: Nanos::ZERO,
            first_jump: None,
            previous_end: None,
        }
    }

    fn release(&mut self, count: usize, events: &mut VecDeque<Event>) {
        self.waiting.sort_by_key(|cycle| cycle.begins);
        self.open(events);
        for batch in self.waiting[..count].chunks(BATCH) {
            if !batch[0].stages.is_empty() {
                let begins = batch.iter().map(|cycle| cycle.begins - self.origin).collect();
                let times = batch.iter().flat_map(|cycle| &cycle.stages).copied().collect();
                let times = StageTimes { begins, times };
                events.push_back(Event::Stages { segment: SEGMENT, times });
            }
            let samples: Vec<_> = batch.iter().map(|it| shifted(it.sample, self.origin)).collect();
            self.end = samples.iter().filter_map(Sample::ends).fold(self.end, Moment::max);
            events.push_back(Event::Samples { segment: SEGMENT, samples });
        }
        self.released = self.waiting.drain(..count).next_back().map(|cycle| cycle.begins);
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

    fn open(&mut self, events: &mut VecDeque<Event>) {
        let Some((mut source, start)) = self.opening.take() else { return };
        let first = self.waiting.first().map_or(Moment::START, |cycle| cycle.begins);
        if !NEAR_ZERO.contains(&first.0) {
            self.origin = first.since_start();
        }
        let is_unix = self.may_be_unix && UNIX_TIMES.contains(&first.0);
        source.started_unix_ns = is_unix.then_some(first.0);
        let start = SegmentStart { at: first - self.origin, ..start };
        events.extend([Event::Run(source), Event::SegmentStart(Box::new(start))]);
    }
}

impl EventBuilder for Sorted {
    fn push(&mut self, mut cycle: Cycle, events: &mut VecDeque<Event>) -> Result<(), Failure> {
        self.undo_jump(&mut cycle);
        let Cycle { sample, begins, line, .. } = cycle;
        if self.released.is_some_and(|released| begins < released) {
            return Err(Failure::input(format!(
                "line {line}: time goes back, by more than {} rows. \
                 Sort the rows by time, or give each run a file of its own",
                grouped(SORT_WINDOW as u64)
            )));
        }
        let behind = self.latest.zip(sample.ends()).map(|(latest, ends)| latest - ends);
        self.far_back += u64::from(behind > Some(FAR_BACK));
        self.latest = self.latest.max(Some(begins));
        let launch = sample.at(Point::Submit).zip(sample.at(Point::Start));
        self.early_starts += u64::from(launch.is_some_and(|(submit, start)| start < submit));
        self.waiting.push(cycle);
        if self.waiting.len() == 2 * SORT_WINDOW {
            self.release(SORT_WINDOW, events);
        }
        Ok(())
    }

    fn finish(&mut self, doubts: &[Doubt], events: &mut VecDeque<Event>) {
        self.release(self.waiting.len(), events);
        events.extend(doubts.iter().cloned().map(|doubt| Event::Doubt { segment: SEGMENT, doubt }));
        events.push_back(Event::SegmentEnd { segment: SEGMENT, at: self.end });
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

fn shifted(mut sample: Sample, origin: Nanos) -> Sample {
    for &point in Point::VARIANTS {
        if let Some(moment) = sample.at(point) {
            sample.set(point, moment - origin);
        }
    }
    sample
}
