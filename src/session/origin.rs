//! The choice between the two sources that have knobs: the GPU and the simulator.

use super::gpu::GpuSource;
use super::simulated::Simulated;
use super::{Source, Tempo};
use crate::model::{Failure, Nanos};
use crate::sim::Scenario;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Gpu { app: Option<u32>, start_timeout: Nanos },
    Demo { scenario: Scenario, seed: u64 },
}

impl Origin {
    /// Without a screen to keep pace with, the simulator runs as fast as it can.
    pub fn headless_tempo(self) -> Tempo {
        match self {
            Self::Gpu { .. } => Tempo::RealTime,
            Self::Demo { .. } => Tempo::Virtual,
        }
    }

    /// A simulated program has none.
    pub fn has_knobs(self) -> bool {
        !matches!(self, Self::Demo { scenario, .. } if scenario.world().program.is_some())
    }

    pub fn open(self, tempo: Tempo) -> Result<Box<dyn Source>, Failure> {
        match self {
            Self::Gpu { app, start_timeout } => Ok(Box::new(GpuSource::new(app, start_timeout))),
            Self::Demo { scenario, seed } => Ok(Box::new(Simulated::new(scenario, seed, tempo))),
        }
    }
}
