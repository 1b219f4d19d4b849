//! What the tests of readers and writers share.

use std::io::Cursor;

use proptest::test_runner::{Config, RngSeed};

use super::logs::{self, Refusal};
use super::{recording, text};
use crate::model::plausibility::Flaw;
use crate::model::{
    Event, Failure, Knobs, LogOptions, Metric, Moment, RunInfo, Sample, SegmentId, SegmentStart,
    SourceKind,
};

/// Property tests that try the same cases on every run.
pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

pub fn run() -> Event {
    Event::Run(RunInfo::new(SourceKind::Simulated, Some("test".to_owned()), Some(7)))
}

pub fn start(id: u32, at: i64) -> Event {
    let probe = SegmentStart::of_probe(Knobs { graph: id + 1, ..Knobs::default() });
    let start = SegmentStart { id: SegmentId(id), at: Moment(at), ..probe };
    Event::SegmentStart(Box::new(start))
}

/// One launch a millisecond, with as much noise as a real one has.
pub fn launches(segment: u32, millis: std::ops::Range<i64>) -> Event {
    let launch = |milli: i64| {
        let (mut random, mut now) = (fastrand::Rng::with_seed(milli as u64), milli * 1_000_000);
        Sample::complete([(); 6].map(|()| {
            now += random.i64(500..2_500);
            Moment(now)
        }))
    };
    Event::Samples { segment: SegmentId(segment), samples: millis.map(launch).collect() }
}

/// Joins neighbouring batches of samples, so that streams compare equal however they are batched.
pub fn joined(events: impl IntoIterator<Item = Event>) -> Vec<Event> {
    let mut joined = Vec::new();
    for event in events {
        match (joined.last_mut(), event) {
            (_, Event::Samples { samples, .. }) if samples.is_empty() => {}
            (
                Some(Event::Samples { segment: last, samples: all }),
                Event::Samples { segment, samples },
            ) if *last == segment => {
                all.extend(samples);
            }
            (_, event) => joined.push(event),
        }
    }
    joined
}

pub fn samples_of(events: &[Event]) -> Vec<Sample> {
    let batches = events.iter().filter_map(|event| match event {
        Event::Samples { samples, .. } => Some(samples),
        _ => None,
    });
    batches.flatten().copied().collect()
}

pub fn warnings_of(events: &[Event]) -> Vec<&str> {
    let texts = events.iter().filter_map(|event| match event {
        Event::Warning { text } => Some(text.as_str()),
        _ => None,
    });
    texts.collect()
}

/// Each doubt's flaw and count.
pub fn doubts_of(events: &[Event]) -> Vec<(Flaw, u64)> {
    let doubts = events.iter().filter_map(|event| match event {
        Event::Doubt { doubt, .. } => Some((doubt.flaw, doubt.count)),
        _ => None,
    });
    doubts.collect()
}

pub fn start_of(events: &[Event]) -> &SegmentStart {
    let start = events.iter().find_map(|event| match event {
        Event::SegmentStart(start) => Some(start),
        _ => None,
    });
    start.unwrap()
}

/// Each segment's name, and the milliseconds of its cycles.
pub fn loops_of(events: &[Event]) -> Vec<(Option<&str>, Vec<f64>)> {
    let mut loops = Vec::new();
    for event in events {
        match event {
            Event::SegmentStart(start) => loops.push((start.name.as_deref(), Vec::new())),
            Event::Samples { segment, samples } => {
                let totals = samples.iter().filter_map(|sample| sample.metric(Metric::Total));
                loops[segment.0 as usize].1.extend(totals.map(|total| total.as_f64() / 1e6));
            }
            _ => {}
        }
    }
    loops
}

/// `line` gives the text for each number from 0.
pub fn lines_of(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|number| line(number) + "\n").collect()
}

pub fn read_recording(file: &[u8]) -> Result<Vec<Event>, Failure> {
    recording::Reader::new(file, file)?.collect::<Result<Vec<_>, _>>().map(joined)
}

pub fn read_csv(file: impl Into<Vec<u8>>) -> Result<Vec<Event>, Failure> {
    read_log(file, &LogOptions::default()).map_err(|refusal| refusal.failure)
}

pub fn read_log(file: impl Into<Vec<u8>>, options: &LogOptions) -> Result<Vec<Event>, Refusal> {
    let text::Decoded { head, reader, .. } = text::decode(Box::new(Cursor::new(file.into())))?;
    let log =
        logs::open(reader, &head, options, &mut None)?.ok_or_else(|| Failure::input("no log"))?;
    Ok(joined(log.collect::<Result<Vec<_>, _>>()?))
}
