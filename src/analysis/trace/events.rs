//! Turns an examined trace into events, in order of time across its segments.

use std::collections::VecDeque;
use std::iter::Peekable;
use std::vec;

use rustc_hash::FxHashMap;

use super::examine::{Examined, examine};
use super::launch::Launch;
use crate::model::plausibility::Doubt;
use crate::model::trace::{Trace, TraceFacts, TraceFilter};
use crate::model::{
    Device, Event, Failure, Moment, Nanos, Point, RunInfo, Sample, SegmentId, SegmentStart,
    SourceKind, Subject, TraceMark,
};
use crate::report;

/// A batch of samples ends at either limit.
const BATCH_SAMPLES: usize = 1_024;
const BATCH_TIME: Nanos = Nanos::millis(20);
/// More segments than this take turns, since the analyzer keeps only so many open.
const MOST_OPEN: usize = 32;

pub fn events(
    mut trace: Trace,
    filter: &TraceFilter,
) -> Result<impl Iterator<Item = Event> + Send + use<>, Failure> {
    let examined = examine(&mut trace, filter)?;
    let started = trace.zero_unix_ns.and_then(|zero| zero.checked_add(trace.origin.0));
    let run = RunInfo::new(SourceKind::Imported, Some(trace.format.to_string()), started);
    let mut ready = VecDeque::from([Event::Run(run)]);
    ready.extend(trace.warnings.drain(..).map(|text| Event::Warning { text }));
    let segments = (0..).map(SegmentId).zip(examined);
    let waiting = segments.map(|(id, examined)| Segment::new(&trace, id, examined));
    Ok(Events { ready, waiting: waiting.collect(), open: Vec::new() })
}

struct Events {
    ready: VecDeque<Event>,
    waiting: VecDeque<Segment>,
    open: Vec<Segment>,
}

struct Segment {
    start: SegmentStart,
    origin: Nanos,
    launches: Peekable<vec::IntoIter<Launch>>,
    threads: FxHashMap<i64, u16>,
    ends: Moment,
    facts: TraceFacts,
    doubts: Vec<Doubt>,
}

impl Iterator for Events {
    type Item = Event;

    fn next(&mut self) -> Option<Event> {
        if self.ready.is_empty() {
            self.advance();
        }
        self.ready.pop_front()
    }
}

impl Events {
    fn advance(&mut self) {
        if self.open.is_empty() {
            self.open.extend(self.waiting.drain(..self.waiting.len().min(MOST_OPEN)));
            for Segment { start, facts, doubts, .. } in &mut self.open {
                let facts = Box::new(std::mem::take(facts));
                self.ready.push_back(Event::SegmentStart(Box::new(start.clone())));
                self.ready.push_back(Event::Trace { segment: start.id, facts });
                let segment = start.id;
                self.ready.extend(doubts.drain(..).map(|doubt| Event::Doubt { segment, doubt }));
            }
            return;
        }
        let pending =
            self.open.iter_mut().filter_map(|segment| Some((segment.next_submit()?, segment)));
        if let Some((from, segment)) = pending.min_by_key(|(submit, _)| *submit) {
            return self.ready.push_back(segment.batch(from + BATCH_TIME));
        }
        for Segment { start, ends, .. } in self.open.drain(..) {
            self.ready.push_back(Event::SegmentEnd { segment: start.id, at: ends });
        }
    }
}

impl Segment {
    fn new(trace: &Trace, id: SegmentId, examined: Examined) -> Self {
        let Examined { group, facts, doubts } = examined;
        let gpu = trace.gpu(group.pid, group.device).cloned().unwrap_or_default();
        let device = Device {
            index: group.device,
            name: gpu.name,
            compute_capability: gpu.compute_capability,
            integrated: gpu.integrated,
            ..Device::default()
        };
        let at = group.launches.first().map(|launch| trace.on_timeline(launch.submit()));
        let at = at.unwrap_or_default();
        Self {
            start: SegmentStart {
                id,
                at,
                subject: Subject::Trace,
                device: Some(device),
                notes: report::trace::caveats(&facts).collect(),
                ..SegmentStart::default()
            },
            origin: trace.origin.since_start(),
            launches: group.launches.into_iter().peekable(),
            threads: FxHashMap::default(),
            ends: at,
            facts,
            doubts,
        }
    }

    fn next_submit(&mut self) -> Option<Moment> {
        self.launches.peek().map(Launch::submit)
    }

    fn batch(&mut self, until: Moment) -> Event {
        let mut samples = Vec::new();
        while samples.len() < BATCH_SAMPLES
            && let Some(launch) = self.launches.next_if(|launch| launch.submit() <= until)
        {
            samples.push(self.sample(&launch));
        }
        Event::Samples { segment: self.start.id, samples }
    }

    fn sample(&mut self, launch: &Launch) -> Sample {
        let mut sample = Sample::EMPTY;
        let instants = [
            (Point::Submit, launch.call.span.start),
            (Point::Return, launch.call.span.end),
            (Point::Start, launch.run.start),
            (Point::End, launch.run.end),
        ];
        for (point, timestamp) in instants {
            sample.set(point, timestamp - self.origin);
            self.ends = self.ends.max(timestamp - self.origin);
        }
        let next_thread = u16::try_from(self.threads.len()).unwrap_or(u16::MAX);
        sample.thread = *self.threads.entry(launch.call.tid).or_insert(next_thread);
        // A routine wait is the program's own doing, like its backlog, so neither is a stall.
        let backlog = launch.backlog + launch.routine;
        sample.trace =
            Some(TraceMark { backlog, first_use: launch.first_use, overrun: launch.overrun });
        sample
    }
}
