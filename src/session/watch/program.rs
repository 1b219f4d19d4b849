//! The program that the user named: starting it, and asking after it.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, ErrorKind, IsTerminal};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, getpgid, getpgrp, kill_process, kill_process_group};

use crate::model::{Moment, Nanos};
use crate::os::priority::Background;
use crate::os::relay::{Addressee, Caught};
use crate::os::{self, Clock, signals};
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
    started: Instant,
    /// Set when gpulat has asked it to end.
    dismissed: Arc<OnceLock<()>>,
    /// When anyone last has.
    asked_to_end: Arc<Mutex<Option<Moment>>>,
    /// The processes that gpulat has asked to end, with their start times. They may outlive it.
    job: Arc<Mutex<BTreeMap<u32, u64>>>,
}

#[derive(Debug)]
pub struct NotStarted {
    /// As a shell would exit: 127 or 126.
    pub status: u8,
    pub message: String,
}

const REQUESTS_TO_END: [i32; 3] = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP];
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
        signals::bequeath(&mut command);
        Background::get().hand_over(&mut command);
        let detached = output.is_some();
        let prepared = output.map_or(Ok(()), |file| detach(&mut command, file));
        let started = Instant::now();
        match prepared.and_then(|()| command.spawn()) {
            Ok(child) => Ok(Self {
                child: Arc::new(Mutex::new(child)),
                name,
                detached,
                clock,
                started,
                dismissed: Arc::default(),
                asked_to_end: Arc::default(),
                job: Arc::default(),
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
        os::reap_orphans(child.id());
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
        while !self.has_ended() && start.elapsed() < limit {
            std::thread::sleep(Duration::from_millis(10));
        }
        self.has_ended()
    }

    /// Whether it has ended, and with it all that `end` has asked to.
    pub(super) fn has_ended(&self) -> bool {
        self.status().is_some() && self.left_running().is_empty()
    }

    /// The processes that `end` has asked in vain so far.
    pub fn left_running(&self) -> Vec<u32> {
        let mut job = self.job();
        job.retain(|&pid, &mut started| family::start_time(pid) == Some(started));
        job.keys().copied().collect()
    }

    fn job(&self) -> MutexGuard<'_, BTreeMap<u32, u64>> {
        self.job.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Asks it to end, and waits. Ctrl-C comes first, because a robot's program brings the robot to
    /// a stop on that. A shell's background jobs ignore it, and get SIGTERM even when the shell is
    /// gone. What answers neither signal is left running.
    pub fn end(&self, mut slow: impl FnMut()) {
        for signal in [Signal::INT, Signal::TERM] {
            if !self.has_ended() {
                let _ = self.dismissed.set(());
                self.note_request();
                self.send_to_job(signal);
                self.await_end(&mut slow);
            }
        }
    }

    /// When it last got SIGINT, SIGTERM or SIGHUP through gpulat or together with it.
    pub fn asked_to_end(&self) -> Option<Moment> {
        *self.asked_to_end.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn note_request(&self) {
        *self.asked_to_end.lock().unwrap_or_else(PoisonError::into_inner) = Some(self.clock.now());
    }

    /// Whether `end` found it running.
    pub fn was_dismissed(&self) -> bool {
        self.dismissed.get().is_some()
    }

    /// As a terminal does: a script's children get it too. Others in gpulat's own group do not.
    fn send_to_job(&self, signal: Signal) {
        let as_pid = |pid: u32| Pid::from_raw(pid.try_into().ok()?);
        let group_of = |pid| getpgid(Some(as_pid(pid)?)).ok();
        let group = self.running_pid().and_then(group_of);
        if group.is_some() {
            let family = family::descendants(self.pid()).into_iter();
            let members = family.filter(|&pid| group_of(pid) == group);
            self.job().extend(members.filter_map(|pid| Some((pid, family::start_time(pid)?))));
        }
        match group.filter(|&group| group != getpgrp()) {
            Some(group) => _ = kill_process_group(group, signal),
            None => {
                let members = self.left_running().into_iter().filter_map(as_pid);
                members.for_each(|member| _ = kill_process(member, signal));
            }
        }
    }

    /// How it failed, in words. Ending on request, by Ctrl-C or SIGTERM, is no failure.
    pub fn failure(&self) -> Option<String> {
        let (status, name) = (self.status()?, self.name.to_string_lossy());
        let signal = status.signal().or(status.code().map(|code| code - 128));
        let failed =
            !status.success() && !signal.is_some_and(|signal| REQUESTS_TO_END.contains(&signal));
        failed.then(|| format!("{name} failed ({status})"))
    }
}

impl Addressee for Program {
    fn running_pid(&self) -> Option<u32> {
        self.status().is_none().then(|| self.pid())
    }

    fn started(&self) -> Instant {
        self.started
    }

    /// Does nothing once the program has ended, when its id may be another's.
    fn deliver(&self, caught: Caught, group_had_it: bool) {
        let mut child = self.child();
        if !matches!(child.try_wait(), Ok(None)) {
            return;
        }
        let asks_to_end = REQUESTS_TO_END.contains(&caught.signal);
        if asks_to_end {
            self.note_request();
        }
        let has_own_group = getpgid(Some(Pid::from_child(&child))) != Ok(getpgrp());
        // These close the dashboard, so nothing of the program may be left behind it.
        let for_all =
            group_had_it || self.detached && (asks_to_end || caught.signal == libc::SIGQUIT);
        match (for_all, has_own_group) {
            (false, _) => caught.send_to(child.id()),
            // Alone, its group would have been the one that got the signal.
            (true, true) => caught.send_to_group(child.id()),
            (true, false) => {}
        }
    }
}

/// A group of its own lets the program outlive gpulat. Standard error stays where the user has
/// sent it, unless that is the terminal.
fn detach(command: &mut Command, output: File) -> io::Result<()> {
    if io::stderr().is_terminal() {
        command.stderr(output.try_clone()?);
    }
    command.stdin(Stdio::null()).stdout(output).process_group(0);
    // Python would hold back what it prints, which it does not in a terminal.
    if std::env::var_os("PYTHONUNBUFFERED").is_none() {
        command.env("PYTHONUNBUFFERED", "1");
    }
    Ok(())
}
