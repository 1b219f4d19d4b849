//! Passes signals on to a child, so that it gets each of them once, and stops when the child does.

mod inbox;
mod witness;

use std::collections::VecDeque;
use std::io;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use crossbeam_channel::Receiver;
use libc::{SIGCHLD, SIGCONT, SIGINT, SIGKILL, SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU, SIGWINCH};
use rustix::process::getppid;

pub use self::inbox::Caught;
use self::inbox::Note;
use self::witness::Witness;
use super::job;

/// systemd signals the main process first and the others one by one, so a signal waits this long
/// for the witness to get it too.
const DELAY: Duration = Duration::from_millis(60);
/// On a busy machine, the witness or our own handler may run this much later than the other.
const PATIENCE: Duration = Duration::from_secs(1);
const STOPS: [i32; 3] = [SIGTSTP, SIGTTIN, SIGTTOU];

static PASSED_ON_INTERRUPT: AtomicBool = AtomicBool::new(false);

/// The child that gets the signals.
pub trait Addressee: Send + 'static {
    /// Absent once it has ended.
    fn running_pid(&self) -> Option<u32>;

    fn started(&self) -> Instant;

    fn deliver(&self, caught: Caught, group_had_it: bool);
}

/// Whose the terminal is, and with it job control.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TerminalOwner {
    Child,
    Dashboard,
}

/// Catches every signal that can be caught. Start it before the child, and before other handlers.
pub struct Relay {
    notes: Receiver<Note>,
    witness: Option<Witness>,
    owner: TerminalOwner,
    waiting: VecDeque<Waiting>,
    /// Reports of the witness that came before the signal did.
    early_reports: Vec<(i32, Instant)>,
    /// The last signal of job control asked us to stop.
    asked_to_stop: bool,
    /// A child of ours has changed its state since we last looked.
    child_changed: bool,
    /// The helper whose SIGCONT is meant for gpulat alone.
    waker: Option<i32>,
}

struct Waiting {
    caught: Caught,
    due: Instant,
    /// One report of the witness is counted for it.
    matched: bool,
    /// The witness merges repeats, so a report covers all of its kind that wait.
    group_had_it: bool,
}

impl Relay {
    pub fn catch(owner: TerminalOwner) -> io::Result<Self> {
        let of_terminal =
            |signal: &i32| STOPS.contains(signal) || [SIGCONT, SIGWINCH].contains(signal);
        let signals: Vec<_> = (1..32)
            .chain(libc::SIGRTMIN()..=libc::SIGRTMAX())
            .filter(|signal| ![SIGKILL, SIGSTOP].contains(signal))
            .filter(|signal| owner == TerminalOwner::Child || !of_terminal(signal))
            .collect();
        let (notes, reports) = inbox::open(&signals)?;
        let mut relay = Self {
            notes,
            witness: Witness::start(&signals, reports).ok(),
            owner,
            waiting: VecDeque::new(),
            early_reports: Vec::new(),
            asked_to_stop: false,
            child_changed: false,
            waker: None,
        };
        // Its first answer shows that its traps are set.
        relay.hear_witness();
        Ok(relay)
    }

    /// Goes on for the rest of the process's life, on a thread of its own.
    pub fn pass_on(mut self, child: impl Addressee) -> io::Result<()> {
        let relay = move || {
            loop {
                let note = match self.waiting.front() {
                    Some(next) if next.due <= Instant::now() => {
                        self.deliver_next(&child);
                        None
                    }
                    Some(next) => self.notes.recv_deadline(next.due).ok(),
                    None => match self.notes.recv() {
                        Ok(note) => Some(note),
                        Err(_) => return,
                    },
                };
                note.into_iter().for_each(|note| self.take(note));
                if std::mem::take(&mut self.child_changed) && self.owner == TerminalOwner::Child {
                    child.running_pid().into_iter().for_each(|pid| self.follow_stop(pid));
                }
            }
        };
        thread::Builder::new().name("relay".to_owned()).spawn(relay).map(drop)
    }

    fn take(&mut self, note: Note) {
        let now = Instant::now();
        self.early_reports.retain(|&(_, at)| now < at + PATIENCE);
        match note {
            Note::Caught(Caught { signal: SIGCHLD, sender: None, .. }) => self.child_changed = true,
            Note::Caught(caught) if caught.sender.is_some() && caught.sender == self.waker => {}
            Note::Caught(caught) => {
                let signal = caught.signal;
                self.asked_to_stop =
                    STOPS.contains(&signal) || self.asked_to_stop && signal != SIGCONT;
                let report = self.early_reports.iter().position(|report| report.0 == signal);
                let matched = report.map(|place| self.early_reports.remove(place)).is_some();
                let due = caught.at + DELAY;
                self.waiting.push_back(Waiting { caught, due, matched, group_had_it: matched });
            }
            Note::Witnessed(signal) => {
                let mut counted = false;
                for one in self.waiting.iter_mut().filter(|one| one.caught.signal == signal) {
                    one.group_had_it = true;
                    if !one.matched && !counted {
                        (one.matched, counted) = (true, true);
                    }
                }
                self.early_reports.extend((!counted).then_some((signal, now)));
            }
            Note::Answer => {}
        }
    }

    /// Takes all that the witness has to report. One that does not answer is not waited for long.
    fn hear_witness(&mut self) {
        let (asked, deadline) =
            (self.witness.as_mut().is_some_and(Witness::ask), Instant::now() + PATIENCE);
        while asked && let Ok(note) = self.notes.recv_deadline(deadline) {
            match note {
                Note::Answer => return,
                note => self.take(note),
            }
        }
    }

    fn deliver_next(&mut self, child: &impl Addressee) {
        if self.waiting.front().is_some_and(|next| !next.group_had_it) {
            self.hear_witness();
        }
        let Some(Waiting { caught, group_had_it, .. }) = self.waiting.pop_front() else { return };
        if child.running_pid().is_some() {
            PASSED_ON_INTERRUPT.fetch_or(caught.signal == SIGINT && !group_had_it, Relaxed);
            // What the group got before the child was started has not reached the child.
            child.deliver(caught, group_had_it && caught.at > child.started());
        } else if STOPS.contains(&caught.signal) {
            // Writing the report from the background may bring this signal again and again.
            self.waiting.clear();
            job::stop_by(caught.signal);
        }
    }

    /// A shell gives its prompt only when gpulat has stopped. A child that someone freezes with
    /// SIGSTOP, away from a terminal, is watched on.
    fn follow_stop(&mut self, child: u32) {
        let Some(signal) = job::take_stop_of(child) else { return };
        if signal != SIGSTOP || self.asked_to_stop || job::is_in_foreground() {
            self.hear_witness();
            self.waiting.retain(|one| !STOPS.contains(&one.caught.signal));
            self.waker = job::stop_with(child, signal);
            self.asked_to_stop = false;
        }
    }
}

/// Whether a shell waits to see if gpulat dies of Ctrl-C. It leaves its loop or script only then.
pub fn shell_saw_interrupt() -> bool {
    let by_terminal = inbox::INTERRUPTED_BY_TERMINAL.load(Relaxed);
    let to_group = inbox::INTERRUPTED.load(Relaxed) && !PASSED_ON_INTERRUPT.load(Relaxed);
    let in_our_group = shares_with_parent(libc::getpgid);
    by_terminal && has_shell() || to_group && in_our_group
}

/// Whether our parent shares our terminal's session.
pub fn has_shell() -> bool {
    shares_with_parent(libc::getsid)
}

/// `id_of` gives a process's group or its session. That id is 0 where the leader is outside our
/// container, which rustix does not allow for.
fn shares_with_parent(id_of: unsafe extern "C" fn(libc::pid_t) -> libc::pid_t) -> bool {
    // SAFETY: both functions only read an id, and accept any number.
    getppid().is_some_and(|parent| unsafe { id_of(parent.as_raw_nonzero().get()) == id_of(0) })
}

impl Caught {
    /// Sends it on as it came, with its value.
    pub fn send_to(self, pid: u32) {
        let Ok(pid) = pid.try_into() else { return };
        // SAFETY: sending a signal touches no memory, and the value is only copied.
        unsafe {
            match self.value {
                Some(value) => {
                    libc::sigqueue(pid, self.signal, libc::sigval { sival_ptr: value as _ })
                }
                None => libc::kill(pid, self.signal),
            }
        };
    }

    pub fn send_to_group(self, leader: u32) {
        let Ok(leader) = leader.try_into() else { return };
        // SAFETY: sending a signal touches no memory.
        unsafe { libc::killpg(leader, self.signal) };
    }
}
