//! What a file of tegrastats says about a Jetson during a run.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use strum::VariantArray;

use crate::model::{Moment, Nanos};

/// From about this temperature in °C, a falling clock may be the board's protecting itself.
pub const HOT_CELSIUS: f32 = 85.0;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, VariantArray, Serialize, Deserialize,
)]
#[serde(rename_all = "snake_case")]
pub enum Sensor {
    GpuMhz,
    /// The fastest core's.
    CpuMhz,
    MemoryMhz,
    /// The hottest sensor's.
    Celsius,
    Watts,
    GpuLoadPercent,
    CpuLoadPercent,
    MemoryUsedMb,
}

impl Sensor {
    pub const CLOCKS: [Self; 3] = [Self::GpuMhz, Self::CpuMhz, Self::MemoryMhz];
}

/// Indexed by `Sensor`.
pub type SensorValues = [Option<f32>; Sensor::VARIANTS.len()];

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct SensorRange {
    pub min: f32,
    pub p50: f32,
    pub max: f32,
}

impl SensorRange {
    /// A clock that is pinned still reads a little differently each time.
    pub fn is_steady(self) -> bool {
        self.max <= self.min * 1.05
    }
}

/// How the readings relate to the run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Pairing {
    /// There is no run.
    Alone,
    /// Only the readings from the time of the run count.
    ByTime,
    /// The same, but they cover only a part of the run.
    Partly,
    /// One of the two has no usable times. All readings count, and are taken to cover the run.
    WholeRun,
    /// The same, but they span less time than the run takes.
    TooShort,
    /// Both have times, which do not overlap.
    AnotherTime,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tegrastats {
    pub pairing: Pairing,
    pub readings: u64,
    /// From the first reading to the last.
    #[serde(rename = "duration_ns")]
    pub duration: Option<Nanos>,
    pub sensors: BTreeMap<Sensor, SensorRange>,
    /// The share of the readings in which a clock had fallen while the board was hot.
    pub held_down: f64,
    /// On the run's clock where they are paired by time. Otherwise only their order holds.
    #[serde(skip)]
    pub series: Vec<(Moment, SensorValues)>,
}

impl Tegrastats {
    pub fn range(&self, sensor: Sensor) -> Option<SensorRange> {
        self.sensors.get(&sensor).copied()
    }

    /// Whether what holds for all readings holds for the run.
    pub fn covers_the_run(&self) -> bool {
        matches!(self.pairing, Pairing::ByTime | Pairing::WholeRun)
    }

    pub fn is_on_the_runs_clock(&self) -> bool {
        matches!(self.pairing, Pairing::ByTime | Pairing::Partly)
    }

    /// Whether every clock was read, and none moved.
    pub fn has_steady_clocks(&self) -> bool {
        Sensor::CLOCKS.iter().all(|&clock| self.range(clock).is_some_and(SensorRange::is_steady))
    }
}
