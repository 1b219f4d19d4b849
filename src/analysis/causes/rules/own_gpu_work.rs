//! Another thread or stream of the same process holds the GPU in the late cycles.

use crate::analysis::causes::case::Case;
use crate::analysis::causes::culprits::losses;
use crate::report::diagnosis::{Explanation, Loss};
use crate::report::kernels::in_words;
use crate::report::remedy::Remedy;

pub fn check(case: &Case) -> Option<Explanation> {
    let work = &case.evidence.gpu_work;
    let (met, confidence) = work.behind(|pid| Some(pid) == case.pid())?;
    let has_a_rival = case.waits().any(|group| !group.sources(false).is_empty())
        || work.behind(|pid| Some(pid) != case.pid()).is_some_and(|it| !it.0.may_be_held_up());
    let matters = case.waits().next().is_some() || case.is_notable(met.totals);
    if !matters || met.may_be_held_up() && has_a_rival {
        return None;
    }
    let kernel = in_words(&met.kernels().first()?.0);
    let (lost, thread) = (losses(&met.totals), case.thread_in_words(met));
    let symptom = format!("{lost} behind {kernel}, from the program's own {thread}");
    let found = Explanation::new(confidence, symptom, Remedy::get_past(&kernel, met.streams));
    let mut found = case.blaming(found, met);
    // A second trouble of some size may still be another process's doing.
    found.covers.extend((met.totals.lost * 4 >= work.waits.lost * 3).then_some(Loss::OwnWork));
    Some(found)
}
