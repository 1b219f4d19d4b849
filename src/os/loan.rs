//! Lends the terminal to a program in another process group, which has stopped to ask something.

use std::io;

use rustix::process::{Pid, Signal, getpgrp, kill_process_group};
use rustix::termios::{LocalModes, OptionalActions, Termios, tcgetattr, tcsetattr, tcsetpgrp};

/// Dropping it takes the terminal back, with the modes that it had.
pub struct Loan {
    group: Pid,
    modes: Termios,
    stage: Stage,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Open,
    /// The echo is off, as it is for a password.
    Secret,
    Answered,
}

impl Loan {
    /// Continues the group that `leader` leads. The terminal must be in its ordinary modes.
    pub fn to(leader: u32) -> io::Result<Self> {
        let group =
            leader.try_into().ok().and_then(Pid::from_raw).ok_or(io::ErrorKind::NotFound)?;
        let loan = Self { group, modes: tcgetattr(io::stdin())?, stage: Stage::Open };
        tcsetpgrp(io::stdin(), group)?;
        kill_process_group(group, Signal::CONT)?;
        Ok(loan)
    }

    /// Whether the program has read a password and put the modes back. Call it often.
    pub fn is_answered(&mut self) -> bool {
        let Ok(now) = tcgetattr(io::stdin()) else { return true };
        let (by_lines, echoes) = (LocalModes::ICANON, LocalModes::ECHO);
        // A program reads the modes before the terminal stops it. It then sets what it read, which
        // is the dashboard's raw mode: once to hide the password, and once more when it has it.
        let is_raw = !now.local_modes.intersects(by_lines | LocalModes::ISIG);
        match self.stage {
            Stage::Open if is_raw => {
                let mut hidden = self.modes.clone();
                hidden.local_modes -= echoes;
                from_background(|| _ = tcsetattr(io::stdin(), OptionalActions::Now, &hidden));
                self.stage = Stage::Secret;
            }
            Stage::Open if !now.local_modes.contains(echoes) => self.stage = Stage::Secret,
            Stage::Secret if is_raw || now.local_modes.contains(echoes) => {
                self.stage = Stage::Answered
            }
            _ => {}
        }
        self.stage == Stage::Answered
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        // If these fail, there is no terminal or no program left.
        from_background(|| _ = tcsetpgrp(io::stdin(), getpgrp()));
        let _ = tcsetattr(io::stdin(), OptionalActions::Now, &self.modes);
        let _ = kill_process_group(self.group, Signal::CONT);
    }
}

/// The terminal lets a process in the background change it only while SIGTTOU is blocked.
fn from_background(change: impl FnOnce()) {
    // SAFETY: all-zero bytes are an empty set of signals, and the old mask is put back.
    unsafe {
        let (mut blocked, mut before) = (std::mem::zeroed(), std::mem::zeroed());
        libc::sigaddset(&mut blocked, libc::SIGTTOU);
        libc::pthread_sigmask(libc::SIG_BLOCK, &blocked, &mut before);
        change();
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, std::ptr::null_mut());
    }
}
