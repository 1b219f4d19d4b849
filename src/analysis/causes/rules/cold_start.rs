//! The first use of something costs far more than the later ones.

use crate::analysis::causes::case::Case;
use crate::analysis::causes::clues;
use crate::model::Nanos;
use crate::model::trace::Reason;
use crate::report::Confidence;
use crate::report::diagnosis::{Explanation, Fact, Impact, Symptom};
use crate::report::remedy::Remedy;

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
    let clue = case.clue(Reason::FirstUse)?;
    // A record of the loading is evidence beyond the timing.
    let confidence = match clue.beside {
        Some(_) => Confidence::Confirmed,
        None => case.as_far_as_seen(Confidence::Likely),
    };
    let symptom = Symptom::FirstUses { lost: clue.time_lost, count: Some(clue.launches) };
    let explanation = Explanation::new(confidence, symptom, Remedy::warm_up());
    Some(explanation.losing(clue.time_lost).because([Fact::Example(clue.clone().into())]))
}

/// One thread's first launch, or its load of a module, holds the other threads' calls.
fn behind_another_thread(case: &Case) -> Option<Explanation> {
    let judge = |_: &_| (Confidence::Likely, Remedy::load_before_sharing());
    clues::explain(case, &[Reason::OtherLoad], judge)
}

/// The segment begins with stalls, and nothing later comes near them.
fn warm_up(case: &Case) -> Option<Explanation> {
    let warm_up = &case.evidence.warm_up;
    let later = case.evidence.stalls.iter().map(|totals| totals.longest).max()?;
    let first = warm_up.first.filter(|_| later * 3 < warm_up.stalls.longest)?;
    let explanation =
        Explanation::new(Confidence::Likely, Symptom::SlowFirst(first), Remedy::warm_up());
    Some(
        explanation
            .losing(warm_up.stalls.lost)
            .because([Fact::LongestLater(later, case.subject())]),
    )
}

/// The probe was asked to time each step of setting up, the first time and the tenth.
fn set_up_steps(case: &Case) -> Option<Explanation> {
    case.knobs().filter(|knobs| knobs.experiment.cold_steps)?;
    let steps = case.segment.cold_start.iter().filter_map(|step| Some((step, step.tenth?)));
    let slow = steps.filter(|(step, tenth)| step.first > *tenth * 5 + Nanos::micros(100));
    let lost = slow.clone().map(|(step, tenth)| step.first - tenth).reduce(|a, b| a + b)?;
    let facts = slow.map(|(step, tenth)| Fact::FirstAndTenth {
        step: step.step.clone(),
        first: step.first,
        tenth,
    });
    let symptom = Symptom::FirstUses { lost, count: None };
    Some(
        Explanation::new(Confidence::Confirmed, symptom, Remedy::warm_up())
            .losing(lost)
            .because(facts),
    )
}
