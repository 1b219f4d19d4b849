//! The loop rested where it always does, for longer: its input came late, or not at all.

use crate::analysis::causes::case::Case;
use crate::analysis::causes::culprits::Charge;
use crate::analysis::code::{Culprit, Suspect};
use crate::model::text::{grouped, printable};
use crate::report::diagnosis::Explanation;
use crate::report::remedy::Remedy;

/// A few rests of random length can pass for a timer, beside which the longer ones seem late.
const FEWEST_CYCLES: u64 = 20;

const LOOK_UPSTREAM: &str = "Look at what feeds this loop, since the loop itself was ready. For a \
    camera, fix the exposure time (in dim light, automatic exposure lowers the frame rate), and \
    check its cable and its share of the USB bus. For a topic, check the publisher and its QoS";

pub fn check(case: &Case) -> Option<Explanation> {
    if case.segment.samples < FEWEST_CYCLES {
        return None;
    }
    let explanation = case.explain_code(|Culprit { suspect, pool, .. }| {
        let Suspect::LateInput = suspect else { return None };
        let code = pool.own_code(suspect);
        let from = code.target.as_deref().map(|target| format!(" from {}", printable(target)));
        let how = format!(" waiting for input{}{}", from.unwrap_or_default(), code.within());
        Some(Charge { code, how, remedy: Remedy::new(LOOK_UPSTREAM) })
    })?;
    let pool = &case.culprits().find(|it| it.suspect == Suspect::LateInput)?.pool;
    let slowed = case.evidence.code.slowed.map(|(before, now)| {
        format!(
            "Cycles now come every {}, against {} before",
            now.with_digits(2),
            before.with_digits(2)
        )
    });
    let resting = format!(
        "When those cycles were due, {} stack samples found the loop waiting where it always does",
        grouped(pool.looks)
    );
    Some(explanation.fact(resting).facts(slowed))
}
