//! What the hooks do, by the kind of call. `real` makes the call, and is always called once.

use core::sync::atomic::Ordering::Relaxed;

use crate::calls::{Action, Function};
use crate::driver::{self, Handle, NOT_READY, SUCCESS, Status};
use crate::tracker::Request;
use crate::wire::Stream;
use crate::{guard, host_functions, link, names, threads};

/// Where the source's and the destination's memory types are in a `CUDA_MEMCPY2D`, and in a
/// `CUDA_MEMCPY3D`. The unified address of each follows 16 bytes later.
pub const OFFSETS_2D: [usize; 2] = [16, 72];
pub const OFFSETS_3D: [usize; 2] = [32, 120];

/// A field of a structure that the program has passed to the driver.
pub fn field<T>(structure: usize, offset: usize) -> Option<T> {
    // SAFETY: the driver reads the same field, unless the pointer is null.
    (structure != 0).then(|| unsafe { ((structure + offset) as *const T).read_unaligned() })
}

/// The direction of a copy between two unified addresses.
pub fn between(to: usize, from: usize) -> Action {
    direction(|| !driver::is_device_memory(to), || !driver::is_device_memory(from))
}

/// The direction of a copy that is described by a `CUDA_MEMCPY2D` or a `CUDA_MEMCPY3D`.
pub fn planned(plan: usize, [source, destination]: [usize; 2]) -> Action {
    const HOST: u32 = 1;
    const UNIFIED: u32 = 4;
    let is_host = |offset| match field::<u32>(plan, offset) {
        Some(UNIFIED) => field(plan, offset + 16).is_some_and(|at| !driver::is_device_memory(at)),
        kind => kind == Some(HOST),
    };
    direction(|| is_host(destination), || is_host(source))
}

fn direction(to_host: impl FnOnce() -> bool, from_host: impl FnOnce() -> bool) -> Action {
    match () {
        () if link::buffer().is_none() => Action::Copy,
        () if to_host() => Action::Download,
        () if from_host() => Action::Upload,
        () => Action::Copy,
    }
}

/// A synchronous download returns only when the stream's work is complete, so it counts as a wait.
pub fn blocking(action: Action) -> Action {
    if action == Action::Download { Action::WaitForStream } else { action }
}

#[inline]
pub fn launch(
    function: Function,
    kernel: Handle,
    stream: Handle,
    real: impl FnOnce() -> Status,
) -> Status {
    let is_graph = function == Function::GraphLaunch;
    let action = if is_graph { Action::GraphLaunch } else { Action::Launch };
    let Some(mut thread) = threads::enter(function, action) else {
        if let Some(all) = link::buffer().filter(|_| threads::is_untracked()).map(|it| &it.overflow)
        {
            if is_graph { &all.graph_launches } else { &all.launches }.fetch_add(1, Relaxed);
        }
        return real();
    };
    let count = if is_graph { &thread.state.graph_launches } else { &thread.state.launches };
    count.store(count.load(Relaxed) + 1, Relaxed);
    if guard::is_captured(stream) {
        return real();
    }
    thread.before_launch(kernel, stream);
    let status = real();
    thread.after_launch(Request { function, action, stream, object: kernel }, status);
    status
}

/// Any call but a launch or a poll.
#[inline]
pub fn call(
    function: Function,
    action: Action,
    stream: Handle,
    object: Handle,
    real: impl FnOnce() -> Status,
) -> Status {
    let is_captured = stream != 0 && guard::is_captured(stream);
    let Some(mut thread) = threads::enter(function, action).filter(|_| !is_captured) else {
        return real();
    };
    let request = Request { function, action, stream, object };
    thread.before(request);
    let status = real();
    thread.after(request, status);
    status
}

pub fn time(function: Function, action: Action, real: impl FnOnce() -> Status) -> Status {
    call(function, action, 0, 0, real)
}

pub fn unload(function: Function, real: impl FnOnce() -> Status) -> Status {
    let status = time(function, Action::Free, real);
    names::forget_all();
    status
}

/// `created` is where the driver writes the new stream's handle.
pub fn create_stream(created: usize, flags: usize, real: impl FnOnce() -> Status) -> Status {
    const NON_BLOCKING: u32 = 1;
    let status = real();
    if status == SUCCESS
        && let Some(stream) = field::<Handle>(created, 0)
        && let Some(priority) = driver::priority_of(stream)
    {
        let is_non_blocking = flags as u32 & NON_BLOCKING;
        link::send(Stream { handle: stream as u64, priority, is_non_blocking });
    }
    status
}

pub fn poll(
    function: Function,
    action: Action,
    stream: Handle,
    event: Handle,
    real: impl FnOnce() -> Status,
) -> Status {
    let Some(mut thread) = threads::enter(function, action) else { return real() };
    let status = real();
    thread.polled(Request { function, action, stream, object: event }, status);
    thread.state.polled_in_vain.store(if status == NOT_READY { thread.began } else { 0 }, Relaxed);
    status
}

/// The driver is given `relay` in place of the program's function, so that we learn when it runs.
pub fn host_function(
    function: Function,
    stream: Handle,
    (theirs, data): (usize, usize),
    relay: *const (),
    real: impl FnOnce(usize, usize) -> Status,
) -> Status {
    // A graph calls its host functions again and again, but a slot is freed at the first call.
    let runs_once = |_: &_| theirs != 0 && driver::is_capturing(stream) == Some(false);
    let Some(mut thread) = threads::enter(function, Action::HostFunction).filter(runs_once) else {
        return real(theirs, data);
    };
    let request = Request { function, action: Action::HostFunction, stream, object: 0 };
    thread.before(request);
    let slot = host_functions::keep(theirs, data, thread.tid, thread.began);
    let status = match slot {
        Some(slot) => real(relay as usize, slot),
        None => real(theirs, data),
    };
    slot.filter(|_| status != SUCCESS).map(host_functions::release);
    thread.after(request, status);
    status
}
