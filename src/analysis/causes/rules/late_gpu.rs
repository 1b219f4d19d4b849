//! Of several GPUs measured together, one starts its kernels later than the others.

use crate::analysis::causes::case::{Case, figures};
use crate::model::{Metric, Nanos};
use crate::report::remedy::Remedy;
use crate::report::{Cause, Confidence, Finding, SegmentReport};

/// GPUs on different sockets differ by a few microseconds.
const LEAST_LAG: Nanos = Nanos::micros(25);

pub fn check(case: &Case) -> Option<Finding> {
    let (segment, device) = (case.segment, case.segment.device.as_ref()?);
    // In a trace, a GPU with more work queued is not a late one: `analysis::trace` judges those.
    if case.is_trace() {
        return None;
    }
    let wait = |segment: &SegmentReport| figures(segment, Metric::Queue).map(|queue| queue.p50);
    let fellows = case.others.iter().filter(|other| {
        let together = other.start < segment.start + segment.duration
            && segment.start < other.start + other.duration;
        let another = other.device.as_ref().is_some_and(|other| other.index != device.index);
        together && another && other.knobs == segment.knobs
    });
    let mut waits: Vec<_> = fellows.filter_map(|other| Some((wait(other)?, other))).collect();
    waits.sort_by_key(|&(wait, _)| wait);
    let &(usual, fellow) = waits.get(waits.len().saturating_sub(1) / 2)?;
    let ours = wait(segment).filter(|&ours| ours >= usual * 3 + LEAST_LAG)?;

    let same_model = fellow.device.as_ref().is_some_and(|other| other.name == device.name);
    let confidence = if same_model { Confidence::Likely } else { Confidence::Possible };
    let index = device.index;
    let summary = format!("GPU {index} starts kernels {ours} after the call, the others {usual}");
    let remedy = Remedy::new(format!(
        "See what sets it apart: its clients and clocks (`nvidia-smi -q`), and its link and NUMA \
         node (`nvidia-smi topo -m`). Then probe it alone: `gpulat run --device {index}`"
    ));
    let mut finding = Finding::new(Cause::LateGpu, confidence, summary, remedy);
    finding.time_lost = Some(case.spent(ours - usual));
    finding.evidence.push("All were probed at the same time, with the same knobs".to_owned());
    if !same_model {
        finding.evidence.push("It is another model than the others".to_owned());
    }
    Some(finding)
}
