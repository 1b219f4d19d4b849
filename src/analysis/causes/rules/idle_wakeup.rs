//! The GPU or the CPU has gone to sleep by the time of the next launch.

use crate::analysis::causes::case::{Case, figures, idle_gap};
use crate::model::{Knobs, Metric, Nanos, Pacing};
use crate::report::remedy::Remedy;
use crate::report::{Cause, Confidence, Finding};

/// Shorter gaps leave everything awake.
const GAP: Nanos = Nanos::millis(2);
/// With no busier segment to compare with, a median must be this slow.
const SLOW: Nanos = Nanos::micros(150);

pub fn check(case: &Case) -> Option<Finding> {
    let knobs = case.knobs()?;
    let (gap, launches) = (idle_gap(knobs), case.figures(Metric::Launch)?);
    // Around the delay of rail gating, only the longer gaps pay.
    let cliff = case.gpu_may_power_off() && launches.p90 >= launches.p50 * 10;
    let launch = if cliff { launches.p90 } else { launches.p50 };
    if gap < GAP || super::saturation::check(case).is_some() {
        return None;
    }
    let busier = case
        .comparable(|theirs, ours| {
            (theirs.rate, theirs.experiment.idle_gap) = (ours.rate, ours.experiment.idle_gap);
        })
        .filter(|(_, theirs)| idle_gap(theirs) * 4 <= gap)
        .filter_map(|(other, theirs)| Some((figures(other, Metric::Launch)?.p50, idle_gap(theirs))))
        .min();
    let gated = case.evidence.counters.rail_gated;
    let light = knobs.graph == 0 && knobs.streams == 1 && knobs.size == Knobs::default().size;
    let confidence = match busier {
        Some((awake, _)) if launch < awake * 2 + Nanos::micros(5) => return None,
        None if launch < SLOW || !light || case.allocates() => return None,
        _ if gated => Confidence::Confirmed,
        Some(_) => Confidence::Likely,
        None => Confidence::Possible,
    };
    let takes = if cliff { "often takes" } else { "takes" };
    let summary =
        format!("After about {gap} of idleness, a launch {takes} {}", launch.with_digits(2));
    let mut finding =
        Finding::new(Cause::IdleWakeup, confidence, summary, Remedy::stay_awake(case.on_jetson()));
    finding.time_lost =
        Some(case.spent(launches.mean - busier.map_or(Nanos::ZERO, |(awake, _)| awake)));
    finding.evidence.push(match busier {
        Some((awake, Nanos::ZERO)) => format!("Back to back, it took {awake}"),
        Some((awake, gap)) => format!("With gaps of {gap}, it took {awake}"),
        None => {
            "There is no busier segment to compare with: `gpulat sweep idle` makes some".to_owned()
        }
    });
    if gated {
        finding.evidence.push("The GPU was seen powered off between launches".to_owned());
    }
    if knobs.pacing == Pacing::Sleep {
        finding
            .evidence
            .push("The CPU sleeps too: `--pacing spin` leaves the GPU's share".to_owned());
    }
    Some(finding)
}
