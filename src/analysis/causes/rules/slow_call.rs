//! The launch call waits for a lock in the driver while the GPU idles.

use crate::analysis::causes::blame;
use crate::analysis::causes::case::{Case, figures};
use crate::model::Reason;
use crate::model::{Load, Metric, Nanos, SHORTEST_TIME_SLICE, Side, Subject};
use crate::report::Confidence;
use crate::report::diagnosis::{Explanation, Fact, Loss};
use crate::report::remedy::Remedy;
use crate::report::trace::example;

/// Several times the usual call of the slowest GPU that we have a figure for.
const SLOW: Nanos = Nanos::micros(40);

const MAY_BE_JETSON: &str =
    "If this file is from a Jetson, a desktop or another GPU client can look the same";
const STOP_OTHER_CLIENTS: &str = "The kernel's driver keeps the call waiting. Stop the GPU's other \
    clients, such as a desktop or a monitor: `gpulat run` on that machine names them";
const FIND_THE_BLOCK: &str = "Look for threads that allocate or launch at the same time, and for a \
    busy CPU. `nsys profile --trace=cuda,osrt` shows where a call blocks";

pub fn check(case: &Case) -> Option<Explanation> {
    let unexplained = [stalls(case), slow_throughout(case)].into_iter().flatten();
    let worst = match (with_a_reason(case), unexplained.max_by_key(|sign| sign.time_lost)) {
        // A reason that the source shows is worth telling, even if it covers the lesser part.
        (Some(shown), Some(rest)) => {
            let time_lost = shown.time_lost.max(rest.time_lost);
            Explanation { time_lost, covers: rest.covers, ..shown }.fact(rest.symptom)
        }
        (shown, rest) => shown.or(rest)?,
    };
    let threads = case.knobs().map(|knobs| knobs.threads).filter(|&threads| threads > 1);
    let explanation = worst
        .facts(case.allocates().then_some("gpulat's own load allocates and frees device memory"))
        .facts(threads.map(|threads| format!("{threads} threads submit through one driver")));
    Some(explanation)
}

fn with_a_reason(case: &Case) -> Option<Explanation> {
    // Calls that are always slow at some place in the program count only when they cost a lot.
    let routine = case.late(Reason::RoutineCall).filter(|late| case.is_costly(late.time_lost));
    let mut reasons = vec![Reason::OtherAllocation, Reason::Ioctl];
    reasons.extend(routine.map(|late| late.reason));
    case.explain_late(&reasons, |worst| match worst.reason {
        Reason::OtherAllocation if worst.launches >= 3 => (Confidence::Confirmed, pool_memory()),
        Reason::OtherAllocation => (Confidence::Likely, pool_memory()),
        Reason::Ioctl => (Confidence::Likely, Remedy::new(STOP_OTHER_CLIENTS)),
        _ => (Confidence::Possible, Remedy::new(FIND_THE_BLOCK)),
    })
}

fn stalls(case: &Case) -> Option<Explanation> {
    let stalls =
        case.unexplained(Side::Call).filter(|it| it.is_pattern() && it.reason.is_none())?;
    if case.gpu_may_power_off() {
        return None;
    }
    let remedy_for = |kind| match kind {
        Reason::Load | Reason::OtherLoad => Remedy::warm_up(),
        _ => pool_memory(),
    };
    if let Some(kind) = stalls.kind().filter(|kind| kind.explains_the_call()) {
        let explanation = stalls.explained(Confidence::Confirmed, remedy_for(kind));
        return Some(explanation.facts(stalls.what_was_different()));
    }
    let own_load = case.allocates() || case.knobs().is_some_and(|knobs| knobs.threads > 1);
    let (confidence, remedy) = match case.subject() {
        // These would show the program's allocations, and they show none.
        Subject::Trace | Subject::Program => (Confidence::Possible, Remedy::new(FIND_THE_BLOCK)),
        _ if own_load || stalls.period().is_some() => (Confidence::Likely, remedy(case)),
        _ => (Confidence::Possible, remedy(case)),
    };
    let found = stalls
        .explained(confidence, remedy)
        .fact(stalls.what_was_different().unwrap_or(Fact::LostOn(Side::Call)))
        .facts(case.late(Reason::SlowCall).map(example));
    let sources = stalls.sources(false);
    if !sources.is_empty() && !case.allocates() {
        return Some(blame::assign_periods(blame::name_sources(found, &sources), stalls, &sources));
    }
    let like_a_turn = stalls.typical >= SHORTEST_TIME_SLICE.scaled(0.8);
    Some(found.facts((case.subject() == Subject::Log && like_a_turn).then_some(MAY_BE_JETSON)))
}

/// With the probe's threads or allocations at work, every call is slow and none stands out.
fn slow_throughout(case: &Case) -> Option<Explanation> {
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
    if !alone.map_or(simple && call.p50 >= SLOW, |alone| call.p50 >= alone * 3) {
        return None;
    }
    let confidence = if alone.is_some() { Confidence::Confirmed } else { Confidence::Likely };
    let symptom = format!("Most launch calls take {}", call.p50.with_digits(2));
    let explanation = Explanation::new(confidence, symptom, remedy(case))
        .losing(case.spent(call.mean - alone.unwrap_or_default()))
        .covering([Loss::Stalls(Side::Call)])
        .facts(alone.map(|median| format!("From one thread with no load: {median}")));
    Some(explanation)
}

fn remedy(case: &Case) -> Remedy {
    if case.is_lone_probe() {
        return Remedy::new(
            "The probe has one thread and allocates nothing, so look outside it: for a program \
             that allocates or frees GPU memory, or queries the driver, at those times",
        );
    }
    Remedy::new(
        "Allocate once at start-up and reuse the buffers; submit from one thread; give each GPU a \
         process of its own",
    )
    .costs("The buffers stay allocated for the life of the program")
}

fn pool_memory() -> Remedy {
    Remedy::new(
        "Allocate before the loop and reuse the buffers, or use a memory pool (`cudaMallocAsync`)",
    )
    .costs("The memory stays taken while the program runs")
}
