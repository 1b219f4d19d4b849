//! Kernels wait behind the same program's earlier work. No time is lost: the GPU is working.

use crate::analysis::causes::case::Case;
use crate::model::Metric;
use crate::model::trace::{HANDOVER, TraceFacts};
use crate::report::Confidence;
use crate::report::diagnosis::{Explanation, Fact, Impact, Symptom};
use crate::report::remedy::Remedy;

/// Below this share of the time, the GPU is not what limits the program.
const MOSTLY_BUSY: f64 = 0.7;

pub fn check(case: &Case) -> Option<Explanation> {
    let found = case.trace().map_or_else(|| inferred(case), |facts| shown(case, facts))?;
    Some(Explanation { impact: Impact::Harmless, ..found })
}

/// The source tells which launches had work ahead of them.
fn shown(case: &Case, facts: &TraceFacts) -> Option<Explanation> {
    // A clock that is off may also have jumped, which would pass for a backlog.
    let overview = Some(&facts.overview).filter(|_| !facts.realigned)?;
    let (backlog, idle) = (overview.backlog?, overview.idle_wait?);
    // Launches that pile up behind a few long stalls are no backlog.
    let percent = backlog.launches * 100 / overview.launches;
    if percent < 10 || backlog.p50 < HANDOVER.max(idle.p50 * 2) {
        return None;
    }
    let guessed = overview.backlog_inferred;
    let confidence =
        if guessed * 2 < backlog.launches { Confidence::Confirmed } else { Confidence::Likely };
    let blocked = facts.queue_full.map(|calls| calls.p50);
    let symptom = Symptom::Backlog { percent: Some(percent), wait: backlog.p50, blocked };
    let doubt = match guessed {
        _ if case.lacks_streams() => Some(Fact::NoStreams),
        0 => None,
        _ => Some(Fact::InferredBacklog(case.samples(guessed))),
    };
    let in_bursts = overview.gpu_busy.is_some_and(|share| share < MOSTLY_BUSY);
    let remedy = if in_bursts { Remedy::feed_the_gpu() } else { Remedy::limit_backlog() };
    let explanation = Explanation::new(confidence, symptom, remedy)
        .because(overview.gpu_busy.map(Fact::GpuWorks))
        .because([Fact::WithoutBacklog(idle.p50)])
        .because(doubt)
        .because(facts.queue_full.map(|full| Fact::QueueFull { calls: full.launches }));
    Some(explanation)
}

/// The samples overlap, and fill much of the GPU's time.
fn inferred(case: &Case) -> Option<Explanation> {
    let (wait, share) = (case.figures(Metric::Queue)?.p50, case.own_gpu_share()?);
    let confidence = if share >= 0.8 { Confidence::Likely } else { Confidence::Possible };
    (case.has_unmarked_backlog() && wait >= HANDOVER).then(|| {
        Explanation::new(
            confidence,
            Symptom::Backlog { percent: None, wait, blocked: None },
            Remedy::limit_backlog(),
        )
        .because([Fact::OwnGpuShare(share)])
    })
}
