//! Requests to end the process, and the signals that it was started with.

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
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

/// A bit for each signal that gpulat was started with ignored.
static IGNORED_AT_START: AtomicU64 = AtomicU64::new(0);

/// It runs before `main`, and so before Rust ignores SIGPIPE.
#[used]
#[unsafe(link_section = ".init_array")]
static NOTE_IGNORED: extern "C" fn() = {
    extern "C" fn note() {
        // SAFETY: all-zero bytes are a valid `sigaction`, a null action only reads the current
        // one, and the default action is no code of ours.
        unsafe {
            for signal in 1..=64 {
                let mut current: libc::sigaction = std::mem::zeroed();
                libc::sigaction(signal, std::ptr::null(), &mut current);
                let ignored = current.sa_sigaction == libc::SIG_IGN;
                IGNORED_AT_START.fetch_or(u64::from(ignored) << (signal - 1), Ordering::Relaxed);
            }
            // While this one is ignored, a child's status is lost.
            libc::signal(libc::SIGCHLD, libc::SIG_DFL);
        }
    }
    note
};

fn is_ignored(signal: i32) -> bool {
    IGNORED_AT_START.load(Ordering::Relaxed) >> (signal - 1) & 1 == 1
}

/// Gives the child its signals as gpulat got them. systemd starts services with SIGPIPE ignored.
pub fn bequeath(command: &mut Command) {
    // SAFETY: `signal` may be called between `fork` and `exec`, and ignoring is no code of ours.
    unsafe {
        command.pre_exec(|| {
            (1..=64)
                .filter(|&it| is_ignored(it))
                .for_each(|it| _ = libc::signal(it, libc::SIG_IGN));
            Ok(())
        });
    }
}

/// Ends the process by this signal, without a core dump that could replace the program's. It
/// returns in a container's first process, which its own signals cannot end.
pub fn die_by(signal: i32) {
    let _ = rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable);
    // SAFETY: the default action is no code of ours, and all-zero bytes are an empty set.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::pthread_sigmask(libc::SIG_SETMASK, &std::mem::zeroed(), std::ptr::null_mut());
        libc::raise(signal);
    }
}
