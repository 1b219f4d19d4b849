//! Tells gpulat when a host function runs. XLA and Holoscan wait for the GPU in that way.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicI64, AtomicU32, AtomicUsize};

use crate::wire::HostFunctionRan;
use crate::{link, sys};

/// The most host functions that can be timed while they wait to run. Further ones run untimed.
const SLOTS: usize = 1_024;
/// How many slots are tried before a function is left untimed.
const TRIES: usize = 16;

struct Slot {
    /// The program's function, or 0 while the slot is free.
    function: AtomicUsize,
    data: AtomicUsize,
    asked: AtomicI64,
    tid: AtomicU32,
}

static ALL: [Slot; SLOTS] = [const {
    Slot {
        function: AtomicUsize::new(0),
        data: AtomicUsize::new(0),
        asked: AtomicI64::new(0),
        tid: AtomicU32::new(0),
    }
}; SLOTS];
static NEXT: AtomicUsize = AtomicUsize::new(0);

/// Stores the program's function, and returns the index of its slot. The driver is to pass that
/// index to `plain` or `with_status`.
pub fn keep(function: usize, data: usize, tid: u32, asked: i64) -> Option<usize> {
    (0..TRIES).find_map(|_| {
        let index = NEXT.fetch_add(1, Relaxed) % SLOTS;
        let slot = ALL.get(index)?;
        slot.function.compare_exchange(0, function, Acquire, Relaxed).ok()?;
        slot.data.store(data, Relaxed);
        slot.tid.store(tid, Relaxed);
        slot.asked.store(asked, Release);
        Some(index)
    })
}

/// Frees a slot. Returns the program's function, its argument, and the record to send to gpulat.
pub fn release(index: usize) -> Option<(usize, usize, HostFunctionRan)> {
    let slot = ALL.get(index)?;
    let (asked, tid) = (slot.asked.load(Acquire), slot.tid.load(Relaxed).into());
    let data = slot.data.load(Relaxed);
    let function = Some(slot.function.swap(0, Release)).filter(|&function| function != 0)?;
    Some((function, data, HostFunctionRan { asked, tid, ran: sys::now() }))
}

pub extern "C" fn plain(index: usize) {
    if let Some((function, data, ran)) = release(index) {
        link::send(ran);
        // SAFETY: the program gave this address to the driver as a `CUhostFn`.
        let function = unsafe { core::mem::transmute::<usize, extern "C" fn(usize)>(function) };
        function(data);
    }
}

pub extern "C" fn with_status(stream: usize, status: u32, index: usize) {
    type Callback = extern "C" fn(usize, u32, usize);
    if let Some((function, data, ran)) = release(index) {
        link::send(ran);
        // SAFETY: the program gave this address to the driver as a `CUstreamCallback`.
        let function = unsafe { core::mem::transmute::<usize, Callback>(function) };
        function(stream, status, data);
    }
}
