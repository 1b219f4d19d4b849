//! Which streams have work outstanding, and which wait covers it. This asks the driver nothing.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicI64, AtomicU64, AtomicUsize};

use crate::driver::{self, Handle};
use crate::wire::Wait;

pub const LEGACY: Handle = 1;
pub const PER_THREAD: Handle = 2;
const MOST_STREAMS: usize = 8;

/// Tells streams apart across the process: the default streams' handles do not.
#[inline]
pub fn key(stream: Handle, context: Handle, tid: u32) -> u64 {
    match stream {
        LEGACY => context as u64 ^ 1 << 63,
        PER_THREAD => context as u64 ^ 1 << 62 ^ u64::from(tid) << 40,
        _ => stream as u64,
    }
}

#[derive(Clone, Copy, Default)]
struct Stream {
    handle: Handle,
    key: u64,
    launched: i64,
    /// A stream that was made to wait for this one, and since when.
    follower: (u64, i64),
    blocking: bool,
    complete: bool,
}

impl Stream {
    fn is_covered_by(&self, wait: &Wait, context: Handle) -> bool {
        let whole = wait.stream == 0 && wait.context == context as u64;
        let implied = whole || self.blocking && wait.stream == key(LEGACY, context, 0);
        implied && wait.covers >= self.launched || self.precedes(wait.stream, wait.covers)
    }

    fn precedes(&self, stream: u64, time: i64) -> bool {
        let (follower, since) = self.follower;
        stream == self.key && time >= self.launched || stream == follower && time >= since
    }
}

/// The streams that one burst has launched into.
#[derive(Default)]
pub struct Streams {
    all: [Stream; MOST_STREAMS],
    count: usize,
    /// The stream of the latest launch, and its index.
    latest: Handle,
    latest_index: usize,
    overflowed: bool,
}

impl Streams {
    pub fn clear(&mut self) {
        (self.count, self.latest, self.overflowed) = (0, 0, false);
    }

    fn iter(&self) -> impl Iterator<Item = &Stream> {
        self.all.iter().take(self.count)
    }

    pub fn contains(&self, handle: Handle) -> bool {
        self.iter().any(|stream| stream.handle == handle)
    }

    /// 0 before the first launch.
    #[inline]
    pub fn latest(&self) -> Handle {
        self.latest
    }

    #[inline]
    pub fn launched(&mut self, handle: Handle, key: u64, at: i64) {
        match self.all.get_mut(self.latest_index).filter(|_| handle == self.latest) {
            Some(stream) => {
                (stream.launched, stream.follower, stream.complete) = (at, (0, 0), false)
            }
            None => self.switch_to(handle, key, at),
        }
    }

    fn switch_to(&mut self, handle: Handle, key: u64, at: i64) {
        let known = self.iter().position(|stream| stream.key == key);
        let index = known.unwrap_or(self.count.min(MOST_STREAMS - 1));
        self.overflowed |= known.is_none() && self.count == MOST_STREAMS;
        (self.latest, self.latest_index, self.count) = (handle, index, self.count.max(index + 1));
        if let Some(stream) = self.all.get_mut(index) {
            let blocking = match known {
                Some(_) => stream.blocking,
                None => handle <= PER_THREAD || driver::is_blocking(handle),
            };
            *stream = Stream { handle, key, launched: at, blocking, ..Stream::default() };
        }
    }

    /// From now on, `follower` waits for what `leader` held at the time `recorded`.
    pub fn joined(&mut self, leader: u64, recorded: i64, follower: u64, now: i64) {
        let led = self.all.iter_mut().take(self.count);
        led.filter(|stream| stream.precedes(leader, recorded))
            .for_each(|stream| stream.follower = (follower, now));
    }

    /// Returns whether nothing is outstanding any more.
    #[inline]
    pub fn waited(&mut self, wait: &Wait, context: Handle) -> bool {
        for stream in self.all.iter_mut().take(self.count) {
            stream.complete |= stream.is_covered_by(wait, context);
        }
        self.iter().all(|stream| stream.complete)
    }

    /// Whether the wait covers every stream that is still outstanding.
    #[inline]
    pub fn are_covered_by(&self, wait: &Wait, context: Handle) -> bool {
        self.iter().all(|stream| stream.complete || stream.is_covered_by(wait, context))
    }

    /// The stream whose outstanding work was launched last, and the one that follows it.
    pub fn awaited(&self) -> [u64; 2] {
        let last = self.iter().max_by_key(|stream| (!stream.complete, stream.launched));
        last.map_or([0; 2], |stream| [stream.key, stream.follower.0])
    }

    /// Where the burst's work can end. There is no answer for too many streams.
    pub fn ends(&self) -> impl Iterator<Item = Handle> {
        // An event in the legacy stream is a barrier to the others, which the program did not ask
        // for. Those that were launched into later wait for that stream anyway.
        let wanted = |stream: &&Stream| stream.handle != LEGACY || self.latest == LEGACY;
        self.iter().filter(wanted).filter(|_| !self.overflowed).map(|stream| stream.handle)
    }
}

/// Where the program last recorded each of its events. An event can lose its place to another;
/// a wait for it then covers nothing.
static EVENTS: [Recorded; 1024] = [const {
    Recorded { event: AtomicUsize::new(0), stream: AtomicU64::new(0), at: AtomicI64::new(0) }
}; 1024];

struct Recorded {
    event: AtomicUsize,
    stream: AtomicU64,
    at: AtomicI64,
}

fn places_of(event: Handle) -> impl Iterator<Item = &'static Recorded> {
    let first = event.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 54 & !3;
    EVENTS.iter().skip(first).take(4)
}

pub fn note_event(event: Handle, stream: u64, at: i64) {
    let age = |place: &&Recorded| (place.event.load(Relaxed) != event, place.at.load(Relaxed));
    if let Some(place) = places_of(event).min_by_key(age) {
        place.event.store(0, Relaxed);
        place.stream.store(stream, Release);
        place.at.store(at, Release);
        place.event.store(event, Release);
    }
}

/// The key of the stream, and the time.
pub fn find_event(event: Handle) -> Option<(u64, i64)> {
    let place = places_of(event).find(|place| place.event.load(Acquire) == event)?;
    let found = (place.stream.load(Acquire), place.at.load(Acquire));
    (event != 0 && place.event.load(Relaxed) == event).then_some(found)
}
