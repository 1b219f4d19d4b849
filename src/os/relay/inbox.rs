//! One stream of notes: the signals that this process catches, and those that the witness reports.
//!
//! The handler is our own, because signal-hook merges repeats, loses a queued signal's value and
//! refuses SIGSEGV.

use std::ffi::c_void;
use std::io::{self, BufRead, BufReader, Cursor, PipeWriter, Write};
use std::os::fd::IntoRawFd;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering::Relaxed};
use std::thread;
use std::time::Instant;

use crossbeam_channel::{Receiver, unbounded};
use libc::{SIGBUS, SIGFPE, SIGILL, SIGINT, SIGSEGV, SIGSYS, SIGTRAP, SIGXCPU};
use rustix::fs::{OFlags, fcntl_setfl};

static PIPE: AtomicI32 = AtomicI32::new(-1);
pub static INTERRUPTED: AtomicBool = AtomicBool::new(false);
pub static INTERRUPTED_BY_TERMINAL: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy, Debug)]
pub struct Caught {
    pub signal: i32,
    pub at: Instant,
    /// Absent when the kernel sent it.
    pub sender: Option<i32>,
    /// What `sigqueue` sent with it.
    pub value: Option<usize>,
}

pub enum Note {
    Caught(Caught),
    Witnessed(i32),
    /// The witness has reported all that it got before it was asked.
    Answer,
}

/// Catches `signals` from now on. The witness writes its lines into the pipe that this returns.
pub fn open(signals: &[i32]) -> io::Result<(Receiver<Note>, PipeWriter)> {
    let (reader, writer) = io::pipe()?;
    fcntl_setfl(&writer, OFlags::NONBLOCK)?;
    PIPE.store(writer.try_clone()?.into_raw_fd(), Relaxed);
    let (sender, notes) = unbounded();
    thread::Builder::new().name("signals".to_owned()).spawn(move || {
        // The program inherits a blocked signal and may wait for it, so one thread must take it.
        // SAFETY: all-zero bytes are an empty set of signals.
        unsafe {
            libc::pthread_sigmask(libc::SIG_SETMASK, &std::mem::zeroed(), std::ptr::null_mut())
        };
        let lines = BufReader::new(reader).lines().map_while(Result::ok);
        lines.filter_map(|line| parse(&line)).try_for_each(|note| sender.send(note).ok())
    })?;
    for &signal in signals {
        // SAFETY: zeros are a valid `sigaction`, and `note` does only what a handler may do. An
        // emulator refuses the signals that it keeps for itself, and those then never come.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            action.sa_sigaction = note as *const () as usize;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART | libc::SA_ONSTACK;
            libc::sigfillset(&mut action.sa_mask);
            libc::sigaction(signal, &action, std::ptr::null_mut());
        }
    }
    Ok((notes, writer))
}

extern "C" fn note(signal: i32, details: &libc::siginfo_t, _context: *mut c_void) {
    let by_kernel = details.si_code > 0;
    // SAFETY: the kernel has filled in all of `details`. `signal`, `raise`, `getpid` and `write`
    // may be called in a handler, formatting integers allocates nothing, and `errno` is put back.
    unsafe {
        if by_kernel && [SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS].contains(&signal) {
            // The fault is gpulat's own.
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
            return;
        }
        // A closed pipe or a limit that gpulat has met is none of the program's business.
        if if by_kernel { signal == SIGXCPU } else { details.si_pid() == libc::getpid() } {
            return;
        }
        if signal == SIGINT {
            INTERRUPTED.store(true, Relaxed);
            INTERRUPTED_BY_TERMINAL.fetch_or(by_kernel, Relaxed);
        }
        let (sender, value) = (details.si_pid(), details.si_value().sival_ptr as usize);
        let mut line = Cursor::new([0_u8; 64]);
        let _ = writeln!(line, "{signal} {} {sender} {value}", details.si_code);
        let error = *libc::__errno_location();
        libc::write(PIPE.load(Relaxed), line.get_ref().as_ptr().cast(), line.position() as usize);
        *libc::__errno_location() = error;
    }
}

fn parse(line: &str) -> Option<Note> {
    match line.split_whitespace().collect::<Vec<_>>()[..] {
        [] => Some(Note::Answer),
        [signal] => signal.parse().ok().map(Note::Witnessed),
        [signal, code, sender, value] => {
            let code: i32 = code.parse().ok()?;
            Some(Note::Caught(Caught {
                signal: signal.parse().ok()?,
                at: Instant::now(),
                sender: sender.parse().ok().filter(|_| code <= 0),
                value: value.parse().ok().filter(|_| code == libc::SI_QUEUE),
            }))
        }
        _ => None,
    }
}
