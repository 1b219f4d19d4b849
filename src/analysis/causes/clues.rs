//! Builds an explanation from late samples whose reason the source shows directly.

use std::cmp::Reverse;

use super::case::Case;
use crate::model::Side;
use crate::model::trace::{Clue, Reason};
use crate::report::Confidence;
use crate::report::diagnosis::{Explanation, Fact, Loss, Symptom};
use crate::report::remedy::Remedy;

/// `judge` gets the clue that lost the most time. Absent when there is no clue of these reasons.
pub fn explain(
    case: &Case,
    reasons: &[Reason],
    judge: impl Fn(&Clue) -> (Confidence, Remedy),
) -> Option<Explanation> {
    let mut clues: Vec<_> = reasons.iter().filter_map(|&reason| case.clue(reason)).collect();
    clues.sort_by_key(|clue| Reverse(clue.time_lost));
    let worst = clues.first()?;
    let (confidence, remedy) = judge(worst);
    let mut explanation = Explanation::new(confidence, symptom(worst), remedy)
        .losing(clues.iter().map(|clue| clue.time_lost).sum());
    for &clue in &clues {
        let facts = [Fact::Also(symptom(clue), case.subject()), Fact::Example(clue.clone().into())];
        explanation.facts.extend(facts);
    }
    if let Some(stalls) = case.trouble(Side::Call).filter(|it| it.reason == Some(worst.reason)) {
        explanation.covers.push(Loss::Stalls(Side::Call));
        if stalls.period().is_some() {
            explanation.symptom = stalls.symptom();
        }
    }
    Some(explanation)
}

fn symptom(clue: &Clue) -> Symptom {
    Symptom::Late { count: clue.launches, typical: clue.typical, reason: clue.reason }
}
