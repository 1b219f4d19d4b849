//! The launch call waits for a lock in the driver while the GPU idles.

use super::{about, accuse, gpu_contention, is_monitor, monitor_polling, monitors_explain};
use crate::analysis::causes::case::{Case, Trouble, figures};
use crate::analysis::causes::evidence::Side;
use crate::model::{Load, Metric, Nanos};
use crate::report::remedy::Remedy;
use crate::report::{Cause, Confidence, Finding};

/// Several times the usual call of the slowest GPU that we have a figure for.
const SLOW: Nanos = Nanos::micros(40);

pub fn check(case: &Case) -> Option<Finding> {
    let mut finding = [spikes(case), slow_throughout(case)]
        .into_iter()
        .flatten()
        .max_by_key(|finding| finding.time_lost)?;
    if case.allocates() {
        finding.evidence.push("gpulat's own load allocates and frees device memory".to_owned());
    }
    if let Some(threads) = case.knobs().map(|knobs| knobs.threads).filter(|&threads| threads > 1) {
        finding.evidence.push(format!("{threads} threads submit through one driver"));
    }
    Some(finding)
}

fn spikes(case: &Case) -> Option<Finding> {
    let own = case.stalls_on(Side::Call);
    let trouble =
        case.trouble(Side::Call).or((case.allocates() && own.is_pattern()).then_some(own))?;
    let explained = case.gpu_may_power_off()
        || gpu_contention::claims(case, &trouble)
        || monitors_explain(case, &trouble)
        || (case.is_lone_probe() && monitor_polling::suspected(case, &trouble).is_some());
    if explained
        || !trouble.is_pattern()
        || (case.is_trace() && !stands_out_in_trace(case, &trouble))
    {
        return None;
    }
    let threads = case.knobs().is_some_and(|knobs| knobs.threads > 1);
    let clear = (trouble.period.is_some() && !case.is_trace()) || case.allocates() || threads;
    let confidence = if clear { Confidence::Likely } else { Confidence::Possible };
    let mut finding = about(&trouble, Cause::SlowCall, confidence, remedy(case));
    finding
        .evidence
        .push("The time goes inside the launch call, not waiting for the GPU".to_owned());
    let sources = case.outcome(Side::Call).lineup.sources.iter();
    let sources: Vec<_> = sources.filter(|source| !is_monitor(source)).collect();
    if !sources.is_empty() && !case.allocates() {
        accuse(&mut finding, &sources);
        super::tell_periods_apart(&mut finding, case, Side::Call, &sources);
    } else if case.segment.device.is_none() && trouble.typical() >= Nanos::micros(800) {
        let caveat =
            "If this file is from a Jetson, a desktop or another GPU client can look the same";
        finding.evidence.push(caveat.to_owned());
    }
    Some(finding)
}

/// In a trace, the call also blocks when the launch queue is full, and for the profiler.
fn stands_out_in_trace(case: &Case, trouble: &Trouble) -> bool {
    trouble.interval().is_some() && case.own_gpu_share().is_some_and(|share| share < 0.3)
}

/// With threads or allocations at work, every call is slow and none stands out.
fn slow_throughout(case: &Case) -> Option<Finding> {
    let knobs = case.knobs().filter(|knobs| case.allocates() || knobs.threads > 1)?;
    let call = case.figures(Metric::Call)?;
    let alone = case
        .comparable(|theirs, ours| {
            (theirs.threads, theirs.load) = (ours.threads, ours.load);
            theirs.experiment.alloc_threads = ours.experiment.alloc_threads;
        })
        .filter(|(_, k)| k.threads == 1 && k.load == Load::None && k.experiment.alloc_threads == 0)
        .find_map(|(other, _)| Some(figures(other, Metric::Call)?.p50));
    // Graphs and copies make a call slow by themselves, so they need a segment to compare with.
    let simple = knobs.graph == 0 && knobs.memory == Default::default();
    let slow = alone.map_or(simple && call.p50 >= SLOW, |alone| call.p50 >= alone * 3);
    if !slow {
        return None;
    }
    let summary = format!("Most launch calls take {}", call.p50.with_digits(2));
    let confidence = if alone.is_some() { Confidence::Confirmed } else { Confidence::Likely };
    let mut finding = Finding::new(Cause::SlowCall, confidence, summary, remedy(case));
    finding.time_lost = Some(case.spent(call.mean - alone.unwrap_or_default()));
    finding.evidence.extend(alone.map(|alone| format!("From one thread with no load: {alone}")));
    Some(finding)
}

fn remedy(case: &Case) -> Remedy {
    if case.is_lone_probe() {
        return Remedy::new(
            "The probe has one thread and allocates nothing, so look outside it: for a program \
             that allocates or frees GPU memory, or queries the driver, at those times",
        );
    }
    Remedy::new(
        "Allocate once at start-up and reuse the buffers; submit from one thread; give each GPU \
         a process of its own",
    )
    .costs("The buffers stay allocated for the life of the program")
}
