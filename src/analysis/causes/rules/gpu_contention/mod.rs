//! Another process has the GPU when work is submitted. It shows as stalls or, behind a process
//! that hardly rests, as a wait that most samples have.

mod rivals;
mod stalls;
mod usual_wait;

use crate::analysis::causes::case::Case;
use crate::report::diagnosis::{Explanation, Fact};

pub fn check(case: &Case) -> Option<Explanation> {
    let found = match (stalls::check(case), usual_wait::check(case)) {
        // Stalls say more, such as a period, so they win unless they miss most of the loss.
        (Some(stalls), Some(mut usual)) if stalls.time_lost < usual.time_lost.map(|it| it / 2) => {
            usual.covers.extend(stalls.covers);
            usual
        }
        (stalls, usual) => stalls.or(usual)?,
    };
    let confidence = case.as_far_as_seen(found.confidence);
    let found = found.because(case.trace().map(|_| Fact::NoProcesses));
    // The turns of the user's own program leave nobody to look for.
    let needs_culprit = !found.facts.iter().any(|fact| matches!(fact, Fact::TurnsOfTheApp(_)));
    Some(Explanation { confidence, needs_culprit, ..found })
}
