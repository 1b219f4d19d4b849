//! A file that `export` wrote: its times, segments and order are taken as they stand.

use std::collections::VecDeque;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{BATCH, EventBuilder, Launch};
use crate::model::{Event, Failure, Moment, RunInfo, Sample, SegmentId, SegmentStart, Subject};

/// The file does not say where a segment ends, so the longest unused one ends beyond this many.
const MAX_OPEN_SEGMENTS: usize = 16;
const MAX_SEGMENTS: usize = 4096;
/// In the open segments together. Analysis keeps a little for each.
const MAX_THREADS: usize = 4096;

struct Segment {
    label: u32,
    id: SegmentId,
    end: Moment,
    /// Where each thread's latest launch begins.
    threads: FxHashMap<u16, Moment>,
}

pub struct Exported {
    /// Until it is sent.
    source: Option<RunInfo>,
    /// The one in use comes last, and `batch` is its.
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

    fn switch_to(&mut self, launch: &Launch, events: &mut VecDeque<Event>) -> Result<(), Failure> {
        self.flush(events);
        if let Some(index) = self.open.iter().position(|open| open.label == launch.segment) {
            self.open[index..].rotate_left(1);
            return Ok(());
        }
        let id = SegmentId(self.seen.len() as u32);
        if self.seen.len() == MAX_SEGMENTS || !self.seen.insert(launch.segment) {
            return Err(Failure::input(format!(
                "line {}: too many segments. The limit is {MAX_SEGMENTS}, with \
                 {MAX_OPEN_SEGMENTS} side by side. Export one at a time, with --segment",
                launch.line
            )));
        }
        events.extend(self.source.take().map(Event::Run));
        if self.open.len() == MAX_OPEN_SEGMENTS {
            events.push_back(self.open.remove(0).end());
        }
        let subject = if launch.sample.trace.is_some() { Subject::Trace } else { Subject::Log };
        let start = SegmentStart { id, at: launch.begins, subject, ..SegmentStart::default() };
        events.push_back(Event::SegmentStart(Box::new(start)));
        let threads = FxHashMap::default();
        self.open.push(Segment { label: launch.segment, id, end: launch.begins, threads });
        Ok(())
    }
}

impl Segment {
    fn note(&mut self, launch: &Launch) -> Result<(), Failure> {
        let ends = launch.sample.ends().unwrap_or(launch.begins);
        self.end = self.end.max(ends);
        match self.threads.insert(launch.sample.thread, launch.begins) {
            Some(previous) if ends < previous => Err(Failure::input(format!(
                "line {}: time goes back by {}. Sort the rows by time",
                launch.line,
                previous - launch.begins
            ))),
            _ => Ok(()),
        }
    }

    fn end(self) -> Event {
        Event::SegmentEnd { segment: self.id, at: self.end }
    }
}

impl EventBuilder for Exported {
    fn push(&mut self, launch: Launch, events: &mut VecDeque<Event>) -> Result<(), Failure> {
        if self.open.last().is_none_or(|open| open.label != launch.segment) {
            self.switch_to(&launch, events)?;
        }
        self.open.last_mut().map_or(Ok(()), |segment| segment.note(&launch))?;
        if self.open.iter().map(|open| open.threads.len()).sum::<usize>() > MAX_THREADS {
            return Err(Failure::input(format!(
                "line {}: more than the limit of {MAX_THREADS} threads. \
                 If the `thread` column is your own, rename it",
                launch.line
            )));
        }
        self.batch.push(launch.sample);
        if self.batch.len() == BATCH {
            self.flush(events);
        }
        Ok(())
    }

    fn finish(&mut self, events: &mut VecDeque<Event>) {
        self.flush(events);
        self.open.sort_by_key(|segment| segment.id);
        events.extend(self.open.drain(..).map(Segment::end));
    }
}
