//! How far two runs of the same thing differ.

use crate::model::{HOST_JITTER, Nanos};
use crate::report::Figure;

/// The factors by which two runs of the same thing differ in how often they stall: by the host's
/// doing, and by a rival's or their own.
pub const HOST_STALLS: f64 = 2.5;
pub const OTHER_STALLS: f64 = 1.5;
/// Less than this is within the error of the GPU's clock.
const SMALLEST: Nanos = Nanos::micros(1);

/// A host's speed and its interruptions differ from run to run. They move a bare launch by a large
/// share, but by few microseconds, while long work repeats within a percent or so.
struct Allowance {
    share_of_a_launch: f64,
    most_from_the_host: Nanos,
    share_of_long_work: f64,
}

/// Quiet probe runs on an H100 differ by 20% in the median and 2.5 times at p99. Long kernels there
/// repeat within 1%, and a published loop on an Orin Nano within 0.3%.
const MEDIAN: Allowance =
    Allowance { share_of_a_launch: 0.2, most_from_the_host: HOST_JITTER, share_of_long_work: 0.02 };
const TAIL: Allowance = Allowance {
    share_of_a_launch: 1.5,
    most_from_the_host: Nanos::micros(150),
    share_of_long_work: 0.05,
};

/// For a figure of this size, of a loop whose cycle takes `cycle`. Without one, the tail is made of
/// the host's interruptions whatever its size.
pub fn between_runs(figure: Figure, size: Nanos, cycle: Option<Nanos>) -> Nanos {
    let allowance = if figure == Figure::P50 { MEDIAN } else { TAIL };
    let mut host = size.scaled(allowance.share_of_a_launch);
    if figure == Figure::P50 || cycle.is_some() {
        host = host.min(allowance.most_from_the_host);
    }
    // A part of a cycle matters only as far as the whole would.
    let work = size.max(cycle.unwrap_or_default()).scaled(allowance.share_of_long_work);
    host.max(work).max(SMALLEST)
}
