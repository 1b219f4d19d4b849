//! Sorts a process's bursts into a bounded number of segments.
//!
//! A sequence of launches that recurs gets a segment. The rest are grouped by size, and a size that
//! keeps coming gets one. What is left happened once, mostly at start-up, and is only counted.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::assembly::Burst;
use super::series::Series;
use super::undecided::{Key, MOST_UNDECIDED, Shape, Undecided};
use super::{Hints, label};
use crate::model::program::Cycle;
use crate::model::{
    CycleKind, Device, Event, Moment, Nanos, Point, SegmentId, SegmentStart, Subject,
};

/// The analysis follows 64 at a time.
const MOST_OPEN: usize = 60;
/// Of one process. A kind that has stayed away gives up its place, so many times at once and
/// then at this pace.
const MOST_SEQUENCES: usize = 8;
const MOST_REPLACEMENTS: i64 = 24;
const REPLACE_EVERY: Nanos = Nanos::secs(300);
const MOST_LABELS: usize = 1_000;
const STAYED_AWAY: Nanos = Nanos::secs(10);
/// A sequence recurs when there are many of it, or a few and it has had time.
const MANY: usize = 32;
const FEW: usize = 5;
const TIME_TO_RECUR: Nanos = Nanos::millis(1_500);
/// How long a slow loop has for that, and a size.
const LONG_TIME_TO_RECUR: Nanos = Nanos::secs(60);
/// A size counts once it has outlasted a program's start.
const START_UP: Nanos = Nanos::secs(3);

/// The segments of all processes.
#[derive(Default)]
pub struct Segments {
    started: u32,
    open: usize,
}

impl Segments {
    pub fn any(&self) -> bool {
        self.started > 0
    }
}

pub struct Kinds {
    pid: u32,
    name: String,
    hints: Hints,
    devices: BTreeMap<u32, Device>,
    names: FxHashMap<u64, Box<str>>,
    series: BTreeMap<Key, Series>,
    sequences: Undecided,
    sizes: Undecided,
    /// How often each label has been used, by device.
    labels: BTreeMap<(Option<u32>, String), u32>,
    next_replacement: Moment,
    /// When the recent rare branches came.
    branches: Vec<Moment>,
    one_offs: u64,
    /// The longest of those that came while a loop ran, if it was long.
    longest_one_off: Option<(Nanos, Moment)>,
}

impl Kinds {
    pub fn new(pid: u32, name: String, hints: Hints) -> Self {
        Self {
            pid,
            name,
            hints,
            devices: BTreeMap::new(),
            names: FxHashMap::default(),
            series: BTreeMap::new(),
            sequences: Undecided::default(),
            sizes: Undecided::default(),
            labels: BTreeMap::new(),
            next_replacement: Moment(i64::MIN),
            branches: Vec::new(),
            one_offs: 0,
            longest_one_off: None,
        }
    }

    pub fn describe(&mut self, device: Device) {
        self.devices.insert(device.index, device);
    }

    pub fn name(&mut self, function: u64, symbol: &str, most_names: usize) {
        if self.names.len() >= most_names {
            self.names.clear();
        }
        self.names.insert(function, label::kernel_name(symbol).into());
    }

    pub fn one_offs(&self) -> u64 {
        self.one_offs
    }

    pub fn busiest(&self) -> Option<&Series> {
        self.series.values().max_by_key(|series| (series.weight(), Reverse(series.id())))
    }

    /// The threads that launch, those of the busiest segment first.
    pub fn threads(&self) -> Vec<u32> {
        let mut threads = Vec::new();
        for tid in self.busiest().into_iter().chain(self.series.values()).flat_map(Series::threads)
        {
            threads.extend((!threads.contains(&tid)).then_some(tid));
        }
        threads
    }

    /// The segment that a thread's call at this time has held up, if any.
    pub fn expected_of(&self, tid: u32, at: Moment) -> Option<&Series> {
        let stopped = self.series.values().filter(|series| series.stopped_near(at));
        stopped.max_by_key(|series| (series.threads().any(|own| own == tid), series.weight()))
    }

    pub fn add(&mut self, burst: Burst) {
        let shape =
            if self.hints.cycle.is_some() { Shape::Range } else { Shape::Sequence(burst.hash) };
        let key =
            Key { shape, device: burst.device, waited: burst.sample.at(Point::Done).is_some() };
        let key = if self.series.contains_key(&key) {
            key
        } else {
            self.branch_of(key, &burst).unwrap_or(key)
        };
        match self.series.get_mut(&key) {
            Some(series) => series.push(burst),
            None => self.sequences.push(key, burst),
        }
    }

    /// A rare slow branch is a stall of its loop, and must count for that loop's deadline. One that
    /// keeps coming is a kind of its own.
    fn branch_of(&mut self, key: Key, burst: &Burst) -> Option<Key> {
        let beside = |other: &Key| Key { shape: key.shape, ..*other } == key;
        let sequences = self.series.iter().filter(|(it, _)| matches!(it.shape, Shape::Sequence(_)));
        let loops = sequences.filter(|(it, series)| beside(it) && series.has_slow_branch(burst));
        let (&found, _) = loops.max_by_key(|(_, series)| series.weight())?;
        let at = burst.evidence.submit;
        self.branches.retain(|&time| at - time < LONG_TIME_TO_RECUR);
        (self.branches.len() < FEW).then(|| {
            self.branches.push(at);
            found
        })
    }

    /// Opens the segments that are due, and sends the samples. Without `now`, no more are coming.
    pub fn advance(
        &mut self,
        now: Option<Moment>,
        segments: &mut Segments,
        events: &mut Vec<Event>,
    ) {
        let before = |time: Nanos| now.map_or(Moment(i64::MAX), |now| now - time);
        // A few ranges are all that the user has asked for, and a short program has no more.
        let few =
            if self.hints.cycle.is_some() || now.is_none() && self.is_brief() { 1 } else { FEW };
        let recurs =
            |count, first, _| count >= MANY || count >= few && first < before(TIME_TO_RECUR);
        for key in self.sequences.keys_where(recurs) {
            if self.make_room(now, segments, events) {
                let bursts = self.sequences.take(key);
                self.open(key, bursts, segments, events);
            }
        }
        let varied = self.sequences.bursts.len() > MANY;
        let limit = before(if varied { TIME_TO_RECUR } else { LONG_TIME_TO_RECUR });
        while let Some((key, burst)) = self.sequences.pop_before(limit) {
            let key = Key { shape: Shape::Size(label::size_class(&burst.evidence)), ..key };
            match self.series.get_mut(&key) {
                Some(series) => series.push(burst),
                None => self.sizes.push(key, burst),
            }
        }
        let all = now.is_none() && self.series.is_empty();
        let lasts = |count, first, last| {
            all || count >= MANY && (last - first >= START_UP || count >= MOST_UNDECIDED / 8)
        };
        for key in self.sizes.keys_where(lasts).into_iter().take(MOST_OPEN - segments.open) {
            let bursts = self.sizes.take(key);
            self.open(key, bursts, segments, events);
        }
        while let Some((_, burst)) = self.sizes.pop_before(before(LONG_TIME_TO_RECUR)) {
            self.one_offs += 1;
            let Cycle { length, submit, .. } = burst.evidence;
            if self.busiest().is_some_and(|it| it.is_outlasted_by(&burst) && submit < it.latest()) {
                self.longest_one_off = self.longest_one_off.max(Some((length, submit)));
            }
        }
        self.series.values_mut().for_each(|series| series.send(now, events));
    }

    pub fn end(&mut self, segments: &mut Segments, events: &mut Vec<Event>) {
        events.extend(self.longest_one_off.map(|(length, at)| {
            let text = format!(
                "A burst of {} took {length} at {:.3} s. Its kind did not recur, so no figure or \
                 budget includes it. --cycle makes an NVTX range the cycle, whatever it launches.",
                self.name,
                at.since_start().as_secs_f64()
            );
            Event::Warning { text }
        }));
        segments.open -= self.series.len();
        std::mem::take(&mut self.series).into_values().for_each(|series| series.end(events));
    }

    /// Nothing has recurred, and there is little else.
    fn is_brief(&self) -> bool {
        let tallies = &self.sequences.tallies;
        self.series.is_empty()
            && tallies.len() <= MOST_SEQUENCES
            && tallies.values().all(|tally| tally.0 < FEW)
    }

    fn make_room(
        &mut self,
        now: Option<Moment>,
        segments: &mut Segments,
        events: &mut Vec<Event>,
    ) -> bool {
        let sequences =
            || self.series.iter().filter(|(key, _)| !matches!(key.shape, Shape::Size(_)));
        let most = MOST_SEQUENCES * self.devices.len().max(1);
        if sequences().count() < most && segments.open < MOST_OPEN {
            return true;
        }
        let Some(now) = now.filter(|&now| now >= self.next_replacement) else { return false };
        let stalest = sequences().min_by_key(|(_, series)| series.latest());
        let key = stalest.filter(|(_, it)| now - it.latest() > STAYED_AWAY).map(|(&key, _)| key);
        let Some(series) = key.and_then(|key| self.series.remove(&key)) else { return false };
        series.end(events);
        segments.open -= 1;
        let saved_from = now - REPLACE_EVERY * (MOST_REPLACEMENTS - 1);
        self.next_replacement = self.next_replacement.max(saved_from) + REPLACE_EVERY;
        true
    }

    fn open(
        &mut self,
        key: Key,
        bursts: Vec<Burst>,
        segments: &mut Segments,
        events: &mut Vec<Event>,
    ) {
        let Some(first) = bursts.first() else { return };
        let mut label = match key.shape {
            Shape::Range => self.hints.cycle.clone().unwrap_or_default(),
            Shape::Size(class) => label::of_size_class(class),
            Shape::Sequence(0) => {
                format!("{} without a pause", label::of_kind(&first.evidence, None))
            }
            Shape::Sequence(_) => {
                let name = self.names.get(&first.first_function);
                label::of_kind(&first.evidence, name.map(AsRef::as_ref))
            }
        };
        match key {
            Key { shape: Shape::Range, device: None, .. } => label += ", without launches",
            Key { waited: false, .. } => label += ", not waited for",
            _ => {}
        }
        if self.labels.len() == MOST_LABELS {
            self.labels.clear();
        }
        let alike = self.labels.entry((key.device, label.clone())).or_default();
        *alike += 1;
        if *alike > 1 {
            label += &format!(" ({alike})");
        }
        let unknown = |index| Device { index, ..Device::default() };
        let start = SegmentStart {
            id: SegmentId(segments.started),
            subject: Subject::Program,
            program: Some(CycleKind { pid: self.pid, name: self.name.clone(), label }),
            device: key
                .device
                .map(|it| self.devices.get(&it).cloned().unwrap_or_else(|| unknown(it))),
            ..SegmentStart::default()
        };
        (segments.started, segments.open) = (segments.started + 1, segments.open + 1);
        let mixed = matches!(key.shape, Shape::Size(_));
        self.series.insert(key, Series::open(start, bursts, mixed, self.hints.period, events));
    }
}
