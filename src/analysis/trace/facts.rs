//! Sums up a group's launches.

use std::cmp::Reverse;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::launch::{Launch, LaunchGroup};
use super::pairing::TracedProcess;
use super::reasons::HostEvents;
use crate::analysis::statistics::percentile;
use crate::model::Reason;
use crate::model::trace::{
    Beside, Format, HANDOVER, KernelFigures, LateLaunches, NamedLaunch, Overview, Role, Share,
    Span, Trace, TraceFacts, Unpaired, Waits,
};
use crate::model::{Moment, Nanos};
use crate::report::Figure;

const LISTED: usize = 10;
/// Fewer launches on an idle GPU say little about that GPU.
const FEWEST_IDLE_LAUNCHES: usize = 10;

pub fn gather(
    trace: &Trace,
    process: &TracedProcess,
    group: &LaunchGroup,
    host: &HostEvents,
    unpaired: Unpaired,
) -> TraceFacts {
    let launches = &group.launches;
    // Everything is gathered in one pass, since a million launches do not fit the CPU's cache.
    let [mut graph_launches, mut backlog_inferred, mut before_their_call] = [0; 3];
    let (mut backlogs, mut idle_waits) = (Vec::new(), Vec::with_capacity(launches.len()));
    let (mut overruns, mut queue_full) = (Vec::new(), Vec::new());
    for (index, launch) in launches.iter().enumerate() {
        overruns.extend(Some(launch.overrun).filter(|&overrun| overrun > Nanos::ZERO));
        graph_launches += u64::from(launch.call.role == Role::GraphLaunch);
        queue_full
            .extend(host.found_queue_full(launches, index).then(|| launch.call.span.length()));
        before_their_call += u64::from(launch.run.start < launch.submit());
        if launch.backlog > Nanos::ZERO {
            backlog_inferred += u64::from(launch.inferred);
            backlogs.push(launch.backlog);
        }
        idle_waits.push(launch.idle_wait());
    }
    // Of equal waits, the earliest comes first.
    let worst =
        launches.iter().k_smallest_by_key(LISTED, |it| (Reverse(it.idle_wait()), it.submit()));
    let worst = worst.map(|launch| named(trace, launch));
    let overview = Overview {
        pid: group.pid,
        process: trace.processes.get(&group.pid).cloned(),
        launches: launches.len() as u64,
        graph_launches,
        unpaired,
        backlog: share(backlogs),
        backlog_inferred,
        idle_wait: share(idle_waits),
        // The CSV lacks the copies, and the kernels whose calls came before the capture.
        gpu_busy: gpu_busy(process, group).filter(|_| trace.format != Format::NsysCsv),
        steps: None,
        worst_launches: worst.collect(),
        worst_kernels: worst_kernels(trace, group),
    };
    TraceFacts {
        format: trace.format,
        overview,
        late: late_by_reason(trace, group, host),
        idle_queue: idle_queue(group),
        rhythms: group.rhythms.clone(),
        overruns: share(overruns),
        queue_full: share(queue_full),
        before_their_call,
        ..TraceFacts::default()
    }
}

/// From the first launch that the filter kept to the end of the last.
fn gpu_busy(process: &TracedProcess, group: &LaunchGroup) -> Option<f64> {
    let start = group.launches.first()?.submit();
    let whole = Span { start, end: group.launches.iter().map(|launch| launch.run.end).max()? };
    let (mut busy, mut until) = (Nanos::ZERO, start);
    for operation in process.on_device(group.device) {
        busy += operation.span.overlap(Span { start: until, ..whole });
        until = until.max(operation.span.end);
    }
    (whole.length() > Nanos::ZERO).then(|| busy.as_f64() / whole.length().as_f64())
}

pub fn idle_queue(group: &LaunchGroup) -> Option<Waits> {
    let idle = group.launches.iter().filter(|one| one.backlog == Nanos::ZERO && !one.first_use);
    let mut queues = idle.map(Launch::queue).collect_vec();
    let count = Some(queues.len()).filter(|&count| count >= FEWEST_IDLE_LAUNCHES)?;
    let mean = queues.iter().copied().sum::<Nanos>() / count as i64;
    let (p50, p90) = (percentile(&mut queues, Figure::P50)?, percentile(&mut queues, Figure::P90)?);
    Some(Waits { count: count as u64, p50, p90, mean })
}

fn share(mut waits: Vec<Nanos>) -> Option<Share> {
    let (launches, sum) = (waits.len() as u64, waits.iter().copied().sum());
    let (p50, max) = (percentile(&mut waits, Figure::P50)?, waits.into_iter().max()?);
    Some(Share { launches, p50, max, sum })
}

fn named(trace: &Trace, launch: &Launch) -> NamedLaunch {
    let has_ids = trace.format != Format::NsysCsv;
    NamedLaunch {
        kernel: trace.names[launch.kernel].to_owned(),
        kernels: launch.kernels,
        function: trace.names[launch.call.name].to_owned(),
        at: trace.on_timeline(launch.submit()),
        timestamp_ns: launch.submit().0,
        correlation: has_ids.then_some(launch.call.correlation),
        tid: launch.call.tid,
        stream: has_ids.then_some(launch.stream),
        launch: launch.latency(),
        call: launch.call.span.length(),
        backlog: launch.backlog,
        idle_wait: launch.idle_wait(),
        reason: launch.reason,
    }
}

fn worst_kernels(trace: &Trace, group: &LaunchGroup) -> Vec<KernelFigures> {
    let mut by_kernel = FxHashMap::<_, (Nanos, &Launch)>::default();
    for launch in &group.launches {
        let (lost, worst) = by_kernel.entry(launch.kernel).or_insert((Nanos::ZERO, launch));
        *lost += excess(group, launch);
        if launch.idle_wait() > worst.idle_wait() {
            *worst = launch;
        }
    }
    let mut ranked: Vec<_> = by_kernel.into_values().collect();
    ranked.sort_by_key(|&(lost, worst)| (Reverse((lost, worst.idle_wait())), worst.kernel));
    let figures = |(time_lost, worst): (Nanos, &Launch)| {
        let matching = group.launches.iter().filter(|launch| launch.kernel == worst.kernel);
        Some(KernelFigures {
            kernel: trace.names[worst.kernel].to_owned(),
            idle_wait: share(matching.map(Launch::idle_wait).collect())?,
            time_lost,
            worst_at: trace.on_timeline(worst.submit()),
        })
    };
    ranked.into_iter().take(LISTED).filter_map(figures).collect()
}

fn excess(group: &LaunchGroup, launch: &Launch) -> Nanos {
    match launch.reason {
        None => Nanos::ZERO,
        // If the program launches only such graphs, its usual wait is inflated too, so it is capped.
        Some(Reason::NodeTracing) => launch.idle_wait() - group.usual.min(HANDOVER),
        Some(_) => (launch.idle_wait() - group.usual).max(Nanos::ZERO),
    }
}

fn late_by_reason(trace: &Trace, group: &LaunchGroup, host: &HostEvents) -> Vec<LateLaunches> {
    let late = group.launches.iter().filter_map(|launch| Some((launch.reason?, launch)));
    let sum_up = |(reason, mut launches): (Reason, Vec<&Launch>)| {
        launches.sort_by_key(|launch| launch.run.start);
        let mut counted_until = Moment(i64::MIN);
        let lost = launches.iter().map(|launch| {
            let since = launch.run.start - std::mem::replace(&mut counted_until, launch.run.start);
            excess(group, launch).min(since)
        });
        let time_lost = lost.sum();
        let worst = launches.iter().max_by_key(|launch| launch.idle_wait())?;
        let beside = host.explain(worst).filter(|&(found, _)| found == reason);
        Some(LateLaunches {
            reason,
            launches: launches.len() as u64,
            time_lost,
            typical: share(launches.iter().map(|launch| launch.idle_wait()).collect())?.p50,
            worst: named(trace, worst),
            beside: beside.map(|(_, event)| Beside {
                name: trace.names[event.name].to_owned(),
                length: event.span.length(),
                tid: event.tid,
            }),
        })
    };
    late.into_group_map().into_iter().filter_map(sum_up).sorted_by_key(|late| late.reason).collect()
}
