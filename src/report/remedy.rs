//! The fixes that findings and `doctor` share. gpulat prints them, and never runs them.

use crate::model::system::{CpuQuota, Machine, RealTimeLimit};
use crate::model::text::printable;

/// A probe that the scheduler leaves alone.
pub const PINNED_RUN: &str = "`sudo gpulat run --cpu CORE --priority 80 --pacing sleep`";

#[derive(Clone, Debug, PartialEq)]
pub struct Remedy {
    pub fix: String,
    pub side_effects: Option<String>,
    pub undo: Option<String>,
}

impl Remedy {
    pub fn new(fix: impl Into<String>) -> Self {
        Self { fix: fix.into(), side_effects: None, undo: None }
    }

    pub fn costs(self, side_effects: impl Into<String>) -> Self {
        Self { side_effects: Some(side_effects.into()), ..self }
    }

    pub fn undone_by(self, undo: impl Into<String>) -> Self {
        Self { undo: Some(undo.into()), ..self }
    }

    pub fn stop_desktop() -> Self {
        Self::new(
            "Stop the desktop: `sudo systemctl stop display-manager` now, and \
             `sudo systemctl set-default multi-user.target` for later boots",
        )
        .costs("Ends the graphical session and whatever was started from it; SSH sessions stay")
        .undone_by(
            "`sudo systemctl start display-manager` and `sudo systemctl set-default graphical.target`",
        )
    }

    /// Against another CUDA process.
    pub fn share_gpu(machine: Option<&Machine>, under_mps: bool) -> Self {
        let one_process = "Stop the other process, or move all GPU work into one process";
        let l4t = machine.and_then(|machine| machine.l4t.as_deref());
        if l4t.is_some_and(lacks_mps) {
            return Self::new(format!("{one_process}. MPS needs JetPack 6.1 or later"));
        }
        if under_mps {
            return Self::new(format!("{one_process}, or restart it as a client of the same MPS"));
        }
        let start = if machine.is_some_and(Machine::is_jetson) {
            "`export CUDA_MPS_PIPE_DIRECTORY=/tmp/nvidia-mps CUDA_MPS_LOG_DIRECTORY=/tmp/nvidia-log; \
             nvidia-cuda-mps-control -d`, then restart both with those variables"
        } else {
            "`nvidia-cuda-mps-control -d`, then restart both"
        };
        Self::new(format!("{one_process}, or let the two share the GPU through MPS: {start}"))
            .costs(
                "MPS serves one user at a time and does not help against a desktop; killing a \
                 client with work in flight can hang the others",
            )
            .undone_by("`echo quit | nvidia-cuda-mps-control`")
    }

    pub fn pin_and_raise(machine: Option<&Machine>) -> Self {
        let app = machine.and_then(|machine| machine.app.as_ref()?.pid);
        let pid = app.map_or("PID".to_owned(), |pid| pid.to_string());
        Self::new(format!(
            "Give the submitting thread a core of its own and a real-time priority: \
             `sudo taskset -pc CORE {pid}` and `sudo chrt -f -p 80 {pid}`. Try it first with \
             {PINNED_RUN}"
        ))
        .costs("A real-time thread that never sleeps starves its core, and is throttled for it")
        .undone_by(format!("`sudo chrt -o -p 0 {pid}`, or restart the program"))
    }

    pub fn lift_quota(quota: CpuQuota) -> Self {
        Self::new(
            "Lift the quota and limit by cores instead: `docker run --cpuset-cpus` in place of \
             `--cpus`, or `sudo systemctl set-property --runtime UNIT CPUQuota=`",
        )
        .costs("The program can then take CPU time from its neighbours")
        .undone_by(format!(
            "`--cpus {:.2}`, or `CPUQuota={:.0}%`",
            quota.cores(),
            quota.cores() * 100.0
        ))
    }

    pub fn let_real_time_sleep(limit: RealTimeLimit) -> Self {
        let micros = limit.runtime.map_or(-1, |runtime| runtime.0 / 1_000);
        Self::new(
            "Let the thread sleep or block between launches. Failing that: \
             `sudo sysctl kernel.sched_rt_runtime_us=-1`",
        )
        .costs("Without the limit, a real-time thread that spins can lock up its core")
        .undone_by(format!("`sudo sysctl kernel.sched_rt_runtime_us={micros}`"))
    }

    pub fn poll_less() -> Self {
        Self::new(
            "Close the monitor or let it poll less often (for jtop: `sudo systemctl stop jtop`)",
        )
        .costs("Its readings stop, or come more rarely")
        .undone_by("Start it again (`sudo systemctl start jtop`)")
    }

    pub fn more_connections() -> Self {
        Self::new(
            "Start the program with `CUDA_DEVICE_MAX_CONNECTIONS=32`. With sudo, which drops \
             exported variables: `sudo CUDA_DEVICE_MAX_CONNECTIONS=32 PROGRAM`",
        )
        .costs("Each context takes more memory and longer to create")
        .undone_by("Start it without the variable")
    }

    pub fn pin_jetson_clocks() -> Self {
        Self::new("`sudo jetson_clocks --store && sudo jetson_clocks`")
            .costs("More power and heat; it lasts until the next boot")
            .undone_by("`sudo jetson_clocks --restore`, or reboot")
    }

    pub fn uncap_power(machine: &Machine) -> Option<Self> {
        let (fastest, present) = (machine.fastest_power_mode_id?, machine.power_mode_id?);
        let remedy = Self::new(format!("`sudo nvpmodel -m {fastest}`"))
            .costs("More power and heat, which can end in throttling; it may ask for a reboot");
        Some(remedy.undone_by(format!("`sudo nvpmodel -m {present}`")))
    }

    pub fn keep_powered(machine: &Machine) -> Self {
        let pin = Self::pin_jetson_clocks();
        let pause = machine.rail_gating_delay.map_or("long".to_owned(), |delay| delay.to_string());
        Self { fix: format!("If your program leaves the GPU idle for {pause}: {}", pin.fix), ..pin }
    }

    pub fn fastest_governor(machine: &Machine) -> Self {
        let present = machine.cpu_governor.as_deref().and_then(|names| names.split(',').next());
        Self::new("`sudo cpupower frequency-set -g performance`")
            .costs("More power while idle; it lasts until the next boot")
            .undone_by(format!(
                "`sudo cpupower frequency-set -g {}`",
                printable(present.unwrap_or("schedutil"))
            ))
    }

    pub fn shallow_idle() -> Self {
        Self::new("`sudo cpupower idle-set -D 10`")
            .costs("More power while idle; it lasts until the next boot")
            .undone_by("`sudo cpupower idle-set -E`")
    }

    pub fn join_groups(groups: &[String]) -> Self {
        let leave: Vec<_> =
            groups.iter().map(|group| format!("`sudo gpasswd -d $USER {group}`")).collect();
        Self::new(format!("`sudo usermod -aG {} $USER`, then log in again", groups.join(",")))
            .costs("This user can then use the GPU, the display and cameras")
            .undone_by(leave.join(" and "))
    }

    pub fn stay_awake(jetson: bool) -> Self {
        let pin = if jetson {
            Self::pin_jetson_clocks()
        } else {
            Self::new("`sudo nvidia-smi --lock-gpu-clocks=MHZ,MHZ`")
                .costs("More power and heat while idle")
                .undone_by("`sudo nvidia-smi --reset-gpu-clocks`")
        };
        let fix = format!("Pin the clocks with {}, or launch a tiny kernel while idle", pin.fix);
        Self { fix, ..pin }
    }

    pub fn cool(jetson: bool) -> Self {
        if !jetson {
            return Self::new(
                "Improve the cooling, and check the limits: `nvidia-smi -q -d TEMPERATURE,POWER`",
            );
        }
        Self::new(
            "Improve the cooling (`sudo jetson_clocks --store && sudo jetson_clocks --fan`) and \
             the power supply, or choose a power mode that the board can sustain",
        )
        .costs("Pins the clocks too, and runs the fan at full speed")
        .undone_by("`sudo jetson_clocks --restore`, or reboot")
    }
}

/// JetPack 6.1 is L4T 36.4.
fn lacks_mps(l4t: &str) -> bool {
    let mut parts = l4t.split('.').map(|part| part.parse::<u32>().ok());
    parts.next().flatten().zip(parts.next().flatten()).is_some_and(|version| version < (36, 4))
}
