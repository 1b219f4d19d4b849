//! The launch call waits for a lock in the driver while the GPU idles.

use crate::analysis::causes::case::{Case, figures};
use crate::analysis::causes::{blame, clues};
use crate::model::trace::Reason;
use crate::model::{Load, Metric, Nanos, SHORTEST_TIME_SLICE, Side, Subject};
use crate::report::Confidence;
use crate::report::cycle::DifferenceKind;
use crate::report::diagnosis::{Explanation, Fact, Loss, Symptom};
use crate::report::remedy::Remedy;

/// Several times the usual call of the slowest GPU that we have a figure for.
const SLOW: Nanos = Nanos::micros(40);

pub fn check(case: &Case) -> Option<Explanation> {
    let unexplained = [stalls(case), slow_throughout(case)].into_iter().flatten();
    let worst = match (with_a_reason(case), unexplained.max_by_key(|sign| sign.time_lost)) {
        // A reason that the source shows is worth telling, even if it covers the lesser part.
        (Some(shown), Some(rest)) => {
            let covers = rest.covers;
            let time_lost = shown.time_lost.max(rest.time_lost);
            Explanation { time_lost, covers, ..shown }
                .because([Fact::Also(rest.symptom, case.subject())])
        }
        (shown, rest) => shown.or(rest)?,
    };
    let threads = case.knobs().map(|knobs| knobs.threads).filter(|&threads| threads > 1);
    Some(
        worst
            .because(case.allocates().then_some(Fact::OwnAllocations))
            .because(threads.map(Fact::OwnThreads)),
    )
}

fn with_a_reason(case: &Case) -> Option<Explanation> {
    // Calls that are always slow at some place in the program count only when they cost a lot.
    let routine = case.clue(Reason::RoutineCall).filter(|clue| case.is_costly(clue.time_lost));
    let mut reasons = vec![Reason::Allocation, Reason::Ioctl];
    reasons.extend(routine.map(|clue| clue.reason));
    clues::explain(case, &reasons, |worst| match worst.reason {
        Reason::Allocation if worst.launches >= 3 => (Confidence::Confirmed, Remedy::pool_memory()),
        Reason::Allocation => (Confidence::Likely, Remedy::pool_memory()),
        Reason::Ioctl => (Confidence::Likely, Remedy::find_who_holds_the_driver()),
        _ => (Confidence::Possible, Remedy::find_where_calls_block()),
    })
}

fn stalls(case: &Case) -> Option<Explanation> {
    let stalls =
        case.unexplained(Side::Call).filter(|it| it.is_pattern() && it.reason.is_none())?;
    if case.gpu_may_power_off() {
        return None;
    }
    let remedy_for = |kind| match kind {
        DifferenceKind::Load | DifferenceKind::OtherLoad => Remedy::warm_up(),
        _ => Remedy::pool_memory(),
    };
    if let Some(kind) = stalls.kind().filter(|kind| kind.explains_the_call()) {
        let explanation = stalls.explained(Confidence::Confirmed, remedy_for(kind));
        return Some(explanation.because(stalls.what_was_different()));
    }
    let own_load = case.allocates() || case.knobs().is_some_and(|knobs| knobs.threads > 1);
    let (confidence, remedy) = match case.subject() {
        // These would show the program's allocations, and they show none.
        Subject::Trace | Subject::Program => {
            (Confidence::Possible, Remedy::find_where_calls_block())
        }
        _ if own_load || stalls.period().is_some() => (Confidence::Likely, remedy(case)),
        _ => (Confidence::Possible, remedy(case)),
    };
    let example = case.clue(Reason::Call).map(|clue| Fact::Example(clue.clone().into()));
    let mut explanation = stalls
        .explained(confidence, remedy)
        .because([stalls.what_was_different().unwrap_or(Fact::LostOn(Side::Call))])
        .because(example);
    let sources = stalls.sources(false);
    if !sources.is_empty() && !case.allocates() {
        blame::name_sources(&mut explanation, &sources);
        blame::assign_periods(&mut explanation, stalls, &sources);
    } else if case.subject() == Subject::Log && stalls.typical >= SHORTEST_TIME_SLICE.scaled(0.8) {
        explanation.facts.push(Fact::MayBeJetson);
    }
    Some(explanation)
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
    let explanation = Explanation::new(confidence, Symptom::SlowCalls(call.p50), remedy(case))
        .losing(case.spent(call.mean - alone.unwrap_or_default()))
        .because(alone.map(Fact::FromOneThread));
    Some(Explanation { covers: vec![Loss::Stalls(Side::Call)], ..explanation })
}

fn remedy(case: &Case) -> Remedy {
    if case.is_lone_probe() { Remedy::look_outside_the_probe() } else { Remedy::allocate_once() }
}
