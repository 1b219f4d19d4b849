//! Requests to end the process.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};

/// Notes Ctrl-C, SIGTERM and SIGHUP, so that work can end in order.
#[derive(Clone, Debug)]
pub struct Interrupt(Arc<AtomicBool>);

impl Interrupt {
    pub fn catch() -> Self {
        let flag = Arc::new(AtomicBool::new(false));
        for signal in requests_to_end() {
            // Registering fails only for signals that cannot be caught, and these can.
            let _ = signal_hook::flag::register(signal, Arc::clone(&flag));
        }
        Self(flag)
    }

    /// For a command that leaves signals to someone else.
    pub fn never() -> Self {
        Self(Arc::default())
    }

    pub fn raised(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    /// Sleeps until `remaining` says zero or a signal comes. It wakes as seldom as it can, since
    /// another gpulat finds culprits by their wake-ups.
    pub fn sleep(&self, remaining: impl Fn() -> Duration) {
        // Another thread may take the signal, and then this one is not woken.
        const LONGEST: Duration = Duration::from_secs(1);
        while !self.raised() && !remaining().is_zero() {
            let Ok(time) = remaining().min(LONGEST).try_into() else { return };
            let _ = rustix::thread::nanosleep(&time);
        }
    }
}

/// Makes a write beyond `ulimit -f` fail with an error instead of killing the process. This is a
/// handler, because the programs that we start would inherit an ignored signal.
pub fn survive_file_size_limit() {
    if !is_ignored(SIGXFSZ) {
        let _ = signal_hook::flag::register(SIGXFSZ, Arc::default());
    }
}

/// Returns a function that blocks until the process is asked to end.
pub fn interrupt_waiter() -> std::io::Result<impl FnOnce() + Send> {
    let mut signals = signal_hook::iterator::Signals::new(requests_to_end())?;
    Ok(move || _ = signals.forever().next())
}

fn requests_to_end() -> impl Iterator<Item = i32> {
    // `nohup` ignores SIGHUP so that a run outlives the connection; a handler would undo it.
    [SIGINT, SIGTERM, SIGHUP].into_iter().filter(|&signal| signal != SIGHUP || !is_ignored(signal))
}

pub(super) fn is_ignored(signal: i32) -> bool {
    // SAFETY: all-zero bytes are a valid `sigaction`, and a null action only reads the current one.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut current) == 0
            && current.sa_sigaction == libc::SIG_IGN
    }
}
