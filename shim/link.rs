//! The connection to gpulat: a buffer that this process writes and gpulat reads.

use core::cell::UnsafeCell;
use core::ptr::{NonNull, null_mut};
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64};

use crate::sys;
use crate::wire::{Buffer, Payload, SETTINGS_MARKER, Settings, WORDS};

struct Patched(UnsafeCell<Settings>);

// SAFETY: it is written in the file, and only read in the process.
unsafe impl Sync for Patched {}

static SETTINGS: Patched = Patched(UnsafeCell::new(Settings {
    marker: SETTINGS_MARKER,
    driver: [0; 512],
    socket: [0; 108],
    cycle: [0; 256],
}));

static BUFFER: AtomicPtr<Buffer> = AtomicPtr::new(null_mut());
static TRIED: AtomicBool = AtomicBool::new(false);
static SETTLED: AtomicBool = AtomicBool::new(false);
/// A bit for each device that gpulat has been told about.
pub static DEVICES_SENT: AtomicU64 = AtomicU64::new(0);

#[inline]
pub fn settings() -> &'static Settings {
    // SAFETY: nothing writes it. The compiler must not assume that it still holds the zeros above.
    unsafe { &*core::hint::black_box(SETTINGS.0.get()) }
}

/// Absent when gpulat could not be reached, or has stopped reading.
#[inline]
pub fn buffer() -> Option<&'static Buffer> {
    // SAFETY: the mapping stays for the life of the process, and zeros are a valid buffer.
    let buffer = unsafe { BUFFER.load(Acquire).as_ref() }.or_else(attach)?;
    (buffer.closed.0.load(Relaxed) == 0).then_some(buffer)
}

#[cold]
fn attach() -> Option<&'static Buffer> {
    if !SETTLED.load(Acquire) {
        if TRIED.swap(true, Relaxed) {
            // Another thread is attaching. This call goes unmeasured rather than wait for it.
            return None;
        }
        let memory = sys::share_memory(settings().socket, size_of::<Buffer>());
        BUFFER.store(memory.map_or(null_mut(), |memory| memory.as_ptr().cast()), Release);
        SETTLED.store(true, Release);
    }
    // SAFETY: as in `buffer`.
    unsafe { BUFFER.load(Acquire).as_ref() }
}

/// For a forked child, which has one thread and must not write into its parent's buffer.
pub fn detach() {
    if let Some(memory) = NonNull::new(BUFFER.swap(null_mut(), Relaxed)) {
        // SAFETY: the only thread is in `fork`, and the threads' states have been forgotten.
        unsafe { sys::unmap(memory.cast(), size_of::<Buffer>()) };
    }
    TRIED.store(false, Relaxed);
    SETTLED.store(false, Relaxed);
    DEVICES_SENT.store(0, Relaxed);
}

/// Whether the ring has room to spare. It fills up if gpulat falls behind or has been killed.
pub fn has_room() -> bool {
    buffer()
        .is_some_and(|buffer| backlog(buffer, buffer.head.0.load(Relaxed)) < WORDS as i64 * 7 / 8)
}

/// The number of words that gpulat has not read. It is negative when `head` is stale.
fn backlog(buffer: &Buffer, head: u64) -> i64 {
    head.wrapping_sub(buffer.tail.0.load(Acquire)) as i64
}

pub fn wants_all_marks() -> bool {
    buffer().is_some_and(|buffer| buffer.mark_all.0.load(Relaxed) != 0)
}

/// Returns false when the ring is full. The record is then dropped.
#[inline]
pub fn send<P: Payload>(record: P) -> bool {
    let Some(buffer) = buffer() else { return true };
    let length = P::WORDS as u64 + 1;
    let next = |head| (backlog(buffer, head + length) <= WORDS as i64).then_some(head + length);
    let Ok(position) = buffer.head.0.fetch_update(Relaxed, Relaxed, next) else { return false };
    let word = |offset: usize| buffer.words.get((position as usize).wrapping_add(offset) % WORDS);
    for index in 0..P::WORDS {
        // SAFETY: a payload is that many words of integers.
        let value = unsafe { (&raw const record).cast::<u64>().add(index).read_unaligned() };
        word(index + 1).inspect(|word| word.store(value, Relaxed));
    }
    word(0).inspect(|word| word.store(P::TAG, Release));
    // gpulat cleared the next words, so they are in its core's cache. Fetching them now saves the
    // next record that wait.
    word(length as usize + 15).inspect(|word| prefetch(word));
    true
}

#[inline]
fn prefetch(word: &AtomicU64) {
    // SAFETY: a prefetch changes nothing, and every x86-64 processor accepts this one.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        core::arch::asm!("prefetchw [{}]", in(reg) word, options(nostack, readonly))
    };
    // SAFETY: a prefetch changes nothing.
    #[cfg(target_arch = "aarch64")]
    unsafe {
        core::arch::asm!("prfm pstl1keep, [{}]", in(reg) word, options(nostack, readonly))
    };
}

/// The start of a C string, with a zero byte after it.
pub fn text<const SIZE: usize>(bytes: impl Iterator<Item = u8>) -> [u8; SIZE] {
    let mut text = [0; SIZE];
    text.iter_mut().zip(bytes.take(SIZE - 1)).for_each(|(to, from)| *to = from);
    text
}
