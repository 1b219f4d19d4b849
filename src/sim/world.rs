//! A simulated machine and whatever disturbs it.

use super::Platform;
use super::bursts::Bursts;
use super::noise::Noise;
use crate::model::system::Role;
use crate::model::{Knobs, Load, Moment, Nanos, Pacing, Rate, Size};

/// A governor lowers the clock by so many MHz, this often.
const GOVERNOR_STEP: (f64, Nanos) = (102.0, Nanos::millis(150));

/// A program under `gpulat watch`.
#[derive(Clone, Copy, Debug)]
pub struct Program {
    pub actor: Actor,
    pub period: Nanos,
    /// What the host does between the launch calls of a cycle.
    pub own_code: Nanos,
    /// What the kernels of a cycle take on an undisturbed GPU at its full clock.
    pub gpu_work: Nanos,
    /// After about so long the loop has no input for about so long.
    pub pauses: Option<(Nanos, Nanos)>,
    /// With this chance a cycle saves a picture, which takes about so long.
    pub snapshots: Option<(f64, Nanos)>,
}

#[derive(Clone, Debug)]
pub struct World {
    pub platform: Platform,
    pub disturbances: Vec<Disturbance>,
    /// Processes that are there and do no harm.
    pub bystanders: Vec<Actor>,
    /// Other users' open files cannot be read, as without root.
    pub files_hidden: bool,
    /// From this moment the GPU is too hot, and runs at this clock.
    pub throttled: Option<(Moment, f64)>,
    /// From this moment, a governor finds the load light and steps the GPU's clock down.
    pub governed_from: Option<Moment>,
    /// The index of a GPU that starts every kernel late, and by how much.
    pub late_gpu: Option<(u32, Nanos)>,
    pub preset: Option<Preset>,
    /// The user's program, when it is measured instead of the probe.
    pub program: Option<Program>,
}

#[derive(Clone, Copy, Debug)]
pub struct Disturbance {
    pub kind: Kind,
    pub bursts: Bursts,
    pub by: Option<Actor>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Another context has the GPU, and launches wait in the queue.
    Context,
    /// The same, but they wait inside the launch call.
    ContextInCall,
    /// A loop in another context. The GPU stays with it after its turn, so the next launch also
    /// waits to be switched in.
    Loop,
    /// Another context always has work, so each launch waits out a time slice.
    Saturation,
    /// A process wakes on the CPU, and disturbs nothing.
    Decoy,
    /// Something holds the driver's lock.
    DriverLock,
    /// Another task has the submitting thread's core.
    Preemption,
    /// The cgroup has used up its CPU time.
    Quota,
    /// The kernel holds back a real-time thread that never sleeps.
    RtThrottle,
}

/// Another process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Actor {
    pub pid: u32,
    pub name: &'static str,
    /// `Other` is a CUDA program.
    pub role: Role,
}

/// A knob without which a scenario would show nothing. The user's own setting takes precedence.
#[derive(Clone, Copy, Debug)]
pub enum Preset {
    RealTime,
    SlowRate,
    LargeMatrix,
    AllocLoad,
    AllGpus,
}

impl World {
    pub fn quiet(platform: Platform) -> Self {
        Self {
            platform,
            disturbances: Vec::new(),
            bystanders: Vec::new(),
            files_hidden: false,
            throttled: None,
            governed_from: None,
            late_gpu: None,
            preset: None,
            program: None,
        }
    }

    pub(super) fn with(mut self, kind: Kind, bursts: Bursts, by: Option<Actor>) -> Self {
        self.disturbances.push(Disturbance { kind, bursts, by });
        self
    }

    /// Adds what any machine does under certain knobs, and draws every source's timing.
    pub(super) fn seeded(self, noise: &mut Noise) -> Self {
        let rt_throttle = Bursts::every(Nanos::secs(1), Nanos::millis(50)).spread(0.01);
        let mut world = self.with(Kind::RtThrottle, rt_throttle, None);
        for disturbance in &mut world.disturbances {
            disturbance.bursts = disturbance.bursts.seeded(noise);
        }
        world
    }

    pub(super) fn actors(&self) -> Vec<Actor> {
        let culprits = self.disturbances.iter().filter_map(|disturbance| disturbance.by);
        let mut actors: Vec<_> = culprits.chain(self.bystanders.iter().copied()).collect();
        actors.extend(self.program.map(|program| program.actor));
        actors.sort_by_key(|actor| actor.pid);
        actors
    }

    /// The disturbances that a probe with these knobs suffers.
    pub(super) fn active(&self, knobs: &Knobs, noise: &mut Noise) -> Vec<Disturbance> {
        let mut active = self.disturbances.clone();
        active.retain(|disturbance| disturbance.kind.affects(knobs));
        if knobs.load == Load::Alloc {
            let bursts = Bursts::every(Nanos::millis(40), Nanos::micros(450)).spread(0.3);
            active.push(Disturbance {
                kind: Kind::DriverLock,
                bursts: bursts.seeded(noise),
                by: None,
            });
        }
        active
    }

    /// The GPU's clock at `at`, after it has idled for `idle`.
    pub(super) fn gpu_mhz(&self, at: Moment, idle: Nanos) -> f64 {
        match self.throttled {
            Some((from, mhz)) if at >= from => mhz,
            _ if idle > Nanos::millis(50) => self.platform.idle_mhz,
            _ => {
                let since = self.governed_from.map_or(Nanos::ZERO, |from| at - from);
                let lowered = self.platform.gpu_mhz
                    - GOVERNOR_STEP.0 * (since.0 / GOVERNOR_STEP.1.0).max(0) as f64;
                lowered.max(self.platform.idle_mhz)
            }
        }
    }
}

impl Kind {
    pub(super) fn affects(self, knobs: &Knobs) -> bool {
        let never_sleeps = knobs.pacing == Pacing::Spin || knobs.rate == Rate::Max;
        match self {
            Self::Preemption => knobs.priority.is_none(),
            Self::Quota => never_sleeps,
            Self::RtThrottle => never_sleeps && knobs.priority.is_some(),
            _ => true,
        }
    }
}

impl Preset {
    /// Returns a note when it changed a knob.
    pub(super) fn apply(self, knobs: &mut Knobs) -> Option<String> {
        let plain = Knobs::default();
        // Whoever sets a rate, as every sweep does, is running an experiment of their own.
        if knobs.rate != Rate::Auto {
            return None;
        }
        let flag = match self {
            Self::RealTime if knobs.priority.is_none() => {
                knobs.priority = Some(80);
                "--priority 80"
            }
            Self::SlowRate => {
                knobs.rate = Rate::Hertz(2.0);
                "--rate 2"
            }
            Self::LargeMatrix if knobs.size == plain.size => {
                knobs.size = Size { rows: 1_024, columns: 1_024 };
                "--size 1024x1024"
            }
            Self::AllocLoad if knobs.load == plain.load => {
                knobs.load = Load::Alloc;
                "--load alloc"
            }
            Self::AllGpus if knobs.devices == plain.devices => {
                knobs.devices.clear();
                "--device all"
            }
            _ => return None,
        };
        Some(format!("this scenario runs with {flag}"))
    }
}
