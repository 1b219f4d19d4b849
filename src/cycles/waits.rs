//! Which wait finishes which launches, across streams, events and threads.

use arrayvec::ArrayVec;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::model::facts::{Action, DriverCall, LEGACY_STREAM, PER_THREAD_STREAM};
use crate::model::gpu_work::Streams;
use crate::model::quantiles::median;
use crate::model::{Moment, Nanos};

/// Programs make and destroy streams and events without end, so a full table forgets its older half.
const MOST_KEPT: usize = 4_096;

/// A thread's latest launch in one stream. It stands for all of its earlier ones there.
#[derive(Clone, Copy, PartialEq)]
pub struct Launch {
    pub tid: u32,
    pub stream: u32,
    pub began: Moment,
}

/// The launches that must end before a stream gets to its present end.
type Ahead = ArrayVec<Launch, 8>;

#[derive(Default)]
struct Stream {
    device: Option<u8>,
    ahead: Ahead,
    /// The thread of the latest launches, and when it began and ended making them.
    latest_run: Option<(u32, Moment, Moment)>,
}

/// How a stream was created.
#[derive(Clone, Copy)]
struct Creation {
    number: u64,
    priority: i32,
    is_non_blocking: bool,
}

#[derive(Default)]
pub struct Waits {
    creations: FxHashMap<u32, Creation>,
    created: u64,
    /// The legacy stream of each device.
    legacy: FxHashSet<u32>,
    streams: FxHashMap<u32, Stream>,
    /// With the thread that recorded each, and when.
    events: FxHashMap<u64, (u32, Moment, Ahead)>,
    /// By thread and stream, the latest launch that is known to be complete.
    complete: FxHashMap<(u32, u32), Moment>,
    /// Pairs of threads of which the second waits for the events of the first.
    links: FxHashSet<(u32, u32)>,
}

/// Tells streams apart across the process, which the handles of the default streams do not.
pub fn stream_of(call: &DriverCall) -> u32 {
    let owner = match call.stream {
        LEGACY_STREAM => u64::from(call.device.unwrap_or_default()),
        PER_THREAD_STREAM => u64::from(call.tid) << 8 | u64::from(call.device.unwrap_or_default()),
        _ => 0,
    };
    shortened(call.stream ^ owner << 32)
}

fn shortened(handle: u64) -> u32 {
    (handle.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32
}

impl Waits {
    pub fn create_stream(&mut self, handle: u64, priority: i32, is_non_blocking: bool) {
        make_room(&mut self.creations, |creation| creation.number);
        self.created += 1;
        let creation = Creation { number: self.created, priority, is_non_blocking };
        self.creations.insert(shortened(handle), creation);
    }

    /// How a loop's `own` stream stands to another of its process.
    pub fn relation(&self, own: u32, other: u32) -> Streams {
        let is_legacy = |stream| self.legacy.contains(&stream);
        let blocks = |stream| self.creations.get(&stream).is_some_and(|it| !it.is_non_blocking);
        let priority = |stream| match self.creations.get(&stream) {
            Some(creation) => Some(creation.priority),
            None => is_legacy(stream).then_some(0),
        };
        if own == other || is_legacy(own) && blocks(other) || blocks(own) && is_legacy(other) {
            return Streams::Shared;
        }
        match priority(own).zip(priority(other)) {
            Some((own, other)) if own < other => Streams::Preferred,
            Some(_) => Streams::NotPreferred,
            None => Streams::Unknown,
        }
    }

    /// Follows a call, and gives `finished` each launch that it is the first to show complete.
    pub fn follow(&mut self, call: &DriverCall, stream: u32, finished: &mut Vec<Launch>) {
        make_room(&mut self.streams, |own| own.ahead.iter().map(|launch| launch.began).max());
        make_room(&mut self.events, |&(_, recorded, _)| recorded);
        make_room(&mut self.complete, |&launched| launched);
        match call.action {
            _ if call.error != 0 => {}
            Action::Launch | Action::GraphLaunch => {
                self.legacy.extend((call.stream == LEGACY_STREAM).then_some(stream));
                let own = self.streams.entry(stream).or_default();
                let run = own.latest_run.filter(|run| run.0 == call.tid);
                own.latest_run = Some((call.tid, run.map_or(call.began, |run| run.1), call.began));
                own.device = call.device;
                add(&mut own.ahead, Launch { tid: call.tid, stream, began: call.began });
            }
            Action::RecordEvent => {
                let ahead = self.streams.get(&stream).map(|own| own.ahead.clone());
                self.events.insert(call.object, (call.tid, call.began, ahead.unwrap_or_default()));
            }
            Action::JoinEvent => {
                let joined = self.event(call);
                let own = self.streams.entry(stream).or_default();
                own.device = own.device.or(call.device);
                joined.into_iter().for_each(|launch| add(&mut own.ahead, launch));
            }
            Action::WaitForEvent => finished.extend(self.event(call)),
            Action::WaitForStream if call.stream != LEGACY_STREAM => {
                finished.extend(self.streams.get(&stream).into_iter().flat_map(|own| &own.ahead));
            }
            // Streams synchronise with the legacy one, unless they were created not to.
            Action::WaitForStream | Action::WaitForDevice => {
                let is_covered = |(id, own): &(&u32, &Stream)| {
                    let is_apart = self.creations.get(id).is_some_and(|it| it.is_non_blocking);
                    (call.device.is_none() || own.device == call.device)
                        && (call.action == Action::WaitForDevice || !is_apart)
                };
                let covered = self.streams.iter().filter(is_covered);
                finished.extend(covered.flat_map(|(_, own)| &own.ahead));
            }
            _ => {}
        }
        // Another thread may have launched while this one waited.
        finished.retain(|launch| {
            let known =
                self.complete.entry((launch.tid, launch.stream)).or_insert(Moment(i64::MIN));
            let is_news = *known < launch.began && launch.began <= call.began;
            *known = if is_news { launch.began } else { *known };
            is_news
        });
    }

    /// For how long another thread has kept launching into the stream since then.
    pub fn carried_on_for(&self, stream: u32, tid: u32, since: Moment) -> Nanos {
        let run = self.streams.get(&stream).and_then(|own| own.latest_run);
        run.filter(|run| run.0 != tid)
            .map_or(Nanos::ZERO, |(_, began, ended)| ended - began.max(since))
    }

    pub fn is_linked(&self, from: u32, to: u32) -> bool {
        self.links.contains(&(from, to))
    }

    fn event(&mut self, call: &DriverCall) -> Ahead {
        let Some((recorder, _, ahead)) = self.events.get(&call.object) else { return Ahead::new() };
        if *recorder != call.tid && !call.function.is_poll() && self.links.len() < MOST_KEPT {
            self.links.insert((*recorder, call.tid));
        }
        ahead.clone()
    }
}

fn make_room<K, V, T: Ord + Copy>(table: &mut FxHashMap<K, V>, used: impl Fn(&V) -> T) {
    if table.len() > MOST_KEPT {
        let middle = median(table.values().map(&used));
        table.retain(|_, value| Some(used(value)) > middle);
    }
}

fn add(ahead: &mut Ahead, new: Launch) {
    match ahead.iter_mut().find(|old| (old.tid, old.stream) == (new.tid, new.stream)) {
        Some(old) => old.began = old.began.max(new.began),
        None => {
            if ahead.is_full() {
                ahead.sort_by_key(|old| std::cmp::Reverse(old.began));
                ahead.pop();
            }
            ahead.push(new);
        }
    }
}
