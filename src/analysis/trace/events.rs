//! Turns an examined trace into events, in order of time across its segments.

use std::iter;

use itertools::{Itertools, chain};
use rustc_hash::FxHashMap;

use super::examine::{Examined, examine};
use super::launch::Launch;
use crate::model::trace::{Trace, TraceFilter};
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
    let warnings = std::mem::take(&mut trace.warnings).into_iter();
    let turns = (0..).map(SegmentId).zip(examined).chunks(MOST_OPEN);
    let turns = turns.into_iter().map(|turn| side_by_side(&trace, turn.collect())).collect_vec();
    Ok(chain!(
        [Event::Run(run)],
        warnings.map(|text| Event::Warning { text }),
        turns.into_iter().flatten()
    ))
}

fn side_by_side(
    trace: &Trace,
    segments: Vec<(SegmentId, Examined)>,
) -> impl Iterator<Item = Event> + use<> {
    let (mut first, mut samples, mut last) = (Vec::new(), Vec::new(), Vec::new());
    for (segment, examined) in segments {
        first.push(Event::SegmentStart(Box::new(start(trace, segment, &examined))));
        let Examined { group, facts, doubts } = examined;
        first.push(Event::Trace { segment, facts: Box::new(facts) });
        first.extend(doubts.into_iter().map(|doubt| Event::Doubt { segment, doubt }));
        last.push(Event::SegmentEnd { segment, at: trace.on_timeline(group.ends()) });
        let batches = batches(group.launches, trace.origin.since_start());
        samples.push(batches.map(move |(from, samples)| ((from, segment), samples)));
    }
    let samples = samples.into_iter().kmerge_by(|one: &(_, _), other: &(_, _)| one.0 < other.0);
    chain!(first, samples.map(|((_, segment), samples)| Event::Samples { segment, samples }), last)
}

fn start(trace: &Trace, id: SegmentId, Examined { group, facts, .. }: &Examined) -> SegmentStart {
    let gpu = trace.gpu(group.pid, group.device).cloned().unwrap_or_default();
    let device = Device {
        index: group.device,
        name: gpu.name,
        compute_capability: gpu.compute_capability,
        integrated: gpu.integrated,
        ..Device::default()
    };
    let at = group.launches.first().map(|launch| trace.on_timeline(launch.submit()));
    let (at, notes) = (at.unwrap_or_default(), report::trace::caveats(facts).collect());
    SegmentStart {
        id,
        at,
        subject: Subject::Trace,
        device: Some(device),
        notes,
        ..Default::default()
    }
}

/// Each with the beginning of its first call.
fn batches(launches: Vec<Launch>, origin: Nanos) -> impl Iterator<Item = (Moment, Vec<Sample>)> {
    let (mut launches, mut threads) = (launches.into_iter().peekable(), FxHashMap::default());
    iter::from_fn(move || {
        let from = launches.peek()?.submit();
        let batch = launches.peeking_take_while(|launch| launch.submit() <= from + BATCH_TIME);
        let batch = batch.take(BATCH_SAMPLES).map(|launch| {
            let next_thread = u16::try_from(threads.len()).unwrap_or(u16::MAX);
            sample(&launch, origin, *threads.entry(launch.call.tid).or_insert(next_thread))
        });
        Some((from, batch.collect()))
    })
}

fn sample(launch: &Launch, origin: Nanos, thread: u16) -> Sample {
    let mut sample = Sample::EMPTY;
    sample.set(Point::Submit, launch.call.span.start - origin);
    sample.set(Point::Return, launch.call.span.end - origin);
    sample.set(Point::Start, launch.run.start - origin);
    sample.set(Point::End, launch.run.end - origin);
    sample.thread = thread;
    // A routine wait is the program's own doing, like its backlog, so neither is a stall.
    let backlog = launch.backlog + launch.routine;
    sample.trace =
        Some(TraceMark { backlog, first_use: launch.first_use, overrun: launch.overrun });
    sample
}
