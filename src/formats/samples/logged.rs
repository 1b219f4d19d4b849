//! A program's own log: one segment, on any clock, with rows that may be a little out of order.

use std::collections::VecDeque;

use strum::VariantArray;

use super::{BATCH, EventBuilder, Launch};
use crate::model::text::{counted, grouped};
use crate::model::{
    Event, Failure, Moment, Nanos, Point, RunInfo, Sample, SegmentId, SegmentStart,
};

/// How many rows a launch may come too late.
const SORT_WINDOW: usize = 32_768;
/// Times that start this close to zero are kept as they are.
const NEAR_ZERO: std::ops::Range<i64> = 0..Nanos::secs(60).0;
/// From 2001 to 2096; no machine has been up that long.
const UNIX_TIMES: std::ops::Range<i64> = 10_i64.pow(18)..4 * 10_i64.pow(18);
/// How far two clocks may disagree, or a timer fire early.
const SLACK: Nanos = Nanos::micros(50);
/// Threads that share a log are not this far out of step.
const STRAGGLING: Nanos = Nanos::secs(1);
const SEGMENT: SegmentId = SegmentId(0);

pub struct Logged {
    /// Until it is sent.
    source: Option<RunInfo>,
    waiting: Vec<(Moment, Sample)>,
    /// The beginning of the last launch that was sent on.
    released: Option<Moment>,
    origin: Nanos,
    end: Moment,
    latest: Option<Moment>,
    stragglers: u64,
    early_starts: u64,
}

impl Logged {
    pub fn new(source: RunInfo) -> Self {
        Self {
            source: Some(source),
            waiting: Vec::new(),
            released: None,
            origin: Nanos::ZERO,
            end: Moment::START,
            latest: None,
            stragglers: 0,
            early_starts: 0,
        }
    }

    fn release(&mut self, count: usize, events: &mut VecDeque<Event>) {
        self.waiting.sort_by_key(|&(begins, _)| begins);
        if let Some(source) = self.source.take() {
            self.introduce(source, events);
        }
        for batch in self.waiting[..count].chunks(BATCH) {
            let samples: Vec<_> = batch.iter().map(|(_, at)| shifted(at, self.origin)).collect();
            self.end = samples.iter().filter_map(Sample::ends).fold(self.end, Moment::max);
            events.push_back(Event::Samples { segment: SEGMENT, samples });
        }
        self.released = self.waiting.drain(..count).next_back().map(|(begins, _)| begins);
    }

    fn introduce(&mut self, mut source: RunInfo, events: &mut VecDeque<Event>) {
        let first = self.waiting.first().map_or(Moment::START, |&(begins, _)| begins);
        if !NEAR_ZERO.contains(&first.0) {
            self.origin = first.since_start();
        }
        source.started_unix_ns = UNIX_TIMES.contains(&first.0).then_some(first.0);
        let start = SegmentStart { at: first - self.origin, ..SegmentStart::default() };
        events.extend([Event::Run(source), Event::SegmentStart(Box::new(start))]);
    }
}

impl EventBuilder for Logged {
    fn push(&mut self, launch: Launch, events: &mut VecDeque<Event>) -> Result<(), Failure> {
        let Launch { sample, begins, line, .. } = launch;
        if let Some((earlier, later, by)) = impossible_order(&sample) {
            return Err(Failure::input(format!(
                "line {line}: `{later}` is {by} before `{earlier}`. Each column must hold an \
                 instant on the same clock, not a duration, in the unit that its name gives"
            )));
        }
        if self.released.is_some_and(|released| begins < released) {
            return Err(Failure::input(format!(
                "line {line}: time goes back, by more than {} rows. \
                 Sort the rows by time, or give each run a file of its own",
                grouped(SORT_WINDOW as u64)
            )));
        }
        let behind = self.latest.zip(sample.ends()).map(|(latest, ends)| latest - ends);
        self.stragglers += u64::from(behind > Some(STRAGGLING));
        self.latest = self.latest.max(Some(begins));
        let launch = sample.at(Point::Submit).zip(sample.at(Point::Start));
        self.early_starts += u64::from(launch.is_some_and(|(submit, start)| start < submit));
        self.waiting.push((begins, sample));
        if self.waiting.len() == 2 * SORT_WINDOW {
            self.release(SORT_WINDOW, events);
        }
        Ok(())
    }

    fn finish(&mut self, events: &mut VecDeque<Event>) {
        self.release(self.waiting.len(), events);
        events.push_back(Event::SegmentEnd { segment: SEGMENT, at: self.end });
        if self.stragglers > 0 {
            let text = format!(
                "Time went back by more than a second in {}, so the rows were sorted. \
                 If the file holds several runs, give each a file of its own.",
                counted(self.stragglers, "row", "rows")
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

/// Two instants in an order that no launch has, and by how much.
fn impossible_order(sample: &Sample) -> Option<(Point, Point, Nanos)> {
    use Point::{Done, Due, End, Return, Start, Submit};
    const RULES: [(Point, Point, Nanos); 13] = [
        (Submit, Return, Nanos::ZERO),
        (Return, Done, Nanos::ZERO),
        (Submit, Done, Nanos::ZERO),
        (Due, Done, Nanos::ZERO),
        (Start, End, Nanos::ZERO),
        (Due, Submit, SLACK),
        (Due, Return, SLACK),
        (Due, Start, SLACK),
        (Due, End, SLACK),
        (Submit, Start, SLACK),
        (Submit, End, SLACK),
        (Start, Done, SLACK),
        (End, Done, SLACK),
    ];
    RULES.iter().find_map(|&(earlier, later, slack)| {
        let by = sample.at(earlier)? - sample.at(later)?;
        (by > slack).then_some((earlier, later, by))
    })
}

fn shifted(sample: &Sample, origin: Nanos) -> Sample {
    let mut shifted = *sample;
    for &point in Point::VARIANTS {
        if let Some(moment) = sample.at(point) {
            shifted.set(point, moment - origin);
        }
    }
    shifted
}
