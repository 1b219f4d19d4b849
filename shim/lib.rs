//! The shim: the library that `gpulat watch` puts inside a program.
//!
//! It stands in for `libcuda.so.1`, defines only the functions that it times, and depends on the
//! real driver for the rest. It starts no thread, allocates nothing, keeps no file open, launches
//! no kernel and never waits for gpulat. It reports each call, and leaves it to gpulat to find the
//! program's cycles in them. `build.rs` compiles it, and the binary carries the result.
//!
//! Three terms are used throughout. A *run* is a thread's launches up to a wait or a pause. A
//! *mark* is a CUDA event that the shim records before or after a launch, to learn when the GPU got
//! there. A thread's *busy time* is the time that it has spent in runs; marks are limited to a
//! small share of it.
//!
//! A panic would end the user's program, so no code here may be able to panic. A test checks that
//! the compiled library has no way to abort.

#![no_std]
#![allow(unsafe_code)]
#![deny(clippy::indexing_slicing, clippy::panic, clippy::expect_used)]

mod budget;
mod calls;
mod context_timer;
mod counters;
mod driver;
mod event_cost;
mod guard;
mod hooks;
mod host_functions;
mod kernel_timer;
mod link;
mod marks;
mod names;
mod nvtx;
mod resolver;
mod stopwatch;
mod sys;
mod threads;
mod tracker;
mod wire;

// Cargo builds this only to check it, with unwinding, which needs the standard library.
#[cfg(not(panic = "abort"))]
extern crate std;

#[cfg(panic = "abort")]
#[panic_handler]
fn on_panic(_: &core::panic::PanicInfo) -> ! {
    unsafe extern "C" {
        safe fn abort() -> !;
    }
    abort()
}

#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = on_load;

extern "C" fn on_load() {
    if let Some(library) = sys::Library::loaded(&link::settings().driver) {
        driver::load(&library);
        hooks::load(&library);
        resolver::load(&library);
    }
    sys::after_fork_in_child(on_fork);
}

/// Clears the parent's state in a forked child, which gpulat then sees as a new process.
extern "C" fn on_fork() {
    threads::forget_all();
    guard::forget_other_threads();
    names::forget_all();
    link::detach();
}
