//! What is left open when the watching of a process ends: a call that has not returned, or a loop
//! that has fallen silent without proving to be a stop. Either may be a hang, so no budget is met.

use std::collections::VecDeque;

use super::silence::longest_rest;
use super::unseen;
use crate::cycles::SilentLoop;
use crate::model::stop::Whereabouts;
use crate::model::text::printable;
use crate::model::{Event, Moment, Nanos, SegmentId, push_bounded};

/// Any loop may be in a shorter pause when the watching ends.
const LONG: Nanos = Nanos::secs(1);
const LONG_PERIODS: i64 = 5;
const MOST_REMEMBERED: usize = 16;

/// How the watching of a process ended.
pub struct End {
    /// Such as "detect.py (PID 12)".
    pub process: String,
    /// When the process was last known to live.
    pub at: Moment,
    /// It did not get to finish by itself.
    pub was_cut_off: bool,
    /// The loops that it has not left for other work, silent or not.
    pub loops: Vec<SilentLoop>,
    /// Those that were found only now, so that nobody has seen what their threads did since.
    pub found_late: Vec<SegmentId>,
    /// Those that have been reported as stopped.
    pub stopped: Vec<SegmentId>,
    pub open_calls: Vec<OpenCall>,
}

pub struct OpenCall {
    pub tid: u32,
    pub since: Moment,
    pub place: Whereabouts,
}

/// A process that had a loop has ended.
#[derive(Clone)]
pub struct Departure {
    process: String,
    last_cycle: Moment,
    interval: Nanos,
}

/// What one process has lived through, as far as its end is judged by that.
pub struct LooseEnds {
    began: Moment,
    requests_to_end: VecDeque<Moment>,
    departures: VecDeque<Departure>,
}

impl End {
    pub fn departure(&self) -> Option<Departure> {
        let last = self.loops.iter().filter(|it| it.is_expected).max_by_key(|it| it.since)?;
        let process = self.process.clone();
        Some(Departure { process, last_cycle: last.since, interval: last.interval })
    }
}

impl LooseEnds {
    pub fn new(began: Moment) -> Self {
        Self { began, requests_to_end: VecDeque::new(), departures: VecDeque::new() }
    }

    pub fn note_request(&mut self, asked_to_end: Option<Moment>) {
        if let Some(asked) = asked_to_end.filter(|asked| !self.requests_to_end.contains(asked)) {
            push_bounded(&mut self.requests_to_end, asked, MOST_REMEMBERED);
        }
    }

    /// A process that began only afterwards is the next step of a script, or a restart.
    pub fn note_departure(&mut self, other: &Departure) {
        if self.began < other.last_cycle {
            push_bounded(&mut self.departures, other.clone(), MOST_REMEMBERED);
        }
    }

    pub fn conclude(&self, end: &End) -> Vec<Event> {
        let doubts = self.open_call(end).or_else(|| self.silent_loop(end));
        let outlived = self.departures.iter().filter(|other| {
            end.loops.iter().any(|it| it.since - other.last_cycle >= longest_rest(other.interval))
        });
        let warnings = outlived.map(|Departure { process, last_cycle, .. }| Event::Warning {
            text: format!(
                "The loop of {} ended at {}, long before another that ran beside it. Its process \
                 is gone, so check whether that crashed.",
                printable(process),
                last_cycle.since_start()
            ),
        });
        doubts.into_iter().flat_map(unseen::events).chain(warnings).collect()
    }

    fn open_call(&self, end: &End) -> Option<String> {
        end.open_calls.iter().find_map(|OpenCall { tid, since, place }| {
            let own = || end.loops.iter().filter(|it| it.threads.iter().any(|it| it.0 == *tid));
            if own().any(|it| end.stopped.contains(&it.segment)) {
                return None;
            }
            let interval = own().map(|it| it.interval).max().unwrap_or(Nanos::ZERO);
            let length = self.long_silence(*since, interval, end)?;
            let (Whereabouts::AwaitsGpu { call } | Whereabouts::InDriver { call }) = place else {
                return None;
            };
            Some(format!(
                "Thread {tid} of {} had been waiting in {call} for {length} at the end. It may \
                 have hung. If its work only takes that long, watch it for longer.",
                printable(&end.process)
            ))
        })
    }

    fn silent_loop(&self, end: &End) -> Option<String> {
        end.loops.iter().filter(|it| !end.stopped.contains(&it.segment)).find_map(|silent| {
            let length = self.long_silence(silent.since, silent.interval, end)?;
            let may_have_rested = end.found_late.contains(&silent.segment)
                && silent.is_expected
                && length >= longest_rest(silent.interval);
            (end.was_cut_off || may_have_rested).then(|| {
                format!(
                    "A loop of {} had been silent for {length} at the end. It may have hung, or \
                     the program was still starting or already finishing. Watch a longer run.",
                    printable(&end.process)
                )
            })
        })
    }

    /// The time from `since` to the end, if that is long. Time after a request to end is shut-down.
    fn long_silence(&self, since: Moment, interval: Nanos, end: &End) -> Option<Nanos> {
        let mut requests = self.requests_to_end.iter().copied();
        let request = requests.find(|&asked| since - asked < longest_rest(interval));
        let length = request.map_or(end.at, |asked| asked.min(end.at)) - since;
        (length >= LONG.max(interval * LONG_PERIODS)).then_some(length)
    }
}
