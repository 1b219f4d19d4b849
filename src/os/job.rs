//! Job control: stopping in good order, and together with a child.

use std::os::unix::process::CommandExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::process::{Pid, WaitId, WaitIdOptions, getpgrp, waitid};
use signal_hook::consts::{SIGCONT, SIGQUIT, SIGTSTP};

use super::helper;

/// Continues its parent as soon as the process `$1` is no longer stopped.
const WAKER: &str = r#"
while kill -0 $PPID; do
    read -r state <"/proc/$1/stat" || state=
    case ${state##*) } in T*) ;; *) kill -CONT $PPID ;; esac
    sleep 0.2 || sleep 1
done"#;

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
    // SAFETY: sending a signal touches no memory.
    by_default_action(SIGTSTP, || _ = unsafe { libc::kill(0, SIGTSTP) });
}

/// Stops this process alone, until it is continued.
pub(super) fn stop_by(signal: i32) {
    // SAFETY: sending a signal touches no memory.
    by_default_action(signal, || _ = unsafe { libc::raise(signal) });
}

/// Stops this process until it or its stopped child is continued. Someone may continue the child
/// alone, so a helper looks out for that. Returns the id that the helper had.
pub(super) fn stop_with(child: u32, signal: i32) -> Option<i32> {
    let mut waker = helper::shell(WAKER).arg(child.to_string()).process_group(0).spawn().ok()?;
    stop_by(signal);
    let _ = waker.kill().and_then(|()| waker.wait());
    waker.id().try_into().ok()
}

/// The signal that has stopped a child since the last call.
pub fn take_stop_of(child: u32) -> Option<i32> {
    let child = WaitId::Pid(Pid::from_raw(child.try_into().ok()?)?);
    waitid(child, WaitIdOptions::STOPPED | WaitIdOptions::NOHANG).ok()??.stopping_signal()
}

pub(super) fn is_in_foreground() -> bool {
    let terminal = std::fs::File::open("/dev/tty");
    terminal.is_ok_and(|terminal| rustix::termios::tcgetpgrp(terminal) == Ok(getpgrp()))
}

fn by_default_action(signal: i32, send: impl FnOnce()) {
    // SAFETY: all-zero bytes are a valid `sigaction`, the default one, and both pointers are to
    // live values. The handler that is put back is the one that was there. SIGSTOP has none.
    unsafe {
        let (default, mut handler) = (std::mem::zeroed(), std::mem::zeroed());
        let replaced = libc::sigaction(signal, &default, &mut handler) == 0;
        send();
        if replaced {
            libc::sigaction(signal, &handler, std::ptr::null_mut());
        }
    }
}
