//! What chance a run had to see a stall. Only a launch that runs into one shows it.

use crate::model::Nanos;
use crate::model::text::grouped;
use crate::report::SegmentReport;

/// A stall is only absent from a run that would have met it this often.
pub const FEWEST_MEETINGS: f64 = 5.0;

/// How far above the usual a launch must be for this run to call it a stall.
pub fn margin(run: &SegmentReport) -> Nanos {
    run.stalls.threshold.unwrap_or_default() - run.stalls.usual.unwrap_or_default()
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

/// Why `other` says little about stalls of this size, to follow its name.
pub fn handicap(own: &SegmentReport, other: &SegmentReport, size: Nanos) -> String {
    let rate = |run: &SegmentReport| grouped(run.rate_hz.unwrap_or(0.0).round() as u64);
    if size <= margin(other) {
        format!("varies too much to show a stall under {}", margin(other))
    } else if other.rate_hz < own.rate_hz.map(|rate| rate * 0.8) {
        let (few, many) = (rate(other), rate(own));
        format!("launched too rarely to tell ({few} times a second, against {many}); use one rate")
    } else {
        "is too short to tell; measure for longer".to_owned()
    }
}
