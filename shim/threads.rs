//! Gives each thread that calls the driver a tracker of its own.

use core::ffi::c_void;
use core::ops::{Deref, DerefMut};
use core::ptr::null_mut;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicPtr, AtomicU8, AtomicU64};

use crate::calls::{Action, Function};
use crate::link;
use crate::sys::{self, ThreadKey};
use crate::tracker::Tracker;
use crate::wire::{THREADS, ThreadName, ThreadState};

const UNUSED: u8 = 0;
const TAKEN: u8 = 1;
/// The slot's thread has ended. The next thread reuses its events, so that they do not leak.
const VACANT: u8 = 2;

/// Each tracker is mapped when its slot is first taken, since `mlockall` would lock even pages that
/// are never touched. Only the thread that has taken a slot uses its tracker.
static SLOTS: [AtomicPtr<Tracker>; THREADS] = [const { AtomicPtr::new(null_mut()) }; THREADS];
static STATES: [AtomicU8; THREADS] = [const { AtomicU8::new(UNUSED) }; THREADS];
/// The pthread key plus one, or 0 before it exists. Each thread's value is its slot's index plus
/// one.
static KEY: AtomicU64 = AtomicU64::new(0);

/// A thread's tracker, for the length of one call.
pub struct Entered {
    tracker: &'static mut Tracker,
    pub state: &'static ThreadState,
}

/// Begins a timed call. Returns `None` when the call is to be passed through untimed: gpulat is not
/// there, there are too many threads, or this call is made from inside another.
#[inline]
pub fn enter(function: Function, action: Action) -> Option<Entered> {
    let buffer = link::buffer()?;
    let index = current().or_else(take_slot)?;
    let (slot, state) = (SLOTS.get(index)?, buffer.threads.get(index)?);
    if state.inside_since.load(Relaxed) != 0 {
        return None;
    }
    // SAFETY: the slot is this thread's and was filled when taken. `inside_since` keeps a nested
    // call from making a second reference.
    let tracker = unsafe { slot.load(Relaxed).as_mut() }?;
    let at = tracker.begin_call();
    state.inside.store((function as u32) << 8 | action as u32, Relaxed);
    state.inside_since.store(at, Relaxed);
    Some(Entered { tracker, state })
}

impl Drop for Entered {
    #[inline]
    fn drop(&mut self) {
        self.state.inside_since.store(0, Relaxed);
    }
}

impl Deref for Entered {
    type Target = Tracker;

    fn deref(&self) -> &Tracker {
        self.tracker
    }
}

impl DerefMut for Entered {
    fn deref_mut(&mut self) -> &mut Tracker {
        self.tracker
    }
}

#[inline]
fn key() -> Option<ThreadKey> {
    KEY.load(Acquire).checked_sub(1).map(|key| ThreadKey(key as u32))
}

#[inline]
fn current() -> Option<usize> {
    key()?.get().checked_sub(1)
}

/// Whether this thread has been left without a tracker.
pub fn is_untracked() -> bool {
    current().is_none()
}

#[cold]
fn take_slot() -> Option<usize> {
    if key().is_none() {
        let new = u64::from(ThreadKey::new(on_thread_exit)?.0) + 1;
        let _ = KEY.compare_exchange(0, new, Release, Relaxed);
    }
    let (key, buffer) = (key()?, link::buffer()?);
    let take = |state: &AtomicU8| {
        state.fetch_update(Acquire, Relaxed, |was| (was != TAKEN).then_some(TAKEN)).ok()
    };
    let (index, was) =
        STATES.iter().enumerate().find_map(|(at, state)| Some((at, take(state)?)))?;
    let (slot, state) = (SLOTS.get(index)?, buffer.threads.get(index)?);
    if slot.load(Relaxed).is_null() {
        let Some(memory) = sys::map_zeros(size_of::<Tracker>()) else {
            STATES.get(index)?.store(UNUSED, Release);
            return None;
        };
        slot.store(memory.as_ptr().cast(), Relaxed);
    }
    let slot = slot.load(Relaxed);
    let tid = sys::thread_id();
    // SAFETY: the slot is this thread's now, and a vacant one has been filled before. A tracker is
    // made of integers and flags, so zeros are valid; it is too large for a small thread's stack.
    unsafe {
        if was == UNUSED {
            slot.write_bytes(0, 1);
        }
        (*slot).adopt(index, tid);
    }
    state.tid.store(tid, Relaxed);
    link::send(ThreadName { tid: tid.into(), text: sys::thread_name() });
    key.set(index + 1).then_some(index)
}

extern "C" fn on_thread_exit(value: *mut c_void) {
    let index = (value as usize).wrapping_sub(1);
    let Some(state) = STATES.get(index) else { return };
    // A thread that was cancelled inside a call never cleared `inside_since`.
    link::buffer()
        .and_then(|it| it.threads.get(index))
        .inspect(|it| it.inside_since.store(0, Relaxed));
    state.store(VACANT, Release);
}

pub fn forget_all() {
    key().inspect(|key| _ = key.set(0));
    STATES.iter().for_each(|state| state.store(UNUSED, Relaxed));
}
