//! The threads of one stretch of measuring. Each sets itself up, and then obeys the gate.

use std::sync::Arc;
use std::thread::{self, JoinHandle};

use crossbeam_channel::{Receiver, Sender, unbounded};

use super::gate::{Gate, Order};
use super::workload::FirstUses;
use crate::cuda::CudaResult;
use crate::model::{ColdStep, Failure};
use crate::os::{Clock, scheduling};

pub trait Task {
    /// Works while the gate lets it, and returns when told to quit or when done.
    fn work(&mut self, gate: &Gate) -> CudaResult<()>;
}

/// What a thread tells once it is set up.
#[derive(Clone, Default)]
pub struct Ready {
    pub thread_id: u32,
    pub cold_start: Vec<ColdStep>,
}

type News = (usize, Result<Ready, Failure>);

/// Dropping it ends the threads and waits for them.
pub struct Crew {
    gate: Arc<Gate>,
    threads: Vec<JoinHandle<()>>,
    news: (Sender<News>, Receiver<News>),
    clock: Clock,
    thorough: bool,
    /// In the order of hiring.
    pub ready: Vec<Option<Ready>>,
}

impl Crew {
    /// `thorough` is as for [`FirstUses`].
    pub fn new(clock: Clock, thorough: bool) -> Self {
        let (gate, news) = (Arc::default(), unbounded());
        Self { gate, threads: Vec::new(), news, clock, thorough, ready: Vec::new() }
    }

    pub fn hire<T: Task>(
        &mut self,
        name: &str,
        set_up: impl FnOnce(&mut FirstUses) -> Result<T, Failure> + Send + 'static,
    ) -> Result<(), Failure> {
        let (gate, news, index) = (Arc::clone(&self.gate), self.news.0.clone(), self.threads.len());
        let mut first_uses = FirstUses::new(self.clock, self.thorough);
        let life = move || {
            // Nobody listens once the crew is being dropped.
            let tell = |outcome| drop(news.send((index, outcome)));
            let mut task =
                set_up(&mut first_uses).inspect_err(|failure| tell(Err(failure.clone())));
            if let Ok(task) = &mut task {
                tell(Ok(Ready {
                    thread_id: scheduling::thread_id(),
                    cold_start: first_uses.steps,
                }));
                if let Err(error) = task.work(&gate) {
                    tell(Err(error.into()));
                }
            }
            gate.retire();
        };
        let thread = thread::Builder::new().name(name.to_owned()).spawn(life).map_err(|error| {
            Failure::input(format!("cannot start another thread: {error}. Use fewer --threads"))
        })?;
        self.threads.push(thread);
        self.ready.push(None);
        Ok(())
    }

    pub fn order(&self, order: Order) {
        self.gate.order(order);
        self.threads.iter().for_each(|thread| thread.thread().unpark());
    }

    /// Takes in the threads' news. An error is the first failure among them.
    pub fn check(&mut self) -> Result<(), Failure> {
        for (index, outcome) in self.news.1.try_iter() {
            self.ready[index] = Some(outcome?);
        }
        // A thread outlives its task, so one that has ended has panicked.
        if self.threads.iter().any(JoinHandle::is_finished) {
            return Err(Failure::gpu("a thread of the probe crashed. Please report this"));
        }
        Ok(())
    }

    /// Whether every thread is set up and off the GPU.
    pub fn is_idle(&self) -> bool {
        self.gate.idle() == self.threads.len()
    }

    /// How many threads have finished their work.
    pub fn retired(&self) -> usize {
        self.gate.retired()
    }
}

impl Drop for Crew {
    fn drop(&mut self) {
        self.order(Order::Quit);
        for thread in self.threads.drain(..) {
            // `check` reports a panic.
            let _ = thread.join();
        }
    }
}
