//! One kernel takes longer in the late cycles, and no other work on the GPU explains that.

use crate::analysis::causes::case::Case;
use crate::analysis::causes::culprits::losses;
use crate::analysis::causes::stall_group::StallGroup;
use crate::analysis::evidence::Pooled;
use crate::model::gpu_work::is_a_graph;
use crate::model::text::grouped;
use crate::model::{LONGEST_TURN, Side};
use crate::report::Confidence;
use crate::report::diagnosis::{Explanation, Loss};
use crate::report::kernels::{ABOUT_GRAPHS, in_words};
use crate::report::remedy::Remedy;

/// A rival suspends whichever kernel is running. It is ruled out if it would hit the same one so
/// often with less than this chance.
const BY_CHANCE: f64 = 0.01;

const MAY_BE_A_RIVAL: &str =
    "Another process that takes the GPU would make the kernel longer too, and is not ruled out";

pub fn check(case: &Case) -> Option<Explanation> {
    let work = &case.evidence.gpu_work;
    let (pool, before) = work.grown.values().max_by_key(|(pool, _)| pool.totals.lost)?;
    let Pooled { totals, worst, tid } = pool;
    let (group, since) = (case.trouble(Side::Gpu), work.waits.count - before);
    let has_a_rival = case.covered.contains(&Loss::Stalls(Side::Gpu))
        || group.is_some_and(|group| !group.sources(false).is_empty())
        || work
            .behind(|_| true)
            .is_some_and(|(met, _)| met.totals.lost * 2 >= totals.lost && !met.may_be_held_up());
    // Once a kernel has grown it is timed in every cycle, so the culprit shows in most that follow.
    let outlasts_a_rival = worst.took > worst.usual * 2 + LONGEST_TURN * 4;
    let is_the_rule = (totals.count >= 2 || outlasts_a_rival) && totals.count * 3 >= since * 2;
    if has_a_rival || !is_the_rule || group.is_none() && !case.is_notable(*totals) {
        return None;
    }
    let is_alone = group.is_some_and(|group| !case.may_have_a_rival(group));
    let confidence = match totals.count {
        3.. if worst.share.powf(totals.count as f64) < BY_CHANCE && worst.share < 0.5 => {
            Confidence::Confirmed
        }
        3.. if outlasts_a_rival => Confidence::Confirmed,
        2.. if outlasts_a_rival || worst.share.powi(2) < BY_CHANCE => Confidence::Likely,
        2.. if is_alone && worst.took >= worst.usual * 2 => Confidence::Likely,
        _ => Confidence::Possible,
    };
    let (kernel, is_clear) = (in_words(&worst.name), confidence > Confidence::Possible);
    let [took, usual] = [worst.took, worst.usual].map(|time| time.with_digits(2));
    let symptom =
        format!("{} in {kernel}, which took up to {took} instead of {usual}", losses(totals));
    let fix = format!(
        "The time of {kernel} depends on its input. Put a limit on what it gets, such as the \
         number of points, boxes or iterations, or make its worst case more parallel"
    );
    let [timed, since] = [totals.count, since].map(grouped);
    let found = Explanation::new(confidence, symptom, Remedy::new(fix))
        .losing(totals.lost)
        .covering(is_clear.then_some(Loss::Stalls(Side::Gpu)))
        .fact(format!(
            "It grew in {timed} of the {since} cycles that have waited long since it first did"
        ))
        .facts(group.and_then(StallGroup::rhythm))
        .facts(is_a_graph(&worst.name).then_some(ABOUT_GRAPHS))
        .facts((!is_clear).then_some(MAY_BE_A_RIVAL));
    Some(Explanation { kernels: vec![case.own_kernel(&worst.name, *tid, 1.0)], ..found })
}
