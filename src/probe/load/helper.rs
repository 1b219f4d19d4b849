//! Load that runs in a process of its own.

use std::fs::File;
use std::io::{self, Read, Write};
use std::process::{Child, ChildStdout, Command};
use std::thread;
use std::time::Duration;

use crossbeam_channel::{RecvTimeoutError, bounded};

use crate::cuda::{Driver, Gpu};
use crate::model::Failure;
use crate::os::{self, Clock};
use crate::probe::gate::GateState;
use crate::probe::thread_group::ThreadGroup;

const CHECK_EVERY: Duration = Duration::from_millis(20);

/// A process that loads the GPU until this is dropped.
pub struct HelperProcess(Child);

impl HelperProcess {
    /// Starts the process and waits until it is at work. Also returns the rest of its output.
    pub fn start(mut command: Command) -> Result<(Self, ChildStdout), Failure> {
        let failed = |error| Failure::input(format!("the second process did not start: {error}"));
        let mut process = Self(command.spawn().map_err(failed)?);
        let output = process.0.stdout.take().ok_or(io::ErrorKind::BrokenPipe.into());
        let mut output = output.map_err(failed)?;
        output.read_exact(&mut [0]).map_err(failed)?;
        Ok((process, output))
    }

    /// Fails if the process has ended, since the probe would otherwise report an idle GPU as a
    /// loaded one.
    pub fn check(&mut self) -> Result<(), Failure> {
        let Ok(Some(status)) = self.0.try_wait() else { return Ok(()) };
        Err(Failure::gpu(format!("the process that makes the load ended early ({status})")))
    }
}

impl Drop for HelperProcess {
    fn drop(&mut self) {
        // `wait` first closes the process's standard input, which tells it to end.
        let _ = self.0.wait();
    }
}

/// The `main` of a [`HelperProcess`]. `spawn` starts its threads, and gets the pipe to the probe.
pub(super) fn serve(
    device: u32,
    spawn: impl FnOnce(&mut ThreadGroup, Gpu, File) -> Result<(), Failure>,
) -> Result<(), Failure> {
    os::name_process(c"gpulat-load");
    let broken = |error| Failure::output(format!("cannot reach the probe: {error}"));
    let mut output = os::take_stdout().map_err(broken)?;
    let gpu = Driver::start()?.open(device)?;
    let mut group = ThreadGroup::new(Clock::start(), false);
    spawn(&mut group, gpu, output.try_clone().map_err(broken)?)?;
    group.await_ready()?;
    group.set(GateState::Run);
    output.write_all(&[1]).map_err(broken)?;
    let (open, closed) = bounded::<()>(0);
    let await_close = move || {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        drop(open);
    };
    thread::Builder::new().spawn(await_close).map_err(broken)?;
    while closed.recv_timeout(CHECK_EVERY) == Err(RecvTimeoutError::Timeout) {
        group.check()?;
    }
    group.check()
}
