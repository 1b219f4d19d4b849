//! In a file of someone else's launches, kernels wait behind the same program's earlier ones.
//!
//! A profiler trace knows its streams, and gets this finding from `analysis::trace` instead.

use crate::analysis::causes::case::Case;
use crate::model::{Metric, Nanos};
use crate::report::remedy::Remedy;
use crate::report::{Cause, Confidence, Finding};

pub fn check(case: &Case) -> Option<Finding> {
    let queue = case.figures(Metric::Queue).filter(|queue| queue.p50 >= Nanos::micros(100))?;
    let share = case.own_gpu_share().filter(|&share| share >= 0.3)?;
    if case.knobs().is_some() || case.is_trace() {
        return None;
    }
    let summary = format!("Most launches wait {} behind earlier ones", queue.p50.with_digits(2));
    let remedy =
        Remedy::new("None is needed for throughput. For latency, keep fewer launches in flight");
    let confidence = if share >= 0.8 { Confidence::Likely } else { Confidence::Possible };
    let mut finding = Finding::new(Cause::Backlog, confidence, summary, remedy);
    finding.time_lost = Some(case.spent(queue.mean));
    let percent = share.min(1.0) * 100.0;
    finding
        .evidence
        .push(format!("The file's own kernels keep the GPU busy {percent:.0}% of the time"));
    Some(finding)
}
