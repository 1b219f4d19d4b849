//! One watched process: reads its buffer, has its cycles found, and sends its events.

use std::cmp::Reverse;

use itertools::Itertools;

use super::loose_ends::{Departure, End, LooseEnds, OpenCall};
use super::silence::{Sighting, Silences};
use super::{Wishes, records};
use crate::cycles::{Finder, Segments};
use crate::model::facts::{Action, DriverCall, Fact, Observed};
use crate::model::program::WatchedProcess;
use crate::model::stop::{FailedCalls, Whereabouts};
use crate::model::{Event, Moment, Nanos};
use crate::os::Clock;
use crate::os::shim::wire::Record;
use crate::os::shim::{Connection, text};
use crate::system::stacks::Watched;
use crate::system::{Followed, family};

const MOST_RANGES: usize = 64;
const MOST_FACTS_IN_AN_EVENT: usize = 2_048;
/// Only a call that has lasted this long is a fact before it returns.
const LONG_CALL: Nanos = Nanos::millis(200);
/// A thread that has not polled for this long has given up.
const POLLS_APART: Nanos = Nanos::secs(1);

pub struct Process {
    connection: Connection,
    clock: Clock,
    start_time: Option<u64>,
    /// As they were last sent.
    counts: WatchedProcess,
    finder: Finder,
    /// Its facts are sent too, for a recording.
    observed: Option<Observed>,
    facts: Vec<Fact>,
    partial_names: records::PartialNames,
    other_ranges: Vec<String>,
    failed_calls: Vec<FailedCalls>,
    silences: Silences,
    loose_ends: LooseEnds,
    seen_alive: Moment,
    last_launch: Moment,
    script: String,
}

impl Process {
    pub fn new(index: u32, connection: Connection, clock: Clock, wishes: &Wishes) -> Self {
        let (pid, name) = (connection.pid, connection.name.clone());
        let script = family::script_or_node(pid).unwrap_or_else(|| name.clone());
        let observed = Observed { index, pid, name: script.clone(), hints: wishes.hints.clone() };
        Self {
            connection,
            clock,
            start_time: family::start_time(pid),
            counts: WatchedProcess { index, pid, name, running: true, ..Default::default() },
            finder: Finder::new(observed.clone()),
            observed: wishes.sends_facts.then_some(observed),
            facts: Vec::new(),
            partial_names: records::PartialNames::default(),
            other_ranges: Vec::new(),
            failed_calls: Vec::new(),
            silences: Silences::default(),
            loose_ends: LooseEnds::new(clock.now()),
            seen_alive: clock.now(),
            last_launch: clock.now(),
            script,
        }
    }

    pub fn counts(&self) -> &WatchedProcess {
        &self.counts
    }

    pub fn has_launched(&self) -> bool {
        self.counts.launches > 0 || self.counts.graph_launches > 0
    }

    /// NVTX ranges that are not the cycle.
    pub fn other_ranges(&self) -> &[String] {
        &self.other_ranges
    }

    pub fn is_alive(&self) -> bool {
        self.start_time.is_some() && family::start_time(self.counts.pid) == self.start_time
    }

    pub fn importance(&self) -> impl Ord + use<> {
        (self.finder.weight(), self.has_launched(), Reverse(self.counts.index))
    }

    /// The threads of its loops, those of the main loop first.
    pub fn threads(&self) -> Vec<u32> {
        self.finder.threads()
    }

    pub fn watched(&self) -> Watched {
        Watched { index: self.counts.index, pid: self.counts.pid }
    }

    /// The loops' threads come first. The others that call CUDA may yet turn out to have a loop.
    pub fn threads_to_look_at(&self) -> Vec<u32> {
        self.threads().into_iter().chain(self.connection.threads()).unique().collect()
    }

    pub fn to_follow(&self, alone: bool) -> Followed {
        let pci_bus_id = self.finder.main_device().and_then(|device| device.pci_bus_id.clone());
        Followed { pid: self.counts.pid, pci_bus_id, alone }
    }

    /// Takes in its calls up to `now`. Returns how many words of the ring were in use.
    pub fn poll(&mut self, now: Moment, segments: &mut Segments, events: &mut Vec<Event>) -> usize {
        let words = self.read();
        self.facts.push(Fact::Read(now));
        self.find_cycles(segments, events);
        words
    }

    /// Sends its cycles up to `now`. Poll every process first, since one may hold up another.
    pub fn advance(&mut self, now: Moment, segments: &mut Segments, events: &mut Vec<Event>) {
        self.facts.push(Fact::Now(now));
        self.find_cycles(segments, events);
        self.connection.time_kernels(self.finder.kernels_to_time());
    }

    fn read(&mut self) -> usize {
        let (pid, mut main_name, names) = (self.counts.pid, None, &mut self.partial_names);
        self.connection.drain(|record| match (record, records::fact(record, self.clock, names)) {
            (Record::RangeName(name), _) if self.other_ranges.len() < MOST_RANGES => {
                self.other_ranges.push(text(&name.text));
            }
            // A thread that nobody has named has the name of the one that made it.
            (_, Some(Fact::Thread { tid, name }))
                if tid == pid
                    || self.counts.name.starts_with(&name)
                    || main_name.get_or_insert_with(|| family::thread_name(pid)).as_ref()
                        == Some(&name) => {}
            (_, fact) => self.facts.extend(fact),
        })
    }

    fn find_cycles(&mut self, segments: &mut Segments, events: &mut Vec<Event>) {
        if let Some(process) = &self.observed {
            let facts = self.facts.chunks(MOST_FACTS_IN_AN_EVENT).map(<[_]>::to_vec);
            events.extend(facts.map(|facts| Event::Facts { process: process.clone(), facts }));
        }
        for fact in &self.facts {
            if let Fact::Call(call) = fact
                && call.action.is_launch()
            {
                self.last_launch = self.last_launch.max(call.began);
            }
            if let Fact::Call(call @ DriverCall { error, began: first, .. }) = *fact
                && call.has_failed()
            {
                let call = call.function.name().to_owned();
                FailedCalls { call, error, count: 1, first }.add_to(&mut self.failed_calls);
            }
        }
        self.facts.drain(..).for_each(|fact| self.finder.add(&fact, segments, events));
    }

    /// Sends the counts that have changed, and notes the calls that do not return.
    pub fn report(&mut self, is_explaining_stalls: bool, events: &mut Vec<Event>) {
        self.send_counts(true, events);
        self.connection.mark_all(is_explaining_stalls && self.finder.has_waited_for_the_gpu());
        // What has returned must come first.
        self.read();
        let now = self.clock.now();
        for (tid, action, since) in self.connection.calls_in_progress() {
            let since = self.clock.moment_at(since);
            self.facts.extend((now - since > LONG_CALL).then_some(Fact::Inside {
                tid,
                action,
                since,
            }));
        }
    }

    /// Tells of the loops that have stopped, while the process lives. `asked_to_end` is when the
    /// program last was.
    pub fn look_for_stops(&mut self, asked_to_end: Option<Moment>, events: &mut Vec<Event>) {
        self.seen_alive = self.clock.now();
        self.loose_ends.note_request(asked_to_end);
        let sightings = self.sightings();
        events.extend(self.silences.follow(sightings, asked_to_end));
    }

    pub fn note_departure(&mut self, other: &Departure) {
        self.loose_ends.note_departure(other);
    }

    fn sightings(&mut self) -> Vec<Sighting> {
        let (pid, now) = (self.counts.pid, self.clock.now());
        let in_driver = |tid| place_in_driver(&self.connection, self.clock, tid);
        let loops = self.finder.silent_loops(|tid| in_driver(tid).is_some()).into_iter();
        loops.filter_map(|silent| Sighting::of(&silent, pid, now, in_driver)).collect()
    }

    pub fn has_untracked_threads(&self) -> bool {
        self.connection.has_untracked_threads()
    }

    /// `was_cut_off` says that the process did not get to its own end.
    pub fn finish(
        &mut self,
        running: bool,
        was_cut_off: bool,
        asked_to_end: Option<Moment>,
        segments: &mut Segments,
        events: &mut Vec<Event>,
    ) -> Option<Departure> {
        let (sightings, first) = (self.sightings(), events.len());
        let at = if running { self.clock.now() } else { self.seen_alive };
        events.extend(self.silences.conclude(sightings, was_cut_off, asked_to_end));
        self.read();
        self.facts
            .extend(self.connection.lost_calls().map(|(tid, calls)| Fact::Lost { tid, calls }));
        self.facts.push(Fact::End);
        self.find_cycles(segments, events);
        self.send_counts(running, events);

        let mut end = End {
            process: format!("{} (PID {})", self.script, self.counts.pid),
            at,
            was_cut_off,
            loops: self.finder.take_last_loops(),
            found_late: Vec::new(),
            stopped: Vec::new(),
            open_calls: self.connection.threads().filter_map(|tid| self.open_call(tid)).collect(),
        };
        for event in &events[first..] {
            match event {
                Event::SegmentStart(start) => end.found_late.push(start.id),
                Event::Stopped { segment, .. } => end.stopped.push(*segment),
                _ => {}
            }
        }
        self.loose_ends.note_request(asked_to_end);
        events.extend(self.loose_ends.conclude(&end));
        end.departure()
    }

    fn open_call(&self, tid: u32) -> Option<OpenCall> {
        let place = place_in_driver(&self.connection, self.clock, tid)?;
        let (function, _, began) = self.connection.call_of(tid)?;
        // Each poll is short, but what it polls for is no younger than the last launch.
        let since = if function.is_poll() { self.last_launch } else { self.clock.moment_at(began) };
        Some(OpenCall { tid, since, place })
    }

    fn send_counts(&mut self, running: bool, events: &mut Vec<Event>) {
        let (launches, graph_launches) = self.connection.launches();
        let one_off_bursts = self.finder.bursts_outside();
        let counts = WatchedProcess {
            launches,
            graph_launches,
            one_off_bursts,
            failed_calls: self.failed_calls.clone(),
            running,
            ..self.counts.clone()
        };
        if counts != self.counts {
            events.push(Event::Process(counts.clone()));
            self.counts = counts;
        }
    }
}

fn place_in_driver(connection: &Connection, clock: Clock, tid: u32) -> Option<Whereabouts> {
    let (function, action, began) = connection.call_of(tid)?;
    let (call, age) = (function.name().to_owned(), clock.now() - clock.moment_at(began));
    match action {
        _ if function.is_poll() => (age < POLLS_APART).then_some(Whereabouts::AwaitsGpu { call }),
        _ if age < LONG_CALL => None,
        _ if action.is_wait() || action == Action::Download => {
            Some(Whereabouts::AwaitsGpu { call })
        }
        _ => Some(Whereabouts::InDriver { call }),
    }
}
