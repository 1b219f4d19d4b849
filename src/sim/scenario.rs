//! The scenarios of `--demo`, as data.

use strum::{Display, EnumString, VariantArray, VariantNames};

use super::bursts::Bursts;
use super::world::{Actor, Kind, Preset};
use super::{Platform, World};
use crate::model::system::Role;
use crate::model::{Moment, Nanos};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, VariantArray, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum Scenario {
    Desktop,
    Quiet,
    DesktopHidden,
    Rival,
    Saturating,
    TwoRivals,
    SlowCall,
    HostStall,
    CpuQuota,
    RtThrottle,
    MonitorPolling,
    IdleWakeup,
    Throttling,
    LateGpu,
}

const XORG: Actor = Actor { pid: 1_731, name: "Xorg", role: Role::Desktop };
const SHELL: Actor = Actor { pid: 2_831, name: "gnome-shell", role: Role::Desktop };
const DETECTOR: Actor = Actor { pid: 4_481, name: "detector", role: Role::Other };
const MAPPER: Actor = Actor { pid: 4_517, name: "mapper", role: Role::Other };
const NOTEBOOK: Actor = Actor { pid: 3_920, name: "python3", role: Role::Other };
const JTOP: Actor = Actor { pid: 1_188, name: "jtop", role: Role::Monitor };

const TEN_HERTZ: Bursts = Bursts::every(Nanos::millis(100), Nanos::millis(1));

impl Scenario {
    pub fn description(self) -> &'static str {
        match self {
            Self::Desktop => "An AGX Orin whose desktop takes the GPU for 1 ms every 100 ms",
            Self::Quiet => "An AGX Orin that nothing disturbs",
            Self::DesktopHidden => "The desktop again, stalling the call, with Xorg's files hidden",
            Self::Rival => "A server where another CUDA process runs 1 ms every 100 ms",
            Self::Saturating => "A server where another CUDA process never rests",
            Self::TwoRivals => "Two CUDA processes, one every 100 ms and one 30 times a second",
            Self::SlowCall => "A thread that allocates and frees holds up the launch call",
            Self::HostStall => "Other tasks take the submitting thread's core at random",
            Self::CpuQuota => "A container runs out of CPU time every 100 ms",
            Self::RtThrottle => "A spinning real-time thread is held back 50 ms every second",
            Self::MonitorPolling => "A system monitor holds the driver for 4 ms twice a second",
            Self::IdleWakeup => "An Orin that powers its GPU off after 500 ms without work",
            Self::Throttling => "An Orin that overheats after 5 s and lowers its GPU clock",
            Self::LateGpu => "Four GPUs, one of which starts every kernel 175 µs late",
        }
    }

    pub fn world(self) -> World {
        let orin = World::quiet(Platform::ORIN);
        let desktop = World { bystanders: vec![SHELL, NOTEBOOK], ..orin.clone() };
        let server = World { bystanders: vec![NOTEBOOK], ..World::quiet(Platform::SERVER) };
        match self {
            Self::Desktop => desktop.with(Kind::Context, TEN_HERTZ, Some(XORG)),
            Self::Quiet => orin,
            Self::DesktopHidden => World { files_hidden: true, ..desktop }.with(
                Kind::ContextInCall,
                TEN_HERTZ,
                Some(XORG),
            ),
            Self::Rival => server.with(Kind::Context, TEN_HERTZ, Some(DETECTOR)),
            Self::Saturating => {
                let kernels = Bursts::every(Nanos::millis(2), Nanos::micros(900));
                server.with(Kind::Saturation, kernels, Some(DETECTOR))
            }
            Self::TwoRivals => {
                let frames = Bursts::every(Nanos(33_366_700), Nanos::micros(600));
                let slow = Bursts::every(Nanos::millis(100), Nanos::millis(2));
                server.with(Kind::Context, slow, Some(MAPPER)).with(
                    Kind::Context,
                    frames,
                    Some(DETECTOR),
                )
            }
            Self::SlowCall => World { preset: Some(Preset::AllocLoad), ..server },
            Self::HostStall => {
                let tasks = Bursts::irregular(Nanos::millis(200), Nanos::millis(3));
                orin.with(Kind::Preemption, tasks, None)
            }
            Self::CpuQuota => {
                let throttled = Bursts::every(Nanos::millis(100), Nanos::millis(20)).spread(0.002);
                server.with(Kind::Quota, throttled, None)
            }
            Self::RtThrottle => World { preset: Some(Preset::RealTime), ..orin },
            Self::MonitorPolling => {
                let polls = Bursts::every(Nanos::millis(500), Nanos::millis(4));
                orin.with(Kind::DriverLock, polls, Some(JTOP))
            }
            Self::IdleWakeup => {
                let rail_gate_delay = Some(Nanos::millis(500));
                let platform = Platform { idle_mhz: 306.0, rail_gate_delay, ..Platform::ORIN };
                World { preset: Some(Preset::SlowRate), ..World::quiet(platform) }
            }
            Self::Throttling => World {
                throttled: Some((Moment::START + Nanos::secs(5), 612.0)),
                preset: Some(Preset::LargeMatrix),
                ..orin
            },
            Self::LateGpu => World {
                late_gpu: Some((2, Nanos::micros(175))),
                preset: Some(Preset::AllGpus),
                ..World::quiet(Platform { gpus: 4, ..Platform::SERVER })
            },
        }
    }
}
