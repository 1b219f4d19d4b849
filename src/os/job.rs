//! Job control: Ctrl-Z, for a program that has something to do first.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use signal_hook::consts::SIGTSTP;

/// Notes SIGTSTP instead of stopping on it.
pub struct StopRequests(Arc<AtomicBool>);

impl StopRequests {
    pub fn catch() -> Self {
        let flag = Arc::new(AtomicBool::new(false));
        // Registering fails only for signals that cannot be caught, and this one can.
        let _ = signal_hook::flag::register(SIGTSTP, Arc::clone(&flag));
        Self(flag)
    }

    pub fn take(&self) -> bool {
        self.0.swap(false, Ordering::Relaxed)
    }
}

/// Stops the whole job as the terminal would, until it is continued. Call it on the main thread.
///
/// Unlike SIGSTOP, this does nothing when there is no shell that could continue the job.
pub fn stop() {
    // SAFETY: all-zero bytes are a valid `sigaction`, the default one, and both pointers are to
    // live values. The handler that is put back is the one that was there.
    unsafe {
        let (default, mut handler) = (std::mem::zeroed(), std::mem::zeroed());
        if libc::sigaction(SIGTSTP, &default, &mut handler) == 0 {
            libc::kill(0, SIGTSTP);
            libc::sigaction(SIGTSTP, &handler, std::ptr::null_mut());
        }
    }
}
