//! What chance a run had to see a stall. Only a launch that runs into one shows it.

use crate::model::text::grouped;
use crate::model::{Nanos, Phase};
use crate::report::SegmentReport;

/// A stall is only absent from a run that would have met it this often.
pub const FEWEST_MEETINGS: f64 = 5.0;

/// How much longer than usual this phase must take for the run to call it a stall.
pub fn margin(run: &SegmentReport, phase: Option<Phase>) -> Nanos {
    let whole = run.stalls.threshold.unwrap_or_default() - run.stalls.usual.unwrap_or_default();
    let in_launch = matches!(phase, Some(Phase::Call | Phase::Queue));
    run.stalls.launch_margin.filter(|_| in_launch).unwrap_or(whole)
}

/// How many stalls of this size `other` would meet for each one that `own` meets, in equal time.
pub fn keenness(own: &SegmentReport, other: &SegmentReport, size: Nanos) -> f64 {
    let met = |run: &SegmentReport| (run.rate_hz.unwrap_or(0.0) * size.as_secs_f64()).min(1.0);
    met(other) / met(own).max(f64::MIN_POSITIVE)
}

/// Like [`keenness`], over the whole of both runs.
pub fn reach(own: &SegmentReport, other: &SegmentReport, size: Nanos) -> f64 {
    keenness(own, other, size) * other.measured.as_f64() / own.measured.as_f64().max(1.0)
}

/// Why `other` says little about such a stall, to follow its name.
pub fn handicap(
    own: &SegmentReport,
    other: &SegmentReport,
    size: Nanos,
    phase: Option<Phase>,
) -> String {
    if size <= margin(other, phase) {
        format!("varies too much to show a stall under {}", margin(other, phase))
    } else if other.rate_hz < own.rate_hz.map(|rate| rate * 0.8) {
        too_rarely(own, other)
    } else {
        "is too short to tell; measure for longer".to_owned()
    }
}

pub fn too_rarely(own: &SegmentReport, other: &SegmentReport) -> String {
    let [few, many] = [other, own].map(|run| grouped(run.rate_hz.unwrap_or(0.0).round() as u64));
    format!("launched too rarely to tell ({few} times a second, against {many}); use one rate")
}
