//! Keeps our own driver calls away from graph captures, and from handles that are being destroyed.

use core::ops::Range;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicU32, AtomicUsize};

use crate::driver::{self, Handle, SUCCESS, Status};
use crate::names;
use crate::sys::{self, MICROSECOND, MILLISECOND};

/// Threads that hold a `Permit`.
static PERMITS: AtomicU32 = AtomicU32::new(0);
/// Threads in `exclusively`.
static EXCLUSIONS: AtomicU32 = AtomicU32::new(0);
static CAPTURES: AtomicU32 = AtomicU32::new(0);
static STREAMS: Destructions = Destructions::new();
/// Destroyed contexts, each encoded by `Destroyed::word`.
static CONTEXTS: Destructions = Destructions::new();
/// Stands for a destroyed handle that we do not know, and so matches every handle.
const ANY: usize = usize::MAX;

/// The latest handles of one type that were destroyed.
struct Destructions {
    count: AtomicUsize,
    latest: [AtomicUsize; 16],
}

impl Destructions {
    const fn new() -> Self {
        Self { count: AtomicUsize::new(0), latest: [const { AtomicUsize::new(0) }; 16] }
    }

    fn add(&self, handle: usize) {
        let index = self.count.fetch_add(1, SeqCst) % self.latest.len();
        self.latest.get(index).inspect(|slot| slot.store(handle, SeqCst));
    }

    /// Whether a handle that `matters` may be among the destructions with these numbers. If there
    /// are more than are remembered, the answer is yes.
    #[inline]
    fn include(&self, range: Range<usize>, matters: impl Fn(usize) -> bool) -> bool {
        let at =
            |index: usize| self.latest.get(index % self.latest.len()).map(|it| it.load(SeqCst));
        range.len() > self.latest.len() || range.filter_map(at).any(|it| it == ANY || matters(it))
    }
}

/// Allows the shim to make driver calls of its own. While a permit is held, no capture begins and
/// no stream or context is destroyed.
pub struct Permit {
    capture_mode: Option<u32>,
}

impl Permit {
    pub fn take() -> Option<Self> {
        const RELAXED_MODE: u32 = 2;
        PERMITS.fetch_add(1, SeqCst);
        let mut permit = Self { capture_mode: None };
        if permit.is_wanted_back() || CAPTURES.load(SeqCst) > 0 {
            return None;
        }
        // A capture may have begun through a function that we do not know. In any other mode,
        // asking about an event would break it.
        permit.capture_mode = driver::exchange_capture_mode(RELAXED_MODE);
        Some(permit)
    }

    /// Whether another thread is waiting for all permits to be dropped.
    pub fn is_wanted_back(&self) -> bool {
        EXCLUSIONS.load(SeqCst) > 0
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.capture_mode.map(driver::exchange_capture_mode);
        PERMITS.fetch_sub(1, SeqCst);
    }
}

/// Makes one of the program's calls while no thread holds a permit.
fn exclusively(call: impl FnOnce() -> Status) -> Status {
    EXCLUSIONS.fetch_add(1, SeqCst);
    // A permit is held for microseconds. The limit is for a holder that the driver has blocked.
    let mut deadline = None;
    while PERMITS.load(SeqCst) > 0
        && sys::now() < *deadline.get_or_insert_with(|| sys::now() + 500 * MILLISECOND)
    {
        sys::sleep(10 * MICROSECOND);
    }
    let status = call();
    EXCLUSIONS.fetch_sub(1, SeqCst);
    status
}

/// Whether what is put into this stream enters a graph instead of running.
#[inline]
pub fn is_captured(stream: Handle) -> bool {
    CAPTURES.load(Relaxed) > 0 && driver::is_capturing(stream) != Some(false)
}

pub fn begin_capture(real: impl FnOnce() -> Status) -> Status {
    exclusively(|| {
        let status = real();
        CAPTURES.fetch_add((status == SUCCESS).into(), SeqCst);
        status
    })
}

/// Asks the stream before and after the call, since an error does not say whether the capture
/// ended.
pub fn end_capture(stream: Handle, real: impl FnOnce() -> Status) -> Status {
    let was_capturing = driver::is_capturing(stream) == Some(true);
    let status = real();
    if was_capturing && driver::is_capturing(stream) != Some(true) {
        let _ = CAPTURES.fetch_update(SeqCst, SeqCst, |count| count.checked_sub(1));
    }
    status
}

pub fn destroy_stream(stream: Handle, real: impl FnOnce() -> Status) -> Status {
    exclusively(|| {
        if stream != 0 && is_captured(stream) {
            let _ = CAPTURES.fetch_update(SeqCst, SeqCst, |count| count.checked_sub(1));
        }
        STREAMS.add(stream);
        real()
    })
}

pub fn streams_destroyed() -> usize {
    STREAMS.count.load(SeqCst)
}

/// `since` is an earlier answer of `streams_destroyed`.
pub fn any_stream_destroyed(since: usize, matters: impl Fn(Handle) -> bool) -> bool {
    STREAMS.include(since..streams_destroyed(), matters)
}

#[derive(Clone, Copy)]
pub enum Destroyed {
    Context(Handle),
    /// The primary context of this device.
    Primary(i32),
    Unknown,
}

impl Destroyed {
    /// Encodes a device as a very large number, which no handle can be, since handles are
    /// addresses.
    fn word(self) -> usize {
        match self {
            Self::Context(context) => context,
            Self::Primary(device) => !(device as usize) - 1,
            Self::Unknown => ANY,
        }
    }
}

/// `gone` tells, after the call, whether the context was really destroyed.
pub fn destroy_context(
    what: Destroyed,
    real: impl FnOnce() -> Status,
    gone: impl FnOnce() -> bool,
) -> Status {
    exclusively(|| {
        let status = real();
        if gone() {
            names::forget_all();
            STREAMS.add(ANY);
            CONTEXTS.add(what.word());
            // A capture may have ended with the context. Resetting the count is safe, since each
            // mark still checks that its own stream is not being captured.
            CAPTURES.store(0, SeqCst);
        }
        status
    })
}

/// Whether a context may have been destroyed since the count was `seen`, which this brings up to
/// date. The driver gives a destroyed context's handle to the next one.
#[inline]
pub fn was_destroyed(context: Handle, device: i32, seen: &mut usize) -> bool {
    let count = CONTEXTS.count.load(SeqCst);
    let ours = [Destroyed::Context(context), Destroyed::Primary(device)].map(Destroyed::word);
    CONTEXTS.include(core::mem::replace(seen, count)..count, |word| ours.contains(&word))
}

pub fn forget_other_threads() {
    [&PERMITS, &EXCLUSIONS, &CAPTURES].iter().for_each(|count| count.store(0, SeqCst));
}
