//! The evidence of a finding: one fact for each line.

use std::fmt::{self, Display, Formatter};

use super::clocks::ClockLink;
use super::phrases::{HiddenProcesses, HowOften, Processes, Rhythm, Samples, Waker};
use super::symptom::Symptom;
use crate::model::system::{CpuQuota, Signal};
use crate::model::text::{counted, grouped, printable};
use crate::model::trace::Clue;
use crate::model::{Metric, Nanos, Side, Subject};
use crate::report::Process;
use crate::report::cycle::Difference;
use crate::report::trace::example;

pub enum Fact {
    // Where the time goes.
    LostOn(Side),
    CallBlocks,
    /// In `count` of a watched program's stalls.
    Different {
        worst: Difference,
        count: u64,
        of: u64,
    },
    UsualWait {
        metric: Metric,
        median: Nanos,
    },
    /// A further symptom of the same cause.
    Also(Symptom, Subject),
    /// The worst of the samples that a clue is about.
    Example(Box<Clue>),
    IdleGpu(Samples),
    Overruns {
        count: u64,
        typical: Nanos,
    },

    // Who wakes with the stalls.
    Woke(Waker),
    Inseparable(Processes),
    PeriodOwner(Rhythm, Option<Processes>),
    NamedEarlier(Processes),
    OnlyTheAppWakes,
    TurnsOfTheApp(Processes),
    Suspects(Processes),
    Restless(Processes),
    PoorFit(Processes),
    Hidden(HiddenProcesses),
    MonitorsRun(Processes),
    GpuShare {
        process: Process,
        percent: f64,
    },

    // What the system says.
    Coincides(Signal, HowOften),
    StoppedDuring {
        stalls: u64,
    },
    Rose {
        counter: &'static str,
        by: u64,
    },
    Reported(String),
    GpuLoad {
        percent: f64,
    },
    GpuClock {
        mhz: f64,
        top: f64,
    },
    PoweredOff,
    Quota {
        own: bool,
        quota: CpuQuota,
    },
    AtQuotaPeriod,
    SharedCgroup,
    RealTimeLimit {
        assumed: bool,
        pause: Nanos,
        period: Nanos,
    },

    // What gpulat itself does.
    OwnSpinning {
        cores: u64,
    },
    OwnRealTimeSpinning,
    OwnCrowding {
        threads: u64,
        cores: u64,
    },
    OwnAllocations,
    OwnThreads(u16),
    OwnStreams {
        busy: u16,
        connections: Option<u8>,
    },
    CpuSleepsToo,

    // Comparisons.
    EarlierSegment(Nanos),
    FromOneThread(Nanos),
    WithConnections {
        connections: u8,
        mean: Nanos,
        against: Nanos,
    },
    /// The median launch of a segment with shorter gaps, and its gap.
    WhenBusier(Option<(Nanos, Nanos)>),
    AfterEveryPause(Samples),
    StallsAfterPauses {
        pauses: u64,
        slow: u64,
        stalls: u64,
    },
    ClockLink(ClockLink),
    ClocksNotPinned,
    /// The share of the time, if the source tells.
    IdlesBetweenCycles(Option<f64>),
    OtherGpus(Vec<(u32, Nanos)>),
    AnotherModel,
    FirstAndTenth {
        step: String,
        first: Nanos,
        tenth: Nanos,
    },
    LongestLater(Nanos, Subject),

    // The program's own work.
    OwnGpuShare(f64),
    /// The share of the time, as a trace shows it.
    GpuWorks(f64),
    WithoutBacklog(Nanos),
    InferredBacklog(Samples),
    QueueFull {
        calls: u64,
    },

    // What the source cannot show.
    NoStreams,
    NoProcesses,
    NoClocks,
    MayBeSlowGpu,
    MayBeJetson,
    MayBeQuota,
}

impl Display for Fact {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let cores = |count: &u64| counted(*count, "core", "cores");
        match self {
            Self::LostOn(side) => f.write_str(match side {
                Side::Host => "The time is lost on the host, not on the GPU",
                Side::Call => "The time goes inside the launch call, not waiting for the GPU",
                Side::Gpu => "The launch call returns in time, and then the kernel waits for the GPU",
                Side::Unknown => "The source does not show where the time goes",
            }),
            Self::CallBlocks => f.write_str("The launch call blocks, as it can on a Jetson while another context has the GPU"),
            Self::UsualWait { metric, median } => write!(f, "The wait is the rule, not an outlier, as behind a process that hardly rests: `{metric}` has a median of {median}"),
            Self::Different { worst, count, of } => {
                let stalls = counted(*of, "stall", "stalls");
                write!(f, "In {} of {stalls}, the cycle was {}", grouped(*count), worst.kind.in_words())?;
                let mut call = worst.call.zip(worst.call_took).into_iter();
                call.try_for_each(|(name, took)| write!(f, "; in the longest, {} took {took} of it", printable(&name)))
            }
            Self::Also(symptom, subject) => f.write_str(&symptom.in_words(*subject)),
            Self::Example(clue) => f.write_str(&example(clue)),
            Self::IdleGpu(samples) => write!(f, "The call returned and none of the program's own work was ahead, yet {samples} waited"),
            Self::Overruns { count, typical } => write!(f, "{} ran about {} longer than they do elsewhere, as when another process suspends them", counted(*count, "kernel", "kernels"), typical.with_digits(2)),

            Self::Woke(waker) => waker.fmt(f),
            Self::Inseparable(who) => write!(f, "{who} wake too close together to tell apart: stop one, and measure again"),
            Self::PeriodOwner(rhythm, Some(who)) => write!(f, "The stalls {rhythm} go with {who}"),
            Self::PeriodOwner(rhythm, None) => write!(f, "The stalls {rhythm} go with no process that was watched"),
            Self::NamedEarlier(who) => write!(f, "The same stalls went with {who} in the segment before"),
            Self::OnlyTheAppWakes => f.write_str("Only your own program wakes with the stalls: the probe may just be waiting for its work"),
            Self::TurnsOfTheApp(who) => write!(f, "The waits are the turns of your own program, {who}: no other client in view can explain them"),
            Self::Suspects(who) => write!(f, "Suspects: {who}"),
            Self::Restless(who) => write!(f, "Awake too often for timing to name or clear: {who}"),
            Self::PoorFit(who) => write!(f, "In step with the stalls, but a poor fit: {who}"),
            Self::Hidden(hidden) => hidden.fmt(f),
            Self::MonitorsRun(who) => write!(f, "The period would suit a monitor, and these are running: {who}"),
            Self::GpuShare { process, percent } => write!(f, "The driver gives {process} {percent:.0}% of the GPU's time"),

            Self::Coincides(signal, how_often) => write!(f, "{} {how_often}", happening(*signal)),
            Self::StoppedDuring { stalls } => write!(f, "{} during {}", happening(Signal::Stopped), counted(*stalls, "stall", "stalls")),
            Self::Rose { counter, by } => write!(f, "{counter} rose by {}", grouped(*by)),
            Self::Reported(reason) => write!(f, "Reported: {}", printable(reason)),
            Self::GpuLoad { percent } => write!(f, "The GPU's load averaged {percent:.0}%"),
            Self::GpuClock { mhz, top } => write!(f, "The GPU ran at {mhz:.0} MHz, against {top:.0}"),
            Self::PoweredOff => f.write_str("The GPU was seen powered off between launches"),
            Self::Quota { own, quota: CpuQuota { quota, period, .. } } => {
                let whose = if *own { "gpulat's" } else { "The program's" };
                write!(f, "{whose} cgroup may use {quota} of CPU time every {period}")
            }
            Self::AtQuotaPeriod => f.write_str("The stalls repeat at the quota's period"),
            Self::SharedCgroup => f.write_str("gpulat shares that cgroup, and uses up quota too"),
            Self::RealTimeLimit { assumed, pause, period } => {
                let source = if *assumed { "By default, Linux" } else { "sched_rt_runtime_us" };
                write!(f, "{source} stops real-time threads for {pause} every {period}")
            }

            Self::OwnSpinning { cores: count } => write!(f, "gpulat itself caused this: it spins on {} between launches", cores(count)),
            Self::OwnRealTimeSpinning => f.write_str("gpulat itself caused this: it spins under SCHED_FIFO"),
            Self::OwnCrowding { threads, cores: count } => write!(f, "gpulat itself caused this: {threads} threads spin on {}", cores(count)),
            Self::OwnAllocations => f.write_str("gpulat's own load allocates and frees device memory"),
            Self::OwnThreads(threads) => write!(f, "{threads} threads submit through one driver"),
            Self::OwnStreams { busy, connections } => {
                let setting = connections.map_or("unset".to_owned(), |count| count.to_string());
                write!(f, "Busy streams: {busy}; CUDA_DEVICE_MAX_CONNECTIONS: {setting}")
            }
            Self::CpuSleepsToo => f.write_str("The CPU sleeps too: `--pacing spin` leaves the GPU's share"),

            Self::EarlierSegment(median) => write!(f, "An earlier segment with the same knobs had {median}"),
            Self::FromOneThread(median) => write!(f, "From one thread with no load: {median}"),
            Self::WithConnections { connections, mean, against } => write!(f, "With {connections} connections the mean wait was {mean}, against {against}"),
            Self::WhenBusier(Some((median, Nanos::ZERO))) => write!(f, "Back to back, it took {median}"),
            Self::WhenBusier(Some((median, gap))) => write!(f, "With gaps of {gap}, it took {median}"),
            Self::WhenBusier(None) => f.write_str("There is no busier segment to compare with: `gpulat sweep idle` makes some"),
            Self::AfterEveryPause(samples) => write!(f, "It happens nearly every time ({samples}), so it follows the program and is no stall"),
            Self::StallsAfterPauses { pauses, slow, stalls } => {
                let [pauses, slow, stalls] = [pauses, slow, stalls].map(|count| grouped(*count));
                write!(f, "A stall follows {slow} of the {pauses} pauses; there are {stalls} stalls in all")
            }
            Self::ClockLink(link) => write!(f, "{link}"),
            Self::ClocksNotPinned => f.write_str("The clocks of this machine are not pinned"),
            Self::IdlesBetweenCycles(Some(share)) => write!(f, "The loop is idle {:.0}% of the time, which a governor takes for spare speed", share * 100.0),
            Self::IdlesBetweenCycles(None) => f.write_str("That needs idle time between cycles, which the file does not show: give --period"),
            Self::NoClocks => f.write_str("A log has no clocks. To be sure, pin them, log again, and use `gpulat compare`"),
            Self::OtherGpus(waits) => {
                let each = waits.iter().take(8).map(|(index, wait)| format!("GPU {index} {wait}"));
                write!(f, "Medians of the others at the same time, with none of their own work ahead: {}", each.collect::<Vec<_>>().join(", "))
            }
            Self::AnotherModel => f.write_str("It is another model than the others"),
            Self::FirstAndTenth { step, first, tenth } => write!(f, "{}: {first} the first time, {tenth} the tenth", printable(step)),
            Self::LongestLater(Nanos::ZERO, subject) => write!(f, "No later {} stalled", subject.noun()),
            Self::LongestLater(lost, subject) => write!(f, "No later {} lost more than {lost}", subject.noun()),

            Self::OwnGpuShare(share) => write!(f, "The program's own kernels keep the GPU busy {:.0}% of the time", share.min(1.0) * 100.0),
            Self::GpuWorks(share) => write!(f, "The GPU works for this program {:.0}% of the time", share * 100.0),
            Self::WithoutBacklog(median) => write!(f, "Without that wait, the median launch takes {median}"),
            Self::InferredBacklog(samples) => write!(f, "For {samples}, timing suggests it but the trace shows no dependency"),
            Self::QueueFull { calls } => write!(f, "The driver's queue was full during {}, which had to wait for room", counted(*calls, "call", "calls")),

            Self::NoStreams => f.write_str("The file has no streams: every earlier kernel is taken to be ahead"),
            Self::NoProcesses => f.write_str("A file cannot show which process it was: `gpulat watch` on that machine can"),
            Self::MayBeSlowGpu => f.write_str("A slow or virtualised GPU can take as long with no rival at all"),
            Self::MayBeJetson => f.write_str("If this file is from a Jetson, a desktop or another GPU client can look the same"),
            Self::MayBeQuota => f.write_str("A CPU quota has this period too: `gpulat doctor` on that machine shows one"),
        }
    }
}

fn happening(signal: Signal) -> &'static str {
    match signal {
        Signal::Stopped => "The process was stopped by a signal or a debugger",
        Signal::Preempted => "The submitting thread was preempted",
        Signal::RunQueueUs => "The submitting thread waited in the run queue",
        Signal::Throttled => "It was throttled",
        _ => "A thread woke",
    }
}
