//! What the shim and gpulat share. Both compile this file, so they always agree.
//!
//! Times are nanoseconds of `CLOCK_MONOTONIC_RAW`, and 0 stands for "unknown". Every type is made
//! of integers alone, so whatever a program writes over the buffer is still a valid value.

// Each side uses one half: the shim writes, and gpulat reads.
#![allow(dead_code)]

use core::sync::atomic::{AtomicI64, AtomicU32, AtomicU64};

/// Threads that call the driver at one time. Further ones only have their launches counted.
pub const THREADS: usize = 256;
/// A sixth of a second of the fastest loops.
pub const SLOTS: usize = 16_384;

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
#[repr(C)]
pub struct Buffer {
    /// How many slots have been claimed.
    pub head: Line<AtomicU64>,
    /// How many have been read.
    pub tail: Line<AtomicU64>,
    /// Set by gpulat when it stops reading.
    pub closed: Line<AtomicU32>,
    pub dropped_bursts: Line<AtomicU64>,
    /// The launches of threads that found no place in `threads`.
    pub overflow: ThreadState,
    pub threads: [ThreadState; THREADS],
    pub slots: [Slot; SLOTS],
}

/// A cache line of its own.
#[repr(C, align(64))]
pub struct Line<T>(pub T);

/// Written by one thread at a time. The counts carry over to the next thread in this place.
#[repr(C, align(64))]
pub struct ThreadState {
    pub launches: AtomicU64,
    pub graph_launches: AtomicU64,
    /// When the driver call in progress began.
    pub inside_since: AtomicI64,
    /// Its `Call`.
    pub inside: AtomicU32,
    pub tid: AtomicU32,
    /// Its `pthread_self`, by which Python before 3.11 knows it.
    pub pthread: AtomicU64,
}

#[repr(C, align(64))]
pub struct Slot {
    /// The slot's position in the stream plus one, once the record is complete.
    pub sequence: AtomicU64,
    pub record: core::cell::UnsafeCell<Packed>,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Packed(u64, Payload);

macro_rules! records {
    ($($tag:literal $field:ident: $name:ident,)*) => {
        #[derive(Clone, Copy)]
        pub enum Record {
            $($name($name),)*
        }

        #[repr(C)]
        #[derive(Clone, Copy)]
        union Payload {
            $($field: $name,)*
        }

        impl Record {
            #[inline(always)]
            pub fn pack(self) -> Packed {
                match self {
                    $(Self::$name($field) => Packed($tag, Payload { $field }),)*
                }
            }

            pub fn unpack(Packed(tag, payload): Packed) -> Option<Self> {
                match tag {
                    // SAFETY: the tag names the field, and any bits are valid integers.
                    $($tag => Some(Self::$name(unsafe { payload.$field })),)*
                    _ => None,
                }
            }
        }
    };
}

records! {
    1 burst: Burst,
    2 mark: Mark,
    3 wait: Wait,
    4 chore: Chore,
    5 name: Name,
    6 device: Device,
}

/// A thread's launches in one context, up to the wait for them.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Burst {
    /// The same for bursts that launch the same functions in the same order.
    pub hash: u64,
    pub first_function: u64,
    pub submit: i64,
    pub first_returned: i64,
    pub returned: i64,
    /// Unknown when the burst ended before a wait of its own thread covered it.
    pub done: i64,
    /// When the next burst began, if that is what ended this one.
    pub next: i64,
    pub context: u64,
    /// A wait for either of these streams can still finish it.
    pub awaited: [u64; 2],
    pub driver: i64,
    pub waiting: i64,
    pub slowest: Timed,
    pub before: Timed,
    pub usage: Usage,
    pub tid: u32,
    /// With `number`, it ties the burst to its marks.
    pub lane: u32,
    pub number: u32,
    pub launches: u32,
    pub graph_launches: u32,
    /// The device's ordinal, or -1.
    pub device: i16,
    /// How many marks follow the last launch.
    pub end_marks: u8,
    pub flags: u8,
}

impl Burst {
    /// A mark precedes the first launch.
    pub const MARKED: u8 = 1;
    /// It was ended for its size alone.
    pub const CUT: u8 = 2;
}

/// A `Call` and its length in one word.
#[repr(transparent)]
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Timed(i64);

impl Timed {
    pub fn new(call: Call, took: i64) -> Self {
        Self(took.max(1) << 8 | call as i64)
    }

    pub fn get(self) -> Option<(Call, i64)> {
        Some((Call::from_number(self.0 as u8 as u32)?, self.0 >> 8)).filter(|_| self.0 > 0)
    }
}

/// The growth of a thread's counters during the time `over`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub over: i64,
    pub cpu: i64,
    pub preemptions: u32,
    pub sleeps: u32,
}

/// An event of ours in one of the program's streams, once the GPU has stamped it.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Mark {
    /// Counted on the GPU's clock from the first mark of its chain.
    pub gpu: i64,
    /// When it was put into the stream.
    pub recorded: i64,
    /// The host's clock was between these two when the GPU stamped it.
    pub earliest: i64,
    pub latest: i64,
    pub lane: u32,
    pub chain: u32,
    pub burst: u32,
    /// The burst's launches before it, graphs included: 0 at the start.
    pub after: u32,
}

/// A wait that returned, and that may finish bursts which their own threads did not.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Wait {
    pub context: u64,
    /// 0 for all the streams of the context.
    pub stream: u64,
    /// What was launched before this time is complete.
    pub covers: i64,
    pub returned: i64,
}

/// An allocation, a free or a load. These hold locks that other threads' launches need.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Chore {
    pub began: i64,
    pub returned: i64,
    pub tid: u32,
    pub call: u32,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Name {
    /// 0 for the name of an NVTX range that is not the cycle.
    pub function: u64,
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
    pub name: [u8; 96],
    pub pci_bus_id: [u8; 32],
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CallKind {
    Launch,
    Copy,
    Wait,
    Allocate,
    Free,
    Load,
}

macro_rules! calls {
    ($($kind:ident: $($name:ident)*;)*) => {
        /// The driver functions that are timed, without "cu" and versions.
        #[repr(u8)]
        #[derive(Clone, Copy, PartialEq, Eq)]
        pub enum Call {
            $($($name,)*)*
        }

        impl Call {
            pub fn from_number(number: u32) -> Option<Self> {
                [$($(Self::$name,)*)*].get(number as usize).copied()
            }

            pub fn name(self) -> &'static str {
                match self {
                    $($(Self::$name => concat!("cu", stringify!($name)),)*)*
                }
            }

            pub fn kind(self) -> CallKind {
                match self {
                    $($(Self::$name)|* => CallKind::$kind,)*
                }
            }
        }
    };
}

calls! {
    Launch: LaunchKernel LaunchKernelEx LaunchCooperativeKernel GraphLaunch;
    Copy: Memcpy MemcpyAsync MemcpyHtoD MemcpyHtoDAsync MemcpyDtoDAsync Memcpy2D Memcpy2DUnaligned
        Memcpy2DAsync;
    Wait: StreamSynchronize CtxSynchronize EventSynchronize StreamQuery EventQuery MemcpyDtoH
        MemcpyDtoHAsync;
    Allocate: MemAlloc MemAllocPitch MemAllocManaged MemAllocHost MemHostAlloc MemHostRegister
        MemCreate MemMap MemSetAccess MemAllocAsync MemAllocFromPoolAsync;
    Free: MemFree MemFreeHost MemHostUnregister MemRelease MemUnmap MemFreeAsync ModuleUnload;
    Load: ModuleLoad ModuleLoadData ModuleLoadDataEx ModuleLoadFatBinary ModuleGetFunction
        LibraryLoadData LibraryLoadFromFile LibraryGetModule KernelGetFunction GraphInstantiate
        GraphInstantiateWithFlags GraphInstantiateWithParams;
}

const _: () = assert!(size_of::<Slot>() == 192);
