//! Kernels wait behind the same program's earlier work. No time is lost: the GPU is working.

use crate::analysis::causes::case::Case;
use crate::model::Metric;
use crate::model::text::counted;
use crate::model::trace::{HANDOVER, TraceFacts};
use crate::report::Confidence;
use crate::report::diagnosis::{Explanation, Impact};
use crate::report::remedy::Remedy;

/// Below this share of the time, the GPU is not what limits the program.
const MOSTLY_BUSY: f64 = 0.7;

const WAIT: &str = "wait behind the program's own earlier work, typically";
const NO_STREAMS: &str = "The file has no streams: every earlier kernel is taken to be ahead";
const LIMIT_IT: &str = "None is needed for throughput. For latency, keep fewer launches in flight, \
    or give urgent kernels a stream of their own with a high priority. `gpulat sweep sharing` \
    shows what that and other ways gain on this GPU";
const FEED_THE_GPU: &str = "The queue only builds up in bursts, and in between the GPU waits for \
    the host. For throughput, look at the host's code, its copies and its waits";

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
    let mut symptom = format!("{percent}% of the launches {WAIT} {}", backlog.p50.with_digits(2));
    if let Some(blocked) = facts.queue_full.map(|calls| calls.p50.with_digits(2)) {
        symptom += &format!(", and calls block for {blocked} when that fills the driver's queue");
    }
    let doubt = match guessed {
        _ if case.lacks_streams() => Some(NO_STREAMS.to_owned()),
        0 => None,
        _ => Some(format!(
            "For {}, timing suggests it but the trace shows no dependency",
            case.subject().counted(guessed)
        )),
    };
    let busy = overview.gpu_busy.map(|share| share * 100.0);
    let full = facts.queue_full.map(|full| counted(full.launches, "call", "calls"));
    let in_bursts = overview.gpu_busy.is_some_and(|share| share < MOSTLY_BUSY);
    let remedy = Remedy::new(if in_bursts { FEED_THE_GPU } else { LIMIT_IT });
    let explanation = Explanation::new(confidence, symptom + ". That is no stall", remedy)
        .facts(busy.map(|busy| format!("The GPU works for this program {busy:.0}% of the time")))
        .fact(format!("Without that wait, the median launch takes {}", idle.p50))
        .facts(doubt)
        .facts(full.map(|calls| {
            format!("The driver's queue was full during {calls}, which had to wait for room")
        }));
    Some(explanation)
}

/// The samples overlap, and fill much of the GPU's time.
fn inferred(case: &Case) -> Option<Explanation> {
    let (wait, share) = (case.figures(Metric::Queue)?.p50, case.own_gpu_share()?);
    let confidence = if share >= 0.8 { Confidence::Likely } else { Confidence::Possible };
    let symptom = format!("Most cycles {WAIT} {}. That is no stall", wait.with_digits(2));
    let busy = share.min(1.0) * 100.0;
    let explanation = Explanation::new(confidence, symptom, Remedy::new(LIMIT_IT))
        .fact(format!("The program's own kernels keep the GPU busy {busy:.0}% of the time"));
    (case.has_unmarked_backlog() && wait >= HANDOVER).then_some(explanation)
}
