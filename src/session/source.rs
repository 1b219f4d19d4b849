//! Where measurements come from: the GPU or the simulator.

use super::gpu::GpuSource;
use super::simulated::Simulated;
use crate::model::{Command, Event, Failure, Moment};
use crate::sim::Scenario;

/// It sends `Event::Run`, and then waits for its first `Command::Measure`.
pub trait Source: Send {
    /// Never waits.
    fn command(&mut self, command: Command);

    /// Whether to sample other processes closely.
    fn watch_closely(&mut self, wanted: bool);

    /// Appends the next events, waiting a few hundredths of a second at most. They count even
    /// when an error comes with them; after an error nothing more does.
    fn poll(&mut self, events: &mut Vec<Event>) -> Result<Flow, Failure>;

    fn now(&self) -> Moment;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    Open,
    /// `Command::Stop` is done, and no process is left.
    Stopped,
}

/// How fast simulated time passes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tempo {
    RealTime,
    Virtual,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Gpu { app: Option<u32> },
    Demo { scenario: Scenario, seed: u64 },
}

impl Origin {
    /// How time passes without a screen: only the simulator can hurry.
    pub fn headless_tempo(self) -> Tempo {
        match self {
            Self::Gpu { .. } => Tempo::RealTime,
            Self::Demo { .. } => Tempo::Virtual,
        }
    }

    pub fn open(self, tempo: Tempo) -> Result<Box<dyn Source>, Failure> {
        match self {
            Self::Gpu { app } => Ok(Box::new(GpuSource::new(app))),
            Self::Demo { scenario, seed } => Ok(Box::new(Simulated::new(scenario, seed, tempo))),
        }
    }
}
