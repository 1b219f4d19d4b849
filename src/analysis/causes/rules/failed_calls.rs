//! The driver refused a loop's launches, copies or waits, so those cycles did not do their work.

use crate::analysis::causes::case::Case;
use crate::model::stop::FailedCalls;
use crate::model::text::counted;
use crate::report::Confidence;
use crate::report::diagnosis::{Explanation, Impact};
use crate::report::remedy::Remedy;

pub fn check(case: &Case) -> Option<Explanation> {
    let failures = &case.segment.failed_cycles;
    let in_words = |it: &FailedCalls| {
        let cycles = counted(it.count, "cycle", "cycles");
        format!("In {cycles} from {} on, {it}", it.first.since_start())
    };
    // Later errors often follow from the first.
    let first = failures.first()?;
    let fix = match first.is_final() {
        true => {
            "A kernel has faulted, and the driver refuses all work until the program restarts. Run \
             it under `compute-sanitizer` to find the kernel"
        }
        false => "Check that call's arguments, and make the program test the result of each call",
    };
    let explanation = Explanation::new(Confidence::Confirmed, in_words(first), Remedy::new(fix))
        .facts(failures.iter().map(in_words))
        .fact("These cycles are left out of the times, and each misses any deadline");
    Some(Explanation { impact: Impact::Fatal, ..explanation })
}
