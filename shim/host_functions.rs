//! Tells gpulat when a host function runs. XLA and Holoscan wait for the GPU in that way.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicI64, AtomicU32, AtomicUsize};

use crate::wire::HostFunctionRan;
use crate::{link, sys};

/// Functions that may be waiting to run at one time. Further ones run untimed.
const PLACES: usize = 1_024;
/// So many places are tried for each.
const TRIES: usize = 16;

struct Place {
    /// 0 while the place is free.
    function: AtomicUsize,
    data: AtomicUsize,
    asked: AtomicI64,
    tid: AtomicU32,
}

static ALL: [Place; PLACES] = [const {
    Place {
        function: AtomicUsize::new(0),
        data: AtomicUsize::new(0),
        asked: AtomicI64::new(0),
        tid: AtomicU32::new(0),
    }
}; PLACES];
static NEXT: AtomicUsize = AtomicUsize::new(0);

/// Returns the number of its place, which the driver is to pass to `plain` or `with_status`.
pub fn keep(function: usize, data: usize, tid: u32, asked: i64) -> Option<usize> {
    (0..TRIES).find_map(|_| {
        let index = NEXT.fetch_add(1, Relaxed) % PLACES;
        let place = ALL.get(index)?;
        place.function.compare_exchange(0, function, Acquire, Relaxed).ok()?;
        place.data.store(data, Relaxed);
        place.tid.store(tid, Relaxed);
        place.asked.store(asked, Release);
        Some(index)
    })
}

/// Frees a place. Returns the program's function and its argument, and what to tell gpulat.
pub fn release(index: usize) -> Option<(usize, usize, HostFunctionRan)> {
    let place = ALL.get(index)?;
    let (asked, tid) = (place.asked.load(Acquire), place.tid.load(Relaxed).into());
    let data = place.data.load(Relaxed);
    let function = Some(place.function.swap(0, Release)).filter(|&function| function != 0)?;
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
