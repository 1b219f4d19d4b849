//! The profiler's own work makes the calls slow.

use crate::analysis::causes::case::Case;
use crate::analysis::causes::clues;
use crate::model::trace::Reason;
use crate::report::Confidence;
use crate::report::diagnosis::Explanation;
use crate::report::remedy::Remedy;

pub fn check(case: &Case) -> Option<Explanation> {
    clues::explain(case, &[Reason::Profiler, Reason::NodeTracing], |worst| match worst.reason {
        Reason::Profiler => (Confidence::Confirmed, Remedy::trace_less()),
        _ => (Confidence::Likely, Remedy::trace_whole_graphs()),
    })
}
