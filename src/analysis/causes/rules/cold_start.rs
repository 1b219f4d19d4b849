//! The first use of something costs far more than the later ones.

use crate::analysis::causes::case::Case;
use crate::model::Nanos;
use crate::model::Reason;
use crate::model::text::printable;
use crate::report::Confidence;
use crate::report::diagnosis::{Explanation, Impact};
use crate::report::remedy::Remedy;
use crate::report::trace::example;

const LOAD_FIRST: &str = "Run each kernel once before other threads start, or set \
    `CUDA_MODULE_LOADING=EAGER`: loading code waits for the GPU, and holds every thread's launches \
    meanwhile";

pub fn check(case: &Case) -> Option<Explanation> {
    let shown = [first_uses(case), behind_another_thread(case)].into_iter().flatten();
    let found = shown
        .max_by_key(|found| found.time_lost)
        .or_else(|| warm_up(case))
        .or_else(|| set_up_steps(case))?;
    Some(Explanation { impact: Impact::Once, ..found })
}

/// The source shows which launches were the first of their kernel, stream or thread.
fn first_uses(case: &Case) -> Option<Explanation> {
    let late = case.late(Reason::FirstUse)?;
    // A record of the loading is evidence beyond the timing.
    let confidence = match late.beside {
        Some(_) => Confidence::Confirmed,
        None => case.as_far_as_seen(Confidence::Likely),
    };
    let launches = case.subject().counted(late.launches);
    let symptom = format!("First uses cost {}, in {launches}", late.time_lost.with_digits(2));
    let explanation = Explanation::new(confidence, symptom, Remedy::warm_up());
    Some(explanation.losing(late.time_lost).fact(example(late)))
}

/// One thread's first launch, or its load of a module, holds the other threads' calls.
fn behind_another_thread(case: &Case) -> Option<Explanation> {
    case.explain_late(&[Reason::OtherLoad], |_| (Confidence::Likely, Remedy::new(LOAD_FIRST)))
}

/// The segment begins with stalls, and nothing later comes near them.
fn warm_up(case: &Case) -> Option<Explanation> {
    let opening = &case.evidence.opening;
    let later = case.evidence.stalls.iter().map(|totals| totals.longest).max()?;
    let first = opening.first.filter(|_| later * 3 < opening.stalls.longest)?;
    let noun = case.subject().noun();
    let symptom = format!("The first {noun} took {}", first.with_digits(2));
    let later =
        if later > Nanos::ZERO { format!("lost more than {later}") } else { "stalled".into() };
    let explanation = Explanation::new(Confidence::Likely, symptom, Remedy::warm_up());
    Some(explanation.losing(opening.stalls.lost).fact(format!("No later {noun} {later}")))
}

/// The probe was asked to time each step of setting up, the first time and the tenth.
fn set_up_steps(case: &Case) -> Option<Explanation> {
    case.knobs().filter(|knobs| knobs.experiment.cold_steps)?;
    let steps = case.segment.cold_start.iter().filter_map(|step| Some((step, step.tenth?)));
    let slow = steps.filter(|(step, tenth)| step.first > *tenth * 5 + Nanos::micros(100));
    let lost = slow.clone().map(|(step, tenth)| step.first - tenth).reduce(|a, b| a + b)?;
    let facts = slow.map(|(step, tenth)| {
        format!("{}: {} the first time, {tenth} the tenth", printable(&step.step), step.first)
    });
    let symptom = format!("First uses cost {} more than later ones", lost.with_digits(2));
    let explanation = Explanation::new(Confidence::Confirmed, symptom, Remedy::warm_up());
    Some(explanation.losing(lost).facts(facts))
}
