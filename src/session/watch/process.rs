//! One watched process: reads its buffer, and sends its events.

use std::cmp::Reverse;

use super::Hints;
use super::assembly::Assembly;
use super::kinds::{Kinds, Segments};
use crate::model::program::WatchedProcess;
use crate::model::{Device, Event, Moment, Nanos, Phase};
use crate::os::Clock;
use crate::os::shim::wire::{self, CallKind, Record};
use crate::os::shim::{Connection, text};
use crate::system::{Followed, family};

/// A call is said to be blocked when it has taken this much longer than several whole cycles.
const BLOCKED_AFTER: Nanos = Nanos::millis(500);
/// Before CUDA 12.3 a program names all of its kernels as it starts, tens of thousands of them.
const MOST_NAMES: usize = 100_000;
const MOST_RANGES: usize = 64;

pub struct Process {
    connection: Connection,
    clock: Clock,
    start_time: Option<u64>,
    /// As they were last sent.
    counts: WatchedProcess,
    dropped: u64,
    assembly: Assembly,
    kinds: Kinds,
    other_ranges: Vec<String>,
}

impl Process {
    pub fn new(index: u32, connection: Connection, clock: Clock, hints: &Hints) -> Self {
        let (pid, name) = (connection.pid, connection.name.clone());
        Self {
            connection,
            clock,
            start_time: family::start_time(pid),
            dropped: 0,
            assembly: Assembly::new(clock),
            kinds: Kinds::new(pid, name.clone(), hints.clone()),
            counts: WatchedProcess { index, pid, name, running: true, ..Default::default() },
            other_ranges: Vec::new(),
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
        let weight = self.kinds.busiest().and_then(|series| series.weight());
        (weight, self.has_launched(), Reverse(self.counts.index))
    }

    pub fn threads(&self) -> Vec<u32> {
        self.kinds.threads()
    }

    pub fn to_follow(&self, alone: bool) -> Followed {
        let device = self.kinds.busiest().and_then(|series| series.device());
        Followed {
            pid: self.counts.pid,
            pci_bus_id: device.and_then(|device| device.pci_bus_id.clone()),
            alone,
        }
    }

    /// Returns how many records there were.
    pub fn poll(&mut self, segments: &mut Segments, events: &mut Vec<Event>) -> usize {
        let now = self.clock.now();
        let count = self.read();
        self.advance(Some(now), segments, events);
        count
    }

    fn read(&mut self) -> usize {
        self.connection.drain(|record| match record {
            Record::Burst(burst) => self.assembly.burst(burst),
            Record::Mark(mark) => self.assembly.mark(mark),
            Record::Wait(wait) => self.assembly.wait(wait),
            Record::Chore(chore) => self.assembly.chore(chore),
            Record::Device(device) => self.kinds.describe(described(&device)),
            Record::Name(name) if name.function == 0 => {
                let room = self.other_ranges.len() < MOST_RANGES;
                self.other_ranges.extend(room.then(|| text(&name.text)));
            }
            Record::Name(name) => self.kinds.name(name.function, &text(&name.text), MOST_NAMES),
        })
    }

    /// Without `now`, nothing more is coming.
    fn advance(&mut self, now: Option<Moment>, segments: &mut Segments, events: &mut Vec<Event>) {
        self.assembly.release(now, |burst| self.kinds.add(burst));
        self.kinds.advance(now, segments, events);
    }

    /// Sends what has changed, and the calls that do not return.
    pub fn report(&mut self, events: &mut Vec<Event>) {
        self.send_counts(true, events);
        let at = self.clock.now();
        for (tid, call, since) in self.connection.calls_in_progress() {
            let phase = match call.kind() {
                CallKind::Launch => Phase::Call,
                // Copies and frees wait for the GPU too.
                CallKind::Wait | CallKind::Copy | CallKind::Free => Phase::Queue,
                _ => continue,
            };
            let since = self.clock.moment_at(since);
            let expected = self.kinds.expected_of(tid, since);
            if let Some(series) = expected.filter(|it| at - since > BLOCKED_AFTER + it.usual() * 4)
            {
                events.push(Event::Blocked { segment: series.id(), since, at, phase });
            }
        }
    }

    pub fn finish(&mut self, running: bool, segments: &mut Segments, events: &mut Vec<Event>) {
        self.read();
        self.advance(None, segments, events);
        self.send_counts(running, events);
        self.kinds.end(segments, events);
    }

    fn send_counts(&mut self, running: bool, events: &mut Vec<Event>) {
        let dropped = self.connection.dropped_bursts();
        if let Some(series) = self.kinds.busiest().filter(|_| dropped > self.dropped) {
            let count = dropped - std::mem::replace(&mut self.dropped, dropped);
            events.push(Event::Dropped { segment: series.id(), at: self.clock.now(), count });
        }
        let (launches, graph_launches) = self.connection.launches();
        let one_off_bursts = self.kinds.one_offs();
        let counts = WatchedProcess {
            launches,
            graph_launches,
            one_off_bursts,
            running,
            ..self.counts.clone()
        };
        if counts != self.counts {
            events.push(Event::Process(counts.clone()));
            self.counts = counts;
        }
    }
}

fn described(device: &wire::Device) -> Device {
    let known = |value: i32| (value >= 0).then_some(value);
    let words = |bytes: &[u8]| Some(text(bytes)).filter(|text| !text.is_empty());
    let version = |version: i32| format!("{}.{}", version / 1000, version % 1000 / 10);
    Device {
        index: device.ordinal.unsigned_abs(),
        name: words(&device.name),
        cuda_driver: known(device.driver_version).map(version),
        compute_capability: known(device.major).map(|major| format!("{major}.{}", device.minor)),
        pci_bus_id: words(&device.pci_bus_id),
        integrated: known(device.integrated).map(|flag| flag != 0),
    }
}
