//! One probe process, from its parent's side.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ExitStatus};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, bounded};
use rustix::process::{Pid, Signal, kill_process_group};

use crate::model::{Command, Failure, Knobs};
use crate::os::Clock;
use crate::probe::wire::Packet;
use crate::probe::{CONNECTIONS_VARIABLE, GRACE, PROBE_COMMAND, own_command};

/// Removed from the probe's environment, since it makes every launch call wait for its kernel.
pub const BLOCKING_VARIABLE: &str = "CUDA_LAUNCH_BLOCKING";
/// Several seconds of packets. Beyond that the probe's own channel fills, and counts its drops.
const QUEUED_PACKETS: usize = 256;
const KEPT_LINES: usize = 5;

/// The knobs that CUDA reads once, when a process starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Environment {
    pub connections: Option<u8>,
    pub eager_loading: Option<bool>,
}

impl Environment {
    pub fn of(knobs: &Knobs) -> Self {
        Self { connections: knobs.connections, eager_loading: knobs.experiment.eager_loading }
    }
}

/// Dropping it ends the process.
pub struct ProbeChild {
    child: Child,
    pub environment: Environment,
    pub packets: Receiver<Packet>,
    last_errors: Option<JoinHandle<VecDeque<String>>>,
    /// When a process that was asked to exit gets killed.
    deadline: Option<Instant>,
    pub killed: bool,
}

impl ProbeChild {
    pub fn start(environment: Environment, clock: Clock) -> Result<Self, Failure> {
        let failed = |error| {
            Failure::gpu(format!(
                "cannot start the probe process: {error}. Check that /proc is mounted and that \
                 `ulimit -u` leaves room"
            ))
        };
        let mut command = own_command(PROBE_COMMAND);
        command.arg(clock.to_string()).stderr(std::process::Stdio::piped());
        command.env_remove(BLOCKING_VARIABLE).env_remove(CONNECTIONS_VARIABLE);
        command
            .envs(environment.connections.map(|count| (CONNECTIONS_VARIABLE, count.to_string())));
        let loading = environment.eager_loading.map(|eager| if eager { "EAGER" } else { "LAZY" });
        command.envs(loading.map(|mode| ("CUDA_MODULE_LOADING", mode)));
        let mut child = command.spawn().map_err(failed)?;

        let (sender, packets) = bounded(QUEUED_PACKETS);
        let (stdout, stderr) = (child.stdout.take(), child.stderr.take());
        let mut probe =
            Self { child, environment, packets, last_errors: None, deadline: None, killed: false };
        let read_packets = move || {
            let Some(mut pipe) = stdout.map(|pipe| BufReader::with_capacity(1 << 16, pipe)) else {
                return;
            };
            while Packet::read(&mut pipe).is_ok_and(|packet| sender.send(packet).is_ok()) {}
        };
        thread::Builder::new()
            .name("probe-packets".to_owned())
            .spawn(read_packets)
            .map_err(failed)?;
        let read_errors = move || stderr.map(last_lines).unwrap_or_default();
        let reader = thread::Builder::new().name("probe-errors".to_owned()).spawn(read_errors);
        probe.last_errors = Some(reader.map_err(failed)?);
        Ok(probe)
    }

    pub fn send(&mut self, command: &Command) {
        if let (Some(pipe), Ok(line)) = (&mut self.child.stdin, serde_json::to_string(command)) {
            // A probe that has died shows by the end of its packets.
            let _ = pipe.write_all((line + "\n").as_bytes());
        }
    }

    /// Tells the process to drain its work and exit.
    pub fn ask_to_exit(&mut self) {
        if self.child.stdin.take().is_some() {
            self.deadline = Some(Instant::now() + GRACE);
            // A process that was stopped by a signal must run again in order to exit.
            self.signal(Signal::CONT);
        }
    }

    /// For a process that is known to hang, and so gets little time to exit by itself.
    pub fn give_up(&mut self) {
        self.ask_to_exit();
        self.deadline = Some(Instant::now() + GRACE / 10);
    }

    pub fn is_exiting(&self) -> bool {
        self.deadline.is_some()
    }

    /// Kills an exiting process once its grace is over. Returns true when even that has not helped,
    /// as with a call that hangs inside the kernel.
    pub fn enforce_deadline(&mut self) -> bool {
        let Some(late) = self.deadline.and_then(|at| Instant::now().checked_duration_since(at))
        else {
            return false;
        };
        if !std::mem::replace(&mut self.killed, true) {
            self.signal(Signal::KILL);
        }
        late > Duration::from_secs(2)
    }

    /// Waits until the process is gone, and with it its contexts.
    pub fn reap(&mut self) -> Option<ExitStatus> {
        self.ask_to_exit();
        loop {
            match self.child.try_wait() {
                Ok(None) if !self.enforce_deadline() => {
                    // Drain the pipe: a process that is blocked in a write cannot exit.
                    self.packets.try_iter().for_each(drop);
                    thread::sleep(Duration::from_millis(2));
                }
                status => return status.ok().flatten(),
            }
        }
    }

    /// What the driver last printed. Call it after [`Self::reap`].
    pub fn last_errors(&mut self) -> Vec<String> {
        let Some(reader) = self.last_errors.take() else { return Vec::new() };
        // A process that the probe started could keep the pipe open for ever.
        let deadline = Instant::now() + Duration::from_millis(500);
        while !reader.is_finished() && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(2));
        }
        reader.is_finished().then(|| reader.join().ok()).flatten().unwrap_or_default().into()
    }

    fn signal(&mut self, signal: Signal) {
        // Once the process is reaped, its id may be somebody else's.
        if matches!(self.child.try_wait(), Ok(None)) {
            let _ = kill_process_group(Pid::from_child(&self.child), signal);
        }
    }
}

impl Drop for ProbeChild {
    fn drop(&mut self) {
        self.reap();
    }
}

fn last_lines(pipe: impl Read) -> VecDeque<String> {
    const LONGEST: u64 = 400;
    let (mut pipe, mut lines, mut line) = (BufReader::new(pipe), VecDeque::new(), Vec::new());
    while pipe.by_ref().take(LONGEST).read_until(b'\n', &mut line).is_ok_and(|read| read > 0) {
        if lines.len() == KEPT_LINES {
            lines.pop_front();
        }
        lines.push_back(String::from_utf8_lossy(&line).trim_end().to_owned());
        line.clear();
    }
    lines
}
