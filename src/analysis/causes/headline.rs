//! Puts the explanations in order, and picks the trouble that the verdict begins with.

use std::cmp::Reverse;

use super::case::Case;
use super::stall_group::StallGroup;
use crate::model::Nanos;
use crate::report::diagnosis::{Explanation, Headline, Impact, Loss, Symptom};
use crate::report::{Cause, Confidence};

pub fn rank(case: &Case, explanations: &mut [(Cause, Explanation)]) {
    explanations.sort_by_key(|(_, one)| Reverse((weight(case, one), one.confidence)));
}

/// `explanations` come worst first. Stalls that none of them covers compete on the same terms.
pub fn choose(case: &Case, explanations: &[(Cause, Explanation)]) -> Option<Headline> {
    let unexplained =
        case.troubles().filter(|group| !case.covered.contains(&Loss::Stalls(group.side)));
    // Even a single stall can come again, unlike a warm-up.
    let group_weight = |group: &StallGroup| (Impact::Recurring, Some(group.lost));
    let stalls = unexplained.max_by_key(|group| group_weight(group));
    let worst = explanations.first().map(|(_, worst)| worst);
    if let Some(worst) = worst.filter(|worst| Some(weight(case, worst)) >= stalls.map(group_weight))
    {
        let confirmed = worst.confidence == Confidence::Confirmed;
        let sole_suspect = worst.confidence == Confidence::Likely && worst.processes.len() == 1;
        let largest = case.troubles().max_by_key(|group| group.lost);
        return Some(Headline {
            symptom: worst.symptom.clone(),
            culprits: if confirmed || sole_suspect { worst.processes.clone() } else { Vec::new() },
            confirmed,
            partly: largest.is_some_and(StallGroup::is_partly_explained),
        });
    }
    // A period of stalls that are too brief for any rule is still worth saying.
    let brief = case.segment.periods.iter().find(|period| !period.harmless);
    let brief = brief.map(|period| Symptom::of_period(period, case.subject()));
    let symptom = stalls.map(StallGroup::symptom).or(brief)?;
    Some(Headline { symptom, culprits: Vec::new(), confirmed: false, partly: false })
}

fn weight(case: &Case, explanation: &Explanation) -> (Impact, Option<Nanos>) {
    let counts = matches!(explanation.impact, Impact::Harmless | Impact::Fatal)
        || !explanation.covers.is_empty()
        || explanation.time_lost.is_some_and(|lost| case.is_costly(lost));
    (if counts { explanation.impact } else { Impact::Slight }, explanation.time_lost)
}
