//! The threads that carry out one plan. Each sets itself up, and then runs while the gate is open.

use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender, unbounded};

use super::gate::{Gate, GateState};
use super::workload::FirstUses;
use crate::cuda::CudaResult;
use crate::model::{ColdStep, Failure};
use crate::os::{Clock, scheduling};

pub trait Task {
    /// Works while the gate is open, and returns when told to quit or when done.
    fn work(&mut self, gate: &Gate) -> CudaResult<()>;
}

/// What a thread reports once it is set up.
#[derive(Clone, Default)]
pub struct Ready {
    pub thread_id: u32,
    pub cold_start: Vec<ColdStep>,
}

type Status = (usize, Result<Ready, Failure>);

/// Dropping the group ends its threads and waits for them.
pub struct ThreadGroup {
    gate: Arc<Gate>,
    threads: Vec<JoinHandle<()>>,
    statuses: (Sender<Status>, Receiver<Status>),
    clock: Clock,
    repeat_steps: bool,
    /// What each thread reported when it was set up, in the order of spawning.
    pub ready: Vec<Option<Ready>>,
}

impl ThreadGroup {
    /// `repeat_steps` is as for [`FirstUses`].
    pub fn new(clock: Clock, repeat_steps: bool) -> Self {
        let (gate, statuses) = (Arc::default(), unbounded());
        Self { gate, threads: Vec::new(), statuses, clock, repeat_steps, ready: Vec::new() }
    }

    pub fn spawn<T: Task>(
        &mut self,
        name: &str,
        set_up: impl FnOnce(&mut FirstUses) -> Result<T, Failure> + Send + 'static,
    ) -> Result<(), Failure> {
        let (gate, statuses, index) =
            (Arc::clone(&self.gate), self.statuses.0.clone(), self.threads.len());
        let mut first_uses = FirstUses::new(self.clock, self.repeat_steps);
        let life = move || {
            // Sending fails only while the group is being dropped.
            let report = |outcome| drop(statuses.send((index, outcome)));
            let mut task =
                set_up(&mut first_uses).inspect_err(|failure| report(Err(failure.clone())));
            if let Ok(task) = &mut task {
                report(Ok(Ready {
                    thread_id: scheduling::thread_id(),
                    cold_start: first_uses.steps,
                }));
                if let Err(error) = task.work(&gate) {
                    report(Err(error.into()));
                }
            }
            gate.finish();
        };
        let thread = thread::Builder::new().name(name.to_owned()).spawn(life).map_err(|error| {
            Failure::input(format!("cannot start another thread: {error}. Use fewer --threads"))
        })?;
        self.threads.push(thread);
        self.ready.push(None);
        Ok(())
    }

    pub fn set(&self, set: GateState) {
        self.gate.set(set);
        self.threads.iter().for_each(|thread| thread.thread().unpark());
    }

    /// Collects the threads' reports, and returns the first failure among them.
    pub fn check(&mut self) -> Result<(), Failure> {
        for (index, outcome) in self.statuses.1.try_iter() {
            self.ready[index] = Some(outcome?);
        }
        // Threads block until the group is dropped, so one that has ended has panicked.
        if self.threads.iter().any(JoinHandle::is_finished) {
            return Err(Failure::gpu("a thread of the probe crashed. Please report this"));
        }
        Ok(())
    }

    pub fn await_ready(&mut self) -> Result<(), Failure> {
        loop {
            let idle = self.is_idle();
            self.check()?;
            if idle {
                return Ok(());
            }
            thread::sleep(Duration::from_millis(1));
        }
    }

    /// Whether every thread is set up and has no work on the GPU.
    pub fn is_idle(&self) -> bool {
        self.gate.idle() == self.threads.len()
    }

    /// How many threads have finished their work.
    pub fn finished(&self) -> usize {
        self.gate.finished()
    }
}

impl Drop for ThreadGroup {
    fn drop(&mut self) {
        self.set(GateState::Quit);
        for thread in self.threads.drain(..) {
            // `check` reports a panic.
            let _ = thread.join();
        }
    }
}
