//! For trouble that no rule is sure of: what was ruled out, and what to try next.

use std::fmt::{self, Display, Formatter};

use super::phrases::Processes;
use crate::model::text::counted;
use crate::model::{Nanos, Phase, Point};

pub enum Cleared {
    Gpu,
    Host,
    Phase {
        phase: Phase,
        usual: Nanos,
    },
    Clients(Processes),
    NoQuota,
    QuotaNotUsedUp,
    Preemption,
    Throttling,
    /// The clocks stood still, at so many MHz.
    Clocks {
        gpu: f32,
        cpu: f32,
        memory: f32,
    },
    /// With the highest temperature in °C.
    Heat(f32),
}

impl Display for Cleared {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Self::Gpu => {
                f.write_str("The GPU: the time is lost before the launch or after the kernel")
            }
            Self::Host => f.write_str("The host: the time is lost after the call returned"),
            Self::Phase { phase, usual } => {
                write!(f, "`{phase}` ({}): it stays near {usual} in these stalls", phase.in_words())
            }
            Self::Clients(who) => {
                write!(f, "{who}: no thread wakes with the stalls more often than by chance")
            }
            Self::NoQuota => f.write_str("A CPU quota: none applies"),
            Self::QuotaNotUsedUp => f.write_str("The CPU quota: nr_throttled did not rise"),
            Self::Preemption => f.write_str(
                "Another thread on the submitting thread's core: it was neither preempted nor kept \
                 waiting",
            ),
            Self::Throttling => f.write_str("Throttling: nothing held the clocks down"),
            Self::Clocks { gpu, cpu, memory } => write!(
                f,
                "Clock scaling: the GPU clock stays at about {gpu:.0} MHz, the CPU clock at \
                 {cpu:.0} MHz and the memory clock at {memory:.0} MHz"
            ),
            Self::Heat(celsius) => {
                write!(f, "Throttling by heat: no sensor is above {:.0} °C", celsius.ceil())
            }
        }
    }
}

pub enum NextStep {
    Doctor,
    CompareMachines,
    RaiseRate,
    LogInstants(Vec<Point>),
    LogStages,
    MeasureLive,
    /// With the other clients of the GPU.
    DropStopOn(Option<Processes>),
    MeasureLonger,
    PinTheProbe {
        command: String,
    },
    TraceInterrupts {
        command: &'static str,
    },
    RunAsRoot {
        hidden: u32,
        gpulat: String,
    },
    StopClients,
    OneStream,
    AvoidManagedMemory,
}

impl Display for NextStep {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Self::Doctor => f.write_str("Check the machine's settings: `gpulat doctor`"),
            Self::CompareMachines => f.write_str(
                "Probe another GPU or machine of this model, and compare the runs with `gpulat \
                 compare`: the phase that differs shows where to look",
            ),
            Self::RaiseRate => {
                f.write_str("Launch often enough to meet the stalls: `gpulat run --rate 1000`")
            }
            Self::LogInstants(points) => {
                let columns: Vec<_> = points.iter().map(|point| format!("{point}_ns")).collect();
                write!(
                    f,
                    "Log {} too, or how long each stage of a cycle takes, to see where the time goes",
                    columns.join(" and ")
                )
            }
            Self::LogStages => f.write_str("Log when each cycle runs and how long each of its stages takes, to see where the time goes"),
            Self::MeasureLive => f.write_str(
                "Run the program as `gpulat watch -- PROGRAM`: a file cannot show who else was running",
            ),
            Self::DropStopOn(others) => {
                f.write_str(
                    "Measure without --stop-on, since naming a process takes several stalls",
                )?;
                others.iter().try_for_each(|who| write!(f, ". The GPU is also open in {who}"))
            }
            Self::MeasureLonger => f.write_str("Measure for longer: `gpulat run --duration 60s`"),
            Self::PinTheProbe { command } => write!(f, "Rule out the scheduler: {command}"),
            Self::TraceInterrupts { command } => {
                write!(f, "Trace interrupts and firmware: {command}")
            }
            Self::RunAsRoot { hidden, gpulat } => {
                let who = counted((*hidden).into(), "process hides its", "processes hide their");
                write!(f, "Measure as root, with `{gpulat} run`: {who} open files from this user")
            }
            Self::StopClients => f.write_str(
                "Stop the GPU's other clients one by one, also those in other containers, and \
                 compare the runs with `gpulat compare`",
            ),
            Self::OneStream => f.write_str("Measure with `--streams 1`, where no launch waits for another"),
            Self::AvoidManagedMemory => {
                f.write_str("Try `--memory mapped`: managed memory has a long tail of its own")
            }
        }
    }
}
