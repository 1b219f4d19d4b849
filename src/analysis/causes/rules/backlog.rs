//! Kernels wait behind the same program's earlier work. No time is lost: the GPU is working.

use crate::analysis::causes::case::Case;
use crate::model::trace::TraceFacts;
use crate::model::{Metric, Nanos};
use crate::report::Confidence;
use crate::report::diagnosis::{Explanation, Fact, Impact, Symptom};
use crate::report::remedy::Remedy;

/// A shorter wait is the ordinary hand-over from one kernel to the next.
const LEAST_WAIT: Nanos = Nanos::micros(20);

pub fn check(case: &Case) -> Option<Explanation> {
    let found = case.trace().map_or_else(|| inferred(case), |facts| shown(case, facts))?;
    Some(Explanation { impact: Impact::Harmless, ..found })
}

/// The source tells which launches had work ahead of them.
fn shown(case: &Case, facts: &TraceFacts) -> Option<Explanation> {
    let overview = &facts.overview;
    let (backlog, idle) = (overview.backlog?, overview.idle_wait?);
    // Launches that pile up behind a few long stalls are no backlog.
    let percent = backlog.launches * 100 / overview.launches;
    if percent < 10 || backlog.p50 < LEAST_WAIT.max(idle.p50 * 2) {
        return None;
    }
    let guessed = overview.backlog_inferred;
    let confidence =
        if guessed * 2 < backlog.launches { Confidence::Confirmed } else { Confidence::Likely };
    let symptom = Symptom::Backlog { percent: Some(percent), wait: backlog.p50 };
    let doubt = match guessed {
        _ if case.lacks_streams() => Some(Fact::NoStreams),
        0 => None,
        _ => Some(Fact::InferredBacklog(case.samples(guessed))),
    };
    let explanation = Explanation::new(confidence, symptom, Remedy::limit_backlog())
        .because([Fact::WithoutBacklog(idle.p50)])
        .because(doubt)
        .because((facts.queue_full > 0).then_some(Fact::QueueFull { calls: facts.queue_full }));
    Some(explanation)
}

/// The samples overlap, and fill much of the GPU's time.
fn inferred(case: &Case) -> Option<Explanation> {
    let (wait, share) = (case.figures(Metric::Queue)?.p50, case.own_gpu_share()?);
    let confidence = if share >= 0.8 { Confidence::Likely } else { Confidence::Possible };
    (case.has_unmarked_backlog() && wait >= LEAST_WAIT).then(|| {
        Explanation::new(
            confidence,
            Symptom::Backlog { percent: None, wait },
            Remedy::limit_backlog(),
        )
        .because([Fact::OwnGpuShare(share)])
    })
}
