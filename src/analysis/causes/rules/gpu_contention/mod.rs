//! Another process has the GPU when work is submitted. It shows as stalls or, behind a process
//! that hardly rests, as a wait that most samples have.

mod rivals;
mod stalls;
mod usual_wait;
mod watched;

use crate::analysis::causes::case::Case;
use crate::report::diagnosis::{Explanation, Loss};

const NO_PROCESSES: &str =
    "A file cannot show which process it was: `gpulat watch` on that machine can";

pub fn check(case: &Case) -> Option<Explanation> {
    let stalls = || stalls::check(case).filter(|_| !case.covered.contains(&Loss::OwnWork));
    let found = match (watched::check(case).or_else(stalls), usual_wait::check(case)) {
        // Stalls say more, such as a period, so they win unless they miss most of the loss.
        (Some(stalls), Some(mut usual)) if stalls.time_lost < usual.time_lost.map(|it| it / 2) => {
            usual.covers.extend(stalls.covers);
            usual
        }
        (stalls, usual) => stalls.or(usual)?,
    };
    let confidence = case.as_far_as_seen(found.confidence);
    Some(Explanation { confidence, ..found }.facts(case.trace().map(|_| NO_PROCESSES)))
}
