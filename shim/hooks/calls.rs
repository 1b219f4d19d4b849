//! What the hooks do, by the kind of call. `real` makes the call, and is always called once.

use core::ffi::{CStr, c_char};
use core::sync::atomic::Ordering::Relaxed;

use crate::driver::{self, Handle, SUCCESS, Status};
use crate::tracker::Target;
use crate::wire::{Call, Name, Record};
use crate::{guard, link, threads};

/// A field of a structure that the program has passed to the driver.
pub fn field<T>(structure: usize, offset: usize) -> Option<T> {
    // SAFETY: the driver reads the same field, unless the pointer is null.
    (structure != 0).then(|| unsafe { ((structure + offset) as *const T).read_unaligned() })
}

/// Whether the destination of a `CUDA_MEMCPY2D` is host memory.
pub fn is_to_host(plan: usize) -> bool {
    match field::<u32>(plan, 72) {
        Some(1) => true,
        Some(4) => field(plan, 88).is_some_and(|unified| !driver::is_device_memory(unified)),
        _ => false,
    }
}

#[inline]
pub fn launch(
    call: Call,
    function: Handle,
    stream: Handle,
    real: impl FnOnce() -> Status,
) -> Status {
    let graph = call == Call::GraphLaunch;
    let Some(mut thread) = threads::enter(Some(call)) else {
        if let Some(all) = link::buffer().filter(|_| threads::is_untracked()).map(|it| &it.overflow)
        {
            if graph { &all.graph_launches } else { &all.launches }.fetch_add(1, Relaxed);
        }
        return real();
    };
    let count = if graph { &thread.state.graph_launches } else { &thread.state.launches };
    count.store(count.load(Relaxed) + 1, Relaxed);
    let entered = thread.at;
    thread.launch((call, function, stream), entered, real)
}

#[inline]
pub fn wait(call: Call, target: Target, real: impl FnOnce() -> Status) -> Status {
    let Some(mut thread) = threads::enter(Some(call)) else { return real() };
    let entered = thread.at;
    thread.wait((call, target), entered, real)
}

pub fn poll(call: Call, target: Target, real: impl FnOnce() -> Status) -> Status {
    let Some(mut thread) = threads::enter(Some(call)) else { return real() };
    let entered = thread.at;
    thread.poll((call, target), entered, real)
}

pub fn time(call: Call, real: impl FnOnce() -> Status) -> Status {
    let Some(mut thread) = threads::enter(Some(call)) else { return real() };
    let entered = thread.at;
    thread.time(call, entered, real)
}

/// A `synchronous` copy returns only when a download is complete.
pub fn copy(
    call: Call,
    is_download: impl FnOnce() -> bool,
    stream: Handle,
    synchronous: bool,
    real: impl FnOnce() -> Status,
) -> Status {
    let Some(mut thread) = threads::enter(Some(call)) else { return real() };
    let entered = thread.at;
    match (thread.has_open_burst() && is_download(), synchronous) {
        (true, true) => thread.wait((call, Target::Stream(stream)), entered, real),
        (true, false) => thread.download((call, stream), entered, real),
        (false, _) => thread.time(call, entered, real),
    }
}

pub fn record(event: Handle, stream: Handle, real: impl FnOnce() -> Status) -> Status {
    let Some(mut thread) = threads::enter(None) else { return real() };
    let entered = thread.at;
    thread.event_recorded(event, stream, entered);
    real()
}

pub fn join(stream: Handle, event: Handle, real: impl FnOnce() -> Status) -> Status {
    let Some(mut thread) = threads::enter(None) else { return real() };
    let entered = thread.at;
    thread.stream_waits(stream, event, entered);
    real()
}

/// A capture takes long, and is no part of the burst before it.
pub fn begin_capture(real: impl FnOnce() -> Status) -> Status {
    if let Some(mut thread) = threads::enter(None) {
        thread.flush();
    }
    guard::begin_capture(real)
}

/// Before CUDA 12.3, this is the only place where a kernel's name can be seen.
pub fn get_function(function: usize, name: usize, real: impl FnOnce() -> Status) -> Status {
    let status = time(Call::ModuleGetFunction, real);
    if status == SUCCESS
        && name != 0
        && !driver::tells_names()
        && let Some(function) = field(function, 0)
    {
        // SAFETY: the driver has just read the name as a C string.
        let name = unsafe { CStr::from_ptr(name as *const c_char) }.to_bytes();
        link::send(Record::Name(Name { function, text: link::text(name.iter().copied()) }));
    }
    status
}
