//! The program that the user named: starting it, and asking after it.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, getpgid, getpgrp, kill_process, kill_process_group};

use crate::model::Nanos;
use crate::os::{Clock, relay};
use crate::system::family;

/// How long the program gets to answer a signal.
const PATIENCE: Duration = Duration::from_secs(5);

/// Dropping it leaves the program running.
#[derive(Clone)]
pub struct Program {
    child: Arc<Mutex<Child>>,
    name: OsString,
    detached: bool,
    clock: Clock,
    /// Set when gpulat has asked it to end.
    dismissed: Arc<OnceLock<()>>,
}

#[derive(Debug)]
pub struct NotStarted {
    /// As a shell would exit: 127 or 126.
    pub status: u8,
    pub message: String,
}

const WATCHDOG_VARIABLE: &str = "WATCHDOG_PID";

impl Program {
    /// `line` is not empty.
    pub(super) fn start(
        line: &[OsString],
        environment: &[(&str, OsString)],
        output: Option<File>,
        clock: Clock,
    ) -> Result<Self, NotStarted> {
        let name = line.first().cloned().unwrap_or_default();
        let mut command = Command::new(&name);
        command.args(line.iter().skip(1)).envs(environment.iter().cloned());
        // systemd addresses its watchdog to our pid, and then the program would never answer it.
        if std::env::var(WATCHDOG_VARIABLE).is_ok_and(|pid| pid == std::process::id().to_string()) {
            command.env_remove(WATCHDOG_VARIABLE);
        }
        relay::inherit_signals(&mut command);
        let detached = output.is_some();
        let prepared = output.map_or(Ok(()), |file| detach(&mut command, file));
        match prepared.and_then(|()| command.spawn()) {
            Ok(child) => Ok(Self {
                child: Arc::new(Mutex::new(child)),
                name,
                detached,
                clock,
                dismissed: Arc::default(),
            }),
            Err(error) => {
                let name = name.to_string_lossy();
                let (status, message) = match error.kind() {
                    ErrorKind::NotFound => {
                        (127, format!("{name} was not found. Check its name, or give its path"))
                    }
                    _ => (
                        126,
                        format!("{name} cannot be run: {error}. Check that it runs without gpulat"),
                    ),
                };
                Err(NotStarted { status, message })
            }
        }
    }

    fn child(&self) -> MutexGuard<'_, Child> {
        self.child.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn pid(&self) -> u32 {
        self.child().id()
    }

    /// As the user gave it.
    pub fn name(&self) -> &OsString {
        &self.name
    }

    /// Absent while it runs.
    pub fn status(&self) -> Option<ExitStatus> {
        let mut child = self.child();
        relay::reap_orphans(child.id());
        child.try_wait().ok().flatten()
    }

    /// The time since the run began.
    pub fn age(&self) -> Nanos {
        self.clock.now().since_start()
    }

    /// Waits for its end, and calls `slow` if that takes a while.
    pub fn await_end(&self, slow: impl FnOnce()) {
        if !self.ends_within(PATIENCE / 10) {
            slow();
            self.ends_within(PATIENCE);
        }
    }

    fn ends_within(&self, limit: Duration) -> bool {
        let start = Instant::now();
        while self.status().is_none() && start.elapsed() < limit {
            std::thread::sleep(Duration::from_millis(10));
        }
        self.status().is_some()
    }

    /// Asks it to end, and waits. Ctrl-C comes first, because a robot's program brings the robot to
    /// a stop on that. A program that answers neither signal is left running.
    pub fn end(&self, mut slow: impl FnMut()) {
        for signal in [Signal::INT, Signal::TERM] {
            if self.status().is_none() {
                let _ = self.dismissed.set(());
                self.send_to_job(signal);
                self.await_end(&mut slow);
            }
        }
    }

    /// Whether `end` found it running.
    pub fn was_dismissed(&self) -> bool {
        self.dismissed.get().is_some()
    }

    /// As a terminal does: a script's children get it too. Others in gpulat's own group do not.
    fn send_to_job(&self, signal: Signal) {
        let root = Pid::from_child(&self.child());
        let Ok(group) = getpgid(Some(root)) else { return };
        if group != getpgrp() {
            return self.send_by(kill_process_group, signal.as_raw());
        }
        let family = family::descendants(self.pid()).into_iter();
        let members = family.filter_map(|pid| Pid::from_raw(pid.try_into().ok()?));
        for member in members.filter(|&member| getpgid(Some(member)) == Ok(group)) {
            let _ = kill_process(member, signal);
        }
    }

    /// How it failed, in words. Ending on request, by Ctrl-C or SIGTERM, is no failure.
    pub fn failure(&self) -> Option<String> {
        let (status, name) = (self.status()?, self.name.to_string_lossy());
        let asked = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP];
        let signal = status.signal().or(status.code().map(|code| code - 128));
        let failed = !status.success() && !signal.is_some_and(|signal| asked.contains(&signal));
        failed.then(|| format!("{name} failed ({status})"))
    }

    /// Does nothing once the program has ended, when its id may be another's.
    /// A detached program's whole group gets the signal, as it would from a terminal.
    pub fn send(&self, signal: i32) {
        self.send_by(if self.detached { kill_process_group } else { kill_process }, signal);
    }

    /// Passes on a signal that gpulat got, unless the program has had it as a part of our group.
    pub fn relay(&self, signal: i32, group_had_it: bool) {
        let group = getpgid(Some(Pid::from_child(&self.child())));
        if !group_had_it {
            self.send(signal);
        } else if group != Ok(getpgrp()) {
            // It has made a group of its own. Alone, that would have been the terminal's.
            self.send_by(kill_process_group, signal);
        }
    }

    fn send_by(&self, kill: fn(Pid, Signal) -> rustix::io::Result<()>, signal: i32) {
        let mut child = self.child();
        if let (Ok(None), Some(signal)) = (child.try_wait(), Signal::from_named_raw(signal)) {
            let _ = kill(Pid::from_child(&child), signal);
        }
    }
}

/// A file and a group of its own let the program outlive gpulat; a pipe would not.
fn detach(command: &mut Command, output: File) -> io::Result<()> {
    command.stdin(Stdio::null()).stderr(output.try_clone()?).stdout(output).process_group(0);
    // Python would hold back what it prints, which it does not in a terminal.
    if std::env::var_os("PYTHONUNBUFFERED").is_none() {
        command.env("PYTHONUNBUFFERED", "1");
    }
    Ok(())
}
