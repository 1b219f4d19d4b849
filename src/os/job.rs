//! Job control, for a program that holds the terminal and has something to do first.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use signal_hook::consts::{SIGCONT, SIGQUIT, SIGTSTP};

/// Notes SIGTSTP, SIGCONT and SIGQUIT. Each method says whether its signal came since it last did.
pub struct JobSignals([Arc<AtomicBool>; 3]);

impl JobSignals {
    pub fn catch() -> Self {
        Self([SIGTSTP, SIGCONT, SIGQUIT].map(|signal| {
            let flag = Arc::new(AtomicBool::new(false));
            // Registering fails only for signals that cannot be caught, and these can.
            let _ = signal_hook::flag::register(signal, Arc::clone(&flag));
            flag
        }))
    }

    pub fn take_stop(&self) -> bool {
        self.0[0].swap(false, Ordering::Relaxed)
    }

    pub fn take_continue(&self) -> bool {
        self.0[1].swap(false, Ordering::Relaxed)
    }

    pub fn take_quit(&self) -> bool {
        self.0[2].swap(false, Ordering::Relaxed)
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
