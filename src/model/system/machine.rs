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
    /// The lowest clock equals the highest on the GPU, on every core that is online, and on the
    /// memory as far as that is known.
    pub clocks_pinned: Option<bool>,
    pub memory_clock_pinned: Option<bool>,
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
    /// `kernel.numa_balancing`: 0 is off.
    pub numa_balancing: Option<u8>,
    pub mps: Option<Mps>,
    /// Which of the programs that fixes rely on are installed.
    pub tools: Option<Vec<Tool>>,
    /// gpulat's own file, with `~` for the user's home.
    pub gpulat_path: Option<String>,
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

    /// (36, 4) for L4T 36.4.3.
    pub fn l4t_release(&self) -> Option<(u32, u32)> {
        let mut parts = self.l4t.as_deref()?.split('.').map(|part| part.parse().ok());
        parts.next()?.zip(parts.next()?)
    }

    /// (6, 12) for Linux 6.12.4-generic.
    pub fn kernel_release(&self) -> Option<(u32, u32)> {
        let mut parts = self.kernel.as_deref()?.split(['.', '-']).map(|part| part.parse().ok());
        parts.next()?.zip(parts.next()?)
    }

    pub fn has(&self, tool: Tool) -> Option<bool> {
        Some(self.tools.as_ref()?.contains(&tool))
    }

    /// The monitors that poll. jtop's service does so only while a client is attached to it.
    pub fn polling_monitors(&self) -> impl Iterator<Item = &Client> {
        let is_service = |client: &Client| matches!(&client.owner, Some(Owner::Unit { name, .. }) if name == "jtop.service");
        let attached =
            self.clients_in(Role::Monitor).any(|own| own.name == "jtop" && !is_service(own));
        self.clients_in(Role::Monitor).filter(move |client| attached || !is_service(client))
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
    /// Windows' driver, reached from WSL2.
    #[strum(to_string = "Windows' driver, through WSL2")]
    Wsl,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Tool {
    /// `nvidia-cuda-mps-control`.
    Mps,
    Rtla,
    Sudo,
    /// A tool that a later version of gpulat recorded.
    #[serde(other)]
    Unknown,
}

/// Another process that has the GPU open, or that is known to cause stalls.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Client {
    pub pid: u32,
    /// As the user knows it, such as "python3 draw.py in container vision". For `doctor`, a
    /// desktop or a monitor it is the kernel's name for the process.
    pub name: String,
    /// It uses CUDA, rather than only graphics.
    pub compute: bool,
    pub role: Role,
    pub seen_by: FoundBy,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub owner: Option<Owner>,
}

impl Client {
    /// Whether it is known to use no CUDA.
    pub fn only_draws(&self) -> bool {
        !self.compute && self.seen_by != FoundBy::Name
    }
}

/// What starts and stops a process.
#[derive(Clone, Debug, PartialEq, Eq, Display, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Owner {
    #[strum(to_string = "container {name}")]
    Container { name: String, docker: bool },
    /// A service of systemd, or of a user's own instance of it.
    #[strum(to_string = "{name}")]
    Unit { name: String, user: bool },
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
pub enum FoundBy {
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
    /// The container or the unit that has the quota.
    pub quota_set_by: Option<Owner>,
    /// Its cgroup has no real-time budget, so that even root cannot give it SCHED_FIFO.
    pub no_real_time_budget: bool,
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
    /// The limit is that of the fair server, which replaced `sched_rt_runtime_us` in Linux 6.12.
    #[serde(default)]
    pub fair_server: bool,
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
