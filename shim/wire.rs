//! What the shim and gpulat share. Both compile this file, so they always agree.
//!
//! Times are nanoseconds of `CLOCK_MONOTONIC_RAW`, and 0 stands for "unknown". Every type is made
//! of integers alone, so whatever a program writes over the buffer is still a valid value.

// Each side uses one half: the shim writes, and gpulat reads.
#![allow(dead_code)]

use core::sync::atomic::{AtomicI64, AtomicU32, AtomicU64};

/// The most threads that can be timed at once. Further ones only have their launches counted.
pub const THREADS: usize = 256;
/// The ring holds about 43,000 calls, which is a fifth of a second of the fastest loops.
pub const WORDS: usize = 1 << 18;
/// The most kernels that gpulat can ask to have timed often, while it looks for the one that grows.
pub const SUSPECTS: usize = 8;
/// The longest name that is sent, in bytes. C++ templates make longer names, which are cut.
pub const LONGEST_KERNEL_NAME: usize = 4_096;

/// gpulat writes these into the library's file, so that they need no environment variable. Each is
/// a C string.
#[repr(C)]
pub struct Settings {
    pub marker: [u8; 16],
    /// The path of the real driver.
    pub driver: [u8; 512],
    /// The path of the socket that takes each process's buffer.
    pub socket: [u8; 108],
    /// The NVTX range that is the cycle, or empty.
    pub cycle: [u8; 256],
}

pub const SETTINGS_MARKER: [u8; 16] = *b"<gpulat-setting>";

/// One process's shared memory: a ring with many writers and one reader. It starts as zeros.
///
/// A record is its tag and then its words. The tag is written last, and the reader clears what it
/// has read, so a tag other than 0 means that the record is complete.
#[repr(C)]
pub struct Buffer {
    /// How many words have been claimed.
    pub head: Line<AtomicU64>,
    /// How many have been read.
    pub tail: Line<AtomicU64>,
    /// Set by gpulat when it stops reading.
    pub closed: Line<AtomicU32>,
    /// Set by gpulat while it explains stalls, for which it needs the GPU's start of every cycle.
    pub mark_all: Line<AtomicU32>,
    /// Set by gpulat: the kernels to time whenever that is affordable. A zero ends the list.
    pub suspects: Line<[AtomicU64; SUSPECTS]>,
    /// Counts the launches of threads that found no free slot in `threads`.
    pub overflow: ThreadState,
    pub threads: [ThreadState; THREADS],
    pub words: [AtomicU64; WORDS],
}

/// A cache line of its own.
#[repr(C, align(64))]
pub struct Line<T>(pub T);

/// What a thread is doing now. Only that thread writes it. When the thread ends, the next one in
/// this slot carries on with its counts.
#[repr(C, align(64))]
pub struct ThreadState {
    pub launches: AtomicU64,
    pub graph_launches: AtomicU64,
    /// The number of calls that found the ring full, and that no `Lost` record has reported yet.
    pub lost: AtomicU64,
    /// When the driver call in progress began.
    pub inside_since: AtomicI64,
    /// When the thread's latest poll began, if that poll found the work unfinished.
    pub polled_in_vain: AtomicI64,
    /// The thread's latest call: its `Action` in the low byte, and its `Function` in the next.
    pub inside: AtomicU32,
    pub tid: AtomicU32,
}

/// A type that travels through the ring.
///
/// # Safety
/// It is a whole number of words, made of integers without padding.
pub unsafe trait Payload: Copy {
    const TAG: u64;
    const WORDS: usize = size_of::<Self>() / 8;
}

macro_rules! records {
    ($($tag:literal $name:ident $size:literal,)*) => {
        #[derive(Clone, Copy)]
        pub enum Record {
            $($name($name),)*
        }

        $(
            const _: () = assert!(size_of::<$name>() == $size && $size % 8 == 0);
            // SAFETY: the size above is the sum of its fields' sizes.
            unsafe impl Payload for $name {
                const TAG: u64 = $tag;
            }
        )*

        impl Record {
            /// `word` gives the words after the tag. Returns the record, and how many they were.
            pub fn read(tag: u64, word: impl Fn(usize) -> u64) -> Option<(Self, usize)> {
                match tag {
                    $($tag => {
                        let words: [u64; $size / 8] = core::array::from_fn(word);
                        // SAFETY: the sizes are equal, and any bits are valid integers.
                        let payload = unsafe { core::mem::transmute::<[u64; $size / 8], $name>(words) };
                        Some((Self::$name(payload), $size / 8))
                    })*
                    _ => None,
                }
            }
        }
    };
}

records! {
    1 Call 40,
    2 Counters 40,
    3 Mark 56,
    4 HostFunctionRan 24,
    5 Lost 16,
    6 ThreadName 24,
    7 RangeName 160,
    8 Device 152,
    9 KernelName 128,
    10 Stream 16,
}

/// One driver call. It is sent when the call has returned.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Call {
    pub began: i64,
    pub returned: i64,
    pub stream: u64,
    /// The kernel, graph or event. For an upload, its size in bytes if that is known.
    pub object: u64,
    /// The thread's id, which has 22 bits. Above those is the ordinal of the device of its latest
    /// launch, plus one.
    pub thread: u32,
    /// The driver's status.
    pub error: u16,
    /// The numbers of a `Function` and an `Action`.
    pub function: u8,
    pub action: u8,
}

impl Call {
    pub const DEVICE_SHIFT: u32 = 24;
}

/// Linux's running totals for a thread. They are sent just before the call at which they were read.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Counters {
    pub at: i64,
    pub cpu: i64,
    /// How long the thread has lately waited for a core, if it was preempted since the previous
    /// reading. Otherwise it is 0.
    pub queued: i64,
    pub preemptions: u32,
    pub sleeps: u32,
    pub tid: u64,
}

/// An event of ours in one of the program's streams, once the GPU has stamped it.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Mark {
    /// The mark's time on the GPU's clock, counted from the first mark of its chain.
    pub gpu: i64,
    /// When it was put into the stream.
    pub recorded: i64,
    /// The host's clock was between these two when the GPU stamped it.
    pub earliest: i64,
    pub latest: i64,
    /// The start time of the launch call that the mark belongs to.
    pub launch: i64,
    pub tid: u32,
    /// The `ContextTimer` that made the mark. With `chain`, it says which `gpu` times are
    /// comparable.
    pub timer: u32,
    pub chain: u32,
    /// 1 if it follows the launch, and 0 if it precedes it.
    pub is_end: u32,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct HostFunctionRan {
    /// The start time and the thread of the call that queued the function.
    pub asked: i64,
    pub tid: u64,
    pub ran: i64,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Lost {
    pub tid: u64,
    pub calls: u64,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct ThreadName {
    pub tid: u64,
    pub text: [u8; 16],
}

/// An NVTX range that is not the cycle.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct RangeName {
    pub text: [u8; 160],
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Device {
    pub ordinal: i32,
    /// Each is -1 when the driver does not say.
    pub driver_version: i32,
    pub major: i32,
    pub minor: i32,
    pub integrated: i32,
    pub name: [u8; 100],
    pub pci_bus_id: [u8; 32],
}

/// One piece of a kernel's name. The pieces come in order, before the kernel's first call.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct KernelName {
    pub kernel: u64,
    /// Where this piece begins, and the length of the whole name.
    pub offset: u32,
    pub length: u32,
    pub text: [u8; 112],
}

/// Sent when a stream is created.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Stream {
    pub handle: u64,
    /// A lower number is more urgent.
    pub priority: i32,
    /// 1 if the stream does not synchronise with the legacy one.
    pub is_non_blocking: u32,
}
