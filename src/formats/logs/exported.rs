//! A file that `export` wrote: its times, segments and order are taken as they stand.

use std::collections::VecDeque;

use rustc_hash::{FxHashMap, FxHashSet};

use super::builder::{BATCH, EventBuilder};
use super::cycle::{Cycle, Cycles};
use crate::model::plausibility::Doubt;
use crate::model::{Event, Failure, Moment, RunInfo, Sample, SegmentId, SegmentStart, Subject};

/// The file does not say where a segment ends. Beyond this many, the least recently used is ended.
const MAX_OPEN_SEGMENTS: usize = 16;
const MAX_SEGMENTS: usize = 4096;
/// The limit for all open segments together, since analysis keeps some state for each thread.
const MAX_THREADS: usize = 4096;

struct Segment {
    label: u32,
    id: SegmentId,
    end: Moment,
    /// Where each thread's latest launch begins.
    threads: FxHashMap<u16, Moment>,
}

pub struct Exported {
    /// Taken when the first segment starts.
    source: Option<RunInfo>,
    /// The segment that `batch` belongs to comes last.
    open: Vec<Segment>,
    seen: FxHashSet<u32>,
    batch: Vec<Sample>,
}

impl Exported {
    pub fn new(source: RunInfo) -> Self {
        Self {
            source: Some(source),
            open: Vec::new(),
            seen: FxHashSet::default(),
            batch: Vec::new(),
        }
    }

    fn flush(&mut self, events: &mut VecDeque<Event>) {
        if let Some(segment) = self.open.last().filter(|_| !self.batch.is_empty()) {
            let samples = std::mem::take(&mut self.batch);
            events.push_back(Event::Samples { segment: segment.id, samples });
        }
    }

    fn switch_to(&mut self, cycle: &Cycle, events: &mut VecDeque<Event>) -> Result<(), Failure> {
        self.flush(events);
        if let Some(index) = self.open.iter().position(|open| open.label == cycle.segment) {
            self.open[index..].rotate_left(1);
            return Ok(());
        }
        let id = SegmentId(self.seen.len() as u32);
        if self.seen.len() == MAX_SEGMENTS || !self.seen.insert(cycle.segment) {
            return Err(Failure::input(format!(
                "line {}: too many segments. The limit is {MAX_SEGMENTS}, with \
                 {MAX_OPEN_SEGMENTS} side by side. Export one at a time, with --segment",
                cycle.line
            )));
        }
        events.extend(self.source.take().map(Event::Run));
        if self.open.len() == MAX_OPEN_SEGMENTS {
            events.push_back(self.open.remove(0).end());
        }
        let subject = if cycle.sample.trace.is_some() { Subject::Trace } else { Subject::Log };
        let start = SegmentStart { id, at: cycle.begins, subject, ..SegmentStart::default() };
        events.push_back(Event::SegmentStart(Box::new(start)));
        let threads = FxHashMap::default();
        self.open.push(Segment { label: cycle.segment, id, end: cycle.begins, threads });
        Ok(())
    }
}

impl Segment {
    fn note(&mut self, cycle: &Cycle) -> Result<(), Failure> {
        let ends = cycle.sample.ends().unwrap_or(cycle.begins);
        self.end = self.end.max(ends);
        match self.threads.insert(cycle.sample.thread, cycle.begins) {
            Some(previous) if ends < previous => Err(Failure::input(format!(
                "line {}: time goes back by {}. Sort the rows by time",
                cycle.line,
                previous - cycle.begins
            ))),
            _ => Ok(()),
        }
    }

    fn end(self) -> Event {
        Event::SegmentEnd { segment: self.id, at: self.end }
    }
}

impl EventBuilder for Exported {
    fn push(
        &mut self,
        cycle: Cycle,
        _: &dyn Cycles,
        events: &mut VecDeque<Event>,
    ) -> Result<(), Failure> {
        if self.open.last().is_none_or(|open| open.label != cycle.segment) {
            self.switch_to(&cycle, events)?;
        }
        self.open.last_mut().map_or(Ok(()), |segment| segment.note(&cycle))?;
        if self.open.iter().map(|open| open.threads.len()).sum::<usize>() > MAX_THREADS {
            return Err(Failure::input(format!(
                "line {}: more than the limit of {MAX_THREADS} threads. \
                 If the `thread` column is your own, rename it",
                cycle.line
            )));
        }
        self.batch.push(cycle.sample);
        if self.batch.len() == BATCH {
            self.flush(events);
        }
        Ok(())
    }

    fn finish(&mut self, doubts: &[Doubt], events: &mut VecDeque<Event>) {
        self.flush(events);
        self.open.sort_by_key(|segment| segment.id);
        for open in &self.open {
            let segment = open.id;
            events.extend(doubts.iter().cloned().map(|doubt| Event::Doubt { segment, doubt }));
        }
        events.extend(self.open.drain(..).map(Segment::end));
    }
}
