//! The profiler's own work makes the calls slow.

use crate::analysis::causes::case::Case;
use crate::model::Reason;
use crate::report::Confidence;
use crate::report::diagnosis::Explanation;
use crate::report::remedy::Remedy;

const TRACE_LESS: &str =
    "Discount these launches, or trace less. `gpulat run` measures without a profiler";
const TRACE_WHOLE_GRAPHS: &str = "Trace graphs as a whole, with \
    `nsys profile --cuda-graph-trace=graph`. That needs a driver for CUDA 11.7, which JetPack 5 \
    lacks. `gpulat sweep graph` measures them without a profiler";

pub fn check(case: &Case) -> Option<Explanation> {
    case.explain_late(&[Reason::Profiler, Reason::NodeTracing], |worst| match worst.reason {
        Reason::Profiler => (Confidence::Confirmed, Remedy::new(TRACE_LESS)),
        _ => (Confidence::Likely, Remedy::new(TRACE_WHOLE_GRAPHS)),
    })
}
