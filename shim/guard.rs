//! Keeps our own driver calls away from graph captures, and from handles that are being destroyed.

use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicU32, AtomicUsize};

use crate::driver::{self, Handle, SUCCESS, Status};
use crate::sys::{self, MICROSECOND, MILLISECOND};

/// Threads that hold a `Permit`.
static PERMITS: AtomicU32 = AtomicU32::new(0);
/// Threads in `exclusively`.
static EXCLUSIONS: AtomicU32 = AtomicU32::new(0);
static CAPTURES: AtomicU32 = AtomicU32::new(0);
static STREAMS_DESTROYED: AtomicU32 = AtomicU32::new(0);
static CONTEXTS_DESTROYED: AtomicUsize = AtomicUsize::new(0);
/// The latest of them, as `Destroyed::word`.
static LATEST_DESTROYED: [AtomicUsize; 16] = [const { AtomicUsize::new(0) }; 16];

/// While it is held, no capture begins and no stream or context is destroyed.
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

/// A capture can end with an error, and can outlast one.
pub fn end_capture(stream: Handle, real: impl FnOnce() -> Status) -> Status {
    let was_capturing = driver::is_capturing(stream) == Some(true);
    let status = real();
    if was_capturing && driver::is_capturing(stream) != Some(true) {
        let _ = CAPTURES.fetch_update(SeqCst, SeqCst, |count| count.checked_sub(1));
    }
    status
}

pub fn destroy_stream(real: impl FnOnce() -> Status) -> Status {
    exclusively(|| {
        STREAMS_DESTROYED.fetch_add(1, SeqCst);
        real()
    })
}

/// A stream that was seen when this had another value may be gone.
pub fn streams_destroyed() -> u32 {
    STREAMS_DESTROYED.load(SeqCst)
}

#[derive(Clone, Copy)]
pub enum Destroyed {
    Context(Handle),
    /// The primary context of this device.
    Primary(i32),
    Unknown,
}

impl Destroyed {
    /// Handles are addresses, which are never this large.
    fn word(self) -> usize {
        match self {
            Self::Context(context) => context,
            Self::Primary(device) => !(device as usize) - 1,
            Self::Unknown => usize::MAX,
        }
    }
}

/// `gone` says after the call whether the context went.
pub fn destroy_context(
    what: Destroyed,
    real: impl FnOnce() -> Status,
    gone: impl FnOnce() -> bool,
) -> Status {
    exclusively(|| {
        let status = real();
        if gone() {
            STREAMS_DESTROYED.fetch_add(1, SeqCst);
            let index = CONTEXTS_DESTROYED.fetch_add(1, SeqCst) % LATEST_DESTROYED.len();
            LATEST_DESTROYED.get(index).inspect(|slot| slot.store(what.word(), SeqCst));
        }
        status
    })
}

/// Whether a context may have been destroyed since the count was `seen`, which this brings up to
/// date. The driver gives a destroyed context's handle to the next one.
#[inline]
pub fn was_destroyed(context: Handle, device: i32, seen: &mut usize) -> bool {
    let count = CONTEXTS_DESTROYED.load(SeqCst);
    let since = core::mem::replace(seen, count);
    let ours = [Destroyed::Context(context), Destroyed::Primary(device), Destroyed::Unknown];
    let is_ours = |index: usize| {
        let word = LATEST_DESTROYED.get(index % LATEST_DESTROYED.len()).map(|it| it.load(SeqCst));
        ours.iter().any(|what| Some(what.word()) == word)
    };
    count.wrapping_sub(since) > LATEST_DESTROYED.len() || (since..count).any(is_ours)
}

pub fn forget_other_threads() {
    [&PERMITS, &EXCLUSIONS, &CAPTURES].iter().for_each(|count| count.store(0, SeqCst));
}
