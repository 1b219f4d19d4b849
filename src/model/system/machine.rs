//! What seldom changes: the board, its settings, and who else has the GPU open.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use strum::Display;

use crate::model::Nanos;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Machine {
    /// Such as "NVIDIA Jetson AGX Orin Developer Kit".
    pub board: Option<String>,
    /// Such as "tegra234". Only a Jetson has one.
    pub soc: Option<String>,
    /// Such as "36.4.3".
    pub l4t: Option<String>,
    pub kernel: Option<String>,
    pub driver: Option<String>,
    pub gpu_stack: Option<GpuStack>,
    /// By name, such as "MODE_30W".
    pub power_mode: Option<String>,
    /// The number that `nvpmodel -m` takes for the present mode.
    pub power_mode_id: Option<u32>,
    /// The number of the mode without caps, or else of the one with the most watts.
    pub fastest_power_mode_id: Option<u32>,
    /// The lowest clock equals the highest, on the GPU and on every core that is online.
    pub clocks_pinned: Option<bool>,
    pub gpu_max_mhz: Option<u32>,
    /// The GPU may be powered off when it idles.
    pub rail_gating: Option<bool>,
    #[serde(rename = "rail_gating_delay_ns")]
    pub rail_gating_delay: Option<Nanos>,
    pub cores_online: Option<u32>,
    pub cores_present: Option<u32>,
    pub cpu_governor: Option<String>,
    /// The CPU idle states that are enabled on some core.
    pub idle_states: Option<Vec<IdleState>>,
    pub real_time_limit: Option<RealTimeLimit>,
    pub mps: Option<Mps>,
    /// The groups that the GPU's device files need, and that this user is not in.
    pub missing_groups: Option<Vec<String>>,
    pub as_root: Option<bool>,
    /// gpulat itself, whose limits the probe inherits.
    pub own: Program,
    /// The user's program, from `--app`.
    pub app: Option<Program>,
    /// The GPU's other clients: never gpulat itself or its probe.
    pub clients: Vec<Client>,
    /// How many processes' open files could not be read. Unknown when no process could be listed.
    pub hidden_processes: Option<u32>,
}

impl Machine {
    pub fn is_jetson(&self) -> bool {
        self.soc.is_some() || self.l4t.is_some()
    }

    pub fn client(&self, pid: u32) -> Option<&Client> {
        self.clients.iter().find(|client| client.pid == pid)
    }

    pub fn clients_in(&self, role: Role) -> impl Iterator<Item = &Client> {
        self.clients.iter().filter(move |client| client.role == role)
    }

    /// The program whose limits matter to the user.
    pub fn subject(&self) -> &Program {
        self.app.as_ref().unwrap_or(&self.own)
    }
}

/// Which kernel driver runs the GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, Serialize, Deserialize)]
#[strum(serialize_all = "lowercase")]
#[serde(rename_all = "snake_case")]
pub enum GpuStack {
    /// Jetsons up to Orin. NVML is of no use there.
    Nvgpu,
    /// Discrete GPUs and Thor.
    Nvidia,
}

/// Another process that has the GPU open, or that is known to cause stalls.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Client {
    pub pid: u32,
    pub name: String,
    /// It computes, rather than only draws.
    pub compute: bool,
    pub role: Role,
    pub seen_by: Sighting,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// A display server or a compositor.
    Desktop,
    /// It polls the GPU or the clocks, like `nvidia-smi` or `jtop`.
    Monitor,
    /// The MPS daemon or server.
    Mps,
    /// The user's program: a victim, never a culprit.
    App,
    #[default]
    #[serde(other)]
    Other,
}

/// How a client was found.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Sighting {
    /// By its name alone. Its open files are hidden, or it is a monitor.
    Name,
    /// The driver lists it.
    Driver,
    #[default]
    #[serde(other)]
    DeviceFile,
}

/// The limits and settings of one process.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Program {
    pub pid: Option<u32>,
    pub name: Option<String>,
    /// Whether a CPU quota applies.
    pub limited: Option<bool>,
    /// The tightest quota of its cgroup and those above it.
    pub quota: Option<CpuQuota>,
    /// The cores that it may run on, such as "0-7".
    pub affinity: Option<String>,
    /// Some thread of it runs under SCHED_FIFO or SCHED_RR.
    pub real_time: Option<bool>,
    /// Its `CUDA_*` environment, without the values that are paths.
    pub cuda_variables: Option<BTreeMap<String, String>>,
}

/// So much CPU time in each period, for all the threads of a cgroup together.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct CpuQuota {
    #[serde(rename = "quota_ns")]
    pub quota: Nanos,
    #[serde(rename = "period_ns")]
    pub period: Nanos,
    /// 1 or 2.
    pub cgroup_version: u8,
}

impl CpuQuota {
    pub fn cores(&self) -> f64 {
        self.quota.as_f64() / self.period.as_f64().max(1.0)
    }
}

/// How long real-time threads may run in each period.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct RealTimeLimit {
    /// Absent when there is no limit.
    #[serde(rename = "runtime_ns")]
    pub runtime: Option<Nanos>,
    #[serde(rename = "period_ns")]
    pub period: Nanos,
}

impl RealTimeLimit {
    /// For how long a thread that spins is stopped in each period, if at all.
    pub fn pause(&self) -> Option<Nanos> {
        self.runtime.map(|runtime| self.period - runtime).filter(|&pause| pause > Nanos::ZERO)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct IdleState {
    pub name: String,
    /// As the kernel declares it.
    #[serde(rename = "wake_latency_ns")]
    pub wake_latency: Option<Nanos>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Mps {
    pub daemon: bool,
    pub server: bool,
    /// Whether the probe is its client, as the driver tells it.
    pub client: Option<bool>,
}
