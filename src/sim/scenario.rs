//! The scenarios of `--demo`, as data.

use strum::{Display, EnumString, VariantArray, VariantNames};

use super::bursts::Bursts;
use super::world::{Actor, Kind, Preset, Program};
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
    Neighbour,
    SlowCall,
    HostStall,
    CpuQuota,
    RtThrottle,
    MonitorPolling,
    IdleWakeup,
    Throttling,
    LateGpu,
    Program,
    ProgramRival,
    ProgramAlloc,
    ProgramPauses,
    ProgramQuota,
    ProgramSnapshot,
    ClockScaling,
    Unpinned,
}

const XORG: Actor = Actor { pid: 1_731, name: "Xorg", role: Role::Desktop };
const SHELL: Actor = Actor { pid: 2_831, name: "gnome-shell", role: Role::Desktop };
const DETECTOR: Actor = Actor { pid: 4_481, name: "detector", role: Role::Other };
const MAPPER: Actor = Actor { pid: 4_517, name: "mapper", role: Role::Other };
const NOTEBOOK: Actor = Actor { pid: 3_920, name: "python3", role: Role::Other };
const POLICY: Actor = Actor { pid: 5_102, name: "python3 policy.py", role: Role::Other };
const JTOP: Actor = Actor { pid: 1_188, name: "jtop", role: Role::Monitor };

const TEN_HERTZ: Bursts = Bursts::every(Nanos::millis(100), Nanos::millis(1));

/// A small network in an eager framework: the GPU waits for the host's next launch.
const PACED_BY_HOST: Program = Program {
    actor: POLICY,
    period: Nanos::millis(10),
    own_code: Nanos::micros(3_100),
    gpu_work: Nanos::micros(2_200),
    pauses: None,
    snapshots: None,
};
const PACED_BY_GPU: Program =
    Program { own_code: Nanos::micros(300), gpu_work: Nanos::micros(3_900), ..PACED_BY_HOST };

impl Scenario {
    pub fn description(self) -> &'static str {
        match self {
            Self::Desktop => "An AGX Orin whose desktop takes the GPU for 1 ms every 100 ms",
            Self::Quiet => "An AGX Orin that nothing disturbs",
            Self::DesktopHidden => "The desktop again, stalling the call, with Xorg's files hidden",
            Self::Rival => "A server where another CUDA process runs 1 ms every 100 ms",
            Self::Saturating => "A server where another CUDA process never rests",
            Self::TwoRivals => "Two CUDA processes, one every 100 ms and one 30 times a second",
            Self::Neighbour => "A 200 Hz loop in another process, which the probe rests to spare",
            Self::SlowCall => "A thread that allocates and frees holds up the launch call",
            Self::HostStall => "Other tasks take the submitting thread's core at random",
            Self::CpuQuota => "A container runs out of CPU time every 100 ms",
            Self::RtThrottle => "A spinning real-time thread is held back 50 ms every second",
            Self::MonitorPolling => "A system monitor holds the driver for 4 ms twice a second",
            Self::IdleWakeup => "An Orin that powers its GPU off after 500 ms without work",
            Self::Throttling => "An Orin that overheats after 5 s and lowers its GPU clock",
            Self::LateGpu => "Four GPUs, one of which starts every kernel 175 µs late",
            Self::Program => "A watched 100 Hz loop on a quiet Orin, where the host sets the pace",
            Self::ProgramRival => "A watched loop beside a rival and a decoy, both every 73 ms",
            Self::ProgramAlloc => "A watched loop whose other thread frees memory every 171 ms",
            Self::ProgramPauses => "A watched loop that pauses until the GPU has powered off",
            Self::ProgramQuota => "A watched loop whose container runs out of CPU time",
            Self::ProgramSnapshot => "A watched Python loop that now and then saves a picture",
            Self::ClockScaling => "An Orin whose governor lowers the GPU clock after 3 s",
            Self::Unpinned => "An Orin whose CPU and GPU clocks stay low under a light load",
        }
    }

    pub fn world(self) -> World {
        let orin = World::quiet(Platform::ORIN);
        let desktop = World { bystanders: vec![SHELL, NOTEBOOK], ..orin.clone() };
        let server = World { bystanders: vec![NOTEBOOK], ..World::quiet(Platform::SERVER) };
        let watching = |program| World { program: Some(program), ..World::quiet(Platform::ORIN) };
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
            Self::Neighbour => {
                let cycles = Bursts::every(Nanos::millis(5), Nanos::micros(500));
                server.with(Kind::Loop, cycles, Some(POLICY))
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
            Self::ClockScaling => World {
                governed_from: Some(Moment::START + Nanos::secs(3)),
                preset: Some(Preset::LargeMatrix),
                ..World::quiet(Platform { idle_mhz: 306.0, ..Platform::ORIN })
            },
            Self::Unpinned => {
                let slow =
                    Platform { idle_mhz: 306.0, cpu_mhz: 729, slowness: 5.0, ..Platform::ORIN };
                World { governed_from: Some(Moment::START - Nanos::secs(10)), ..World::quiet(slow) }
            }
            Self::LateGpu => World {
                late_gpu: Some((2, Nanos::micros(175))),
                preset: Some(Preset::AllGpus),
                ..World::quiet(Platform { gpus: 4, ..Platform::SERVER })
            },
            Self::Program => watching(PACED_BY_HOST),
            Self::ProgramRival => {
                let turns = Bursts::every(Nanos::millis(73), Nanos::millis(2));
                let timer = Bursts::every(Nanos::millis(73), Nanos::micros(40));
                let beside_a_rival =
                    watching(PACED_BY_GPU).with(Kind::Context, turns, Some(MAPPER));
                beside_a_rival.with(Kind::Decoy, timer, Some(DETECTOR))
            }
            Self::ProgramAlloc => {
                let frees = Bursts::every(Nanos::micros(170_700), Nanos::millis(7)).spread(0.2);
                watching(PACED_BY_HOST).with(Kind::DriverLock, frees, None)
            }
            Self::ProgramPauses => {
                let pauses = Some((Nanos::millis(500), Nanos::millis(800)));
                let platform =
                    Platform { rail_gate_delay: Some(Nanos::millis(500)), ..Platform::ORIN };
                World { platform, ..watching(Program { pauses, ..PACED_BY_GPU }) }
            }
            Self::ProgramSnapshot => watching(Program {
                actor: Actor { name: "python3 detect.py", ..POLICY },
                period: Nanos(33_333_333),
                own_code: Nanos::millis(8),
                gpu_work: Nanos::millis(14),
                pauses: None,
                snapshots: Some((0.03, Nanos::millis(55))),
            }),
            Self::ProgramQuota => {
                let throttled = Bursts::every(Nanos::millis(100), Nanos::millis(20)).spread(0.002);
                watching(PACED_BY_HOST).with(Kind::Quota, throttled, None)
            }
        }
    }
}
