//! What changes from second to second.

use serde::{Deserialize, Serialize};

use crate::model::{Moment, Nanos};

/// One reading of the sensors. With several GPUs, it is of the first that is measured.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reading {
    pub at: Moment,
    pub cpu_load_percent: Option<f32>,
    pub memory_used_bytes: Option<u64>,
    pub memory_total_bytes: Option<u64>,
    pub gpu_mhz: Option<u32>,
    /// The clock of the fastest core.
    pub cpu_mhz: Option<u32>,
    pub memory_mhz: Option<u32>,
    /// Of the whole module on a Jetson, and of the GPU elsewhere.
    pub power_watts: Option<f32>,
    pub gpu_load_percent: Option<f32>,
    /// 0 is the fastest.
    pub p_state: Option<u8>,
    /// The GPU is powered off right now.
    pub rail_gated: Option<bool>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub temperatures: Vec<Temperature>,
    /// What holds the clocks down, in words. Empty when nothing does.
    pub throttling: Option<Vec<String>>,
    /// Over-current events since boot.
    pub over_current_events: Option<u64>,
    /// How often gpulat's own CPU quota has run out.
    pub own_throttled: Option<Throttled>,
    /// How often the CPU quota of the user's program has run out.
    pub app_throttled: Option<Throttled>,
    /// The driver's account of who keeps the GPU busy. It is read only under a load of 50% or more.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub gpu_shares: Vec<GpuShare>,
}

impl Reading {
    /// Leaves only what is true of the whole machine, for use with another of its GPUs.
    pub fn forget_gpu(&mut self) {
        (self.gpu_mhz, self.memory_mhz, self.power_watts) = (None, None, None);
        (self.gpu_load_percent, self.p_state, self.rail_gated) = (None, None, None);
        self.throttling = None;
        self.temperatures.retain(|temperature| temperature.sensor != "gpu");
        self.gpu_shares.clear();
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Temperature {
    /// Such as "cpu", "gpu" or "tj".
    pub sensor: String,
    pub celsius: f32,
}

/// Running totals from a cgroup's `cpu.stat`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Throttled {
    /// `nr_throttled`: the periods in which the quota ran out.
    pub periods: u64,
    #[serde(rename = "time_ns")]
    pub time: Option<Nanos>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct GpuShare {
    pub pid: u32,
    pub percent: u8,
}
