//! The part of a segment's report that only a profiler trace fills.

use super::document::Document;
use crate::model::Reason;
use crate::model::text::{counted, grouped, printable};
use crate::model::trace::{
    Beside, Format, KernelFigures, LateLaunches, NamedLaunch, Overview, TraceFacts,
};
use crate::model::{Moment, Nanos};

/// The text lists fewer than the JSON.
const LISTED: usize = 5;
const NAME_WIDTH: usize = 72;

pub fn write(document: &mut Document, trace: &Overview) {
    document.heading(&heading(trace));
    unpaired(trace).iter().for_each(|sentence| document.remark(sentence));
    if let Some(share) = trace.gpu_busy {
        document.remark(&format!("GPU busy with its work: {:.0}% of the time", share * 100.0));
    }
    document.remark(&match trace.backlog {
        Some(backlog) => format!(
            "Behind its own earlier work: {}, median {}, longest {}",
            counted(backlog.launches, "launch", "launches"),
            backlog.p50,
            backlog.max
        ),
        None => "Behind its own earlier work: no launch".to_owned(),
    });
    if let Some(idle) = trace.idle_wait {
        let (median, longest) = (idle.p50, idle.max);
        let name = "Idle wait (launch less that backlog)";
        document.remark(&format!("{name}: median {median}, longest {longest}"));
    }
    document.heading("Worst launches by idle wait, on the profiler's timeline");
    trace.worst_launches.iter().take(LISTED).for_each(|it| document.bullet(launch_lines(it)));
    if trace.worst_kernels.len() > 1 {
        document.heading("Worst kernels by idle wait");
        trace.worst_kernels.iter().take(LISTED).for_each(|it| document.bullet(kernel_lines(it)));
    }
}

/// What the file cannot show, or shows wrongly.
pub fn caveats(facts: &TraceFacts) -> impl Iterator<Item = String> {
    let blind = (facts.format == Format::NsysCsv).then(|| {
        "This CSV has no streams, copies or other calls, so a wait behind a copy looks like one on \
         an idle GPU. The SQLite export has them."
            .to_owned()
    });
    let skewed = (facts.before_their_call > 0).then(|| {
        format!(
            "The profiler's clocks disagree: it has {} starting before the call does. Those count \
             as zero, and the others may be too short.",
            counted(facts.before_their_call, "kernel", "kernels")
        )
    });
    let realigned = facts.realigned.then(|| {
        "The GPU's times were shifted so that the fastest launches take no time in the queue. Waits \
         are therefore given beyond the fastest, and `launch` and `queue` are left out."
            .to_owned()
    });
    blind.into_iter().chain(realigned.or(skewed))
}

/// Where to find the worst of some late launches in the profiler.
pub fn example(LateLaunches { worst, beside, .. }: &LateLaunches) -> String {
    let beside = beside.as_ref().map(|Beside { name, length, tid }| {
        let thread = tid.map(|tid| format!(" in thread {tid}")).unwrap_or_default();
        format!(", during {} of {length}{thread}", printable(name))
    });
    let (place, beside) = (whereabouts(worst), beside.unwrap_or_default());
    format!("The worst waited {} {place}{beside}: {}", worst.idle_wait, launched(worst))
}

fn heading(trace: &Overview) -> String {
    let name = trace.process.as_deref().map(|name| format!(" ({})", printable(name)));
    let launches = counted(trace.launches, "launch", "launches");
    let graphs = match trace.graph_launches {
        0 => String::new(),
        count => format!(", {} of a graph", grouped(count)),
    };
    format!("Process {}{}: {launches}{graphs}", trace.pid, name.unwrap_or_default())
}

fn unpaired(trace: &Overview) -> Option<String> {
    let kinds = [
        (
            trace.unpaired.kernels_without_call,
            "kernel without its call",
            "kernels without their call",
        ),
        (
            trace.unpaired.calls_without_kernel,
            "call without its kernel",
            "calls without their kernel",
        ),
    ];
    let present = kinds.into_iter().filter(|&(count, ..)| count > 0);
    let parts: Vec<_> = present.map(|(count, one, many)| counted(count, one, many)).collect();
    (!parts.is_empty()).then(|| format!("Not paired, and left out: {}", parts.join(", ")))
}

fn launch_lines(launch: &NamedLaunch) -> [String; 2] {
    let reason = launch.reason.map(|reason| format!(": {}", in_words(reason))).unwrap_or_default();
    [format!("{} {}{reason}", launch.idle_wait, whereabouts(launch)), launched(launch)]
}

fn kernel_lines(kernel: &KernelFigures) -> [String; 2] {
    let KernelFigures { idle_wait, time_lost, worst_at, .. } = kernel;
    let lost = if *time_lost > Nanos::ZERO { format!(", {time_lost} lost") } else { String::new() };
    [
        format!(
            "{}{lost}, median {}, longest {} at {}",
            counted(idle_wait.launches, "launch", "launches"),
            idle_wait.p50,
            idle_wait.max,
            on_timeline(*worst_at)
        ),
        short_name(&kernel.kernel),
    ]
}

/// "at 1.234567 s (thread 7, correlation 5597)".
fn whereabouts(launch: &NamedLaunch) -> String {
    let id = launch.correlation.map(|id| format!(", correlation {id}")).unwrap_or_default();
    format!("at {} (thread {}{id})", on_timeline(launch.at), launch.tid)
}

/// The kernel or graph that a call launched.
fn launched(launch: &NamedLaunch) -> String {
    let name = short_name(&launch.kernel);
    match launch.kernels {
        1 => name,
        count => format!("a graph of {} kernels, first {name}", grouped(count.into())),
    }
}

/// To the microsecond, which is enough to zoom in on one launch.
fn on_timeline(at: Moment) -> String {
    format!("{:.6} s", at.since_start().as_secs_f64())
}

pub(super) fn short_name(kernel: &str) -> String {
    let name = printable(kernel.strip_prefix("void ").unwrap_or(kernel));
    match name.char_indices().nth(NAME_WIDTH) {
        Some((cut, _)) => format!("{}...", &name[..cut]),
        None => name,
    }
}

fn in_words(reason: Reason) -> &'static str {
    match reason {
        Reason::FirstUse => "first use",
        Reason::OtherAllocation => "beside an allocation",
        Reason::OtherLoad => "behind another thread's load",
        Reason::Ioctl => "in an ioctl",
        Reason::Profiler => "profiler overhead",
        Reason::NodeTracing => "graph traced by node",
        Reason::AfterPause => "after a pause",
        Reason::RoutineCall => "in the call, as usual there",
        Reason::RoutineQueue => "after the call, as usual there",
        Reason::SlowCall => "in the call",
        Reason::GpuWait => "after the call",
        other => other.in_words(),
    }
}
