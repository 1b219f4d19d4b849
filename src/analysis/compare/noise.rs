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

/// The chance of `few` or fewer failures among `many + few` trials that succeed with `chance`.
fn binomial_tail(many: u64, few: u64, chance: f64) -> f64 {
    /// The terms fall so fast from `few` down that more would add nothing to a tail near 1%.
    const MOST_TERMS: usize = 10_000;
    let trials = many as f64 + few as f64;
    if !(chance > 0.0 && many as f64 > trials * chance) {
        return 1.0;
    }
    let log_factorial = |count: f64| libm::lgamma(count + 1.0);
    let term = |failures: f64| {
        let successes = trials - failures;
        let ways = log_factorial(trials) - log_factorial(failures) - log_factorial(successes);
        (ways + successes * chance.ln() + failures * (1.0 - chance).ln()).exp()
    };
    (0..=few).rev().take(MOST_TERMS).map(|failures| term(failures as f64)).sum()
}

/// Whether `many` events are more than `factor` times as common as `few`, at the 1% level.
pub fn is_more_frequent(many: u64, few: u64, factor: f64) -> bool {
    binomial_tail(many, few, factor / (1.0 + factor)) < 0.01
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_binomial_tail_is_exact() {
        assert!((binomial_tail(8, 2, 0.5) - 56.0 / 1024.0).abs() < 1e-12);
        assert!(is_more_frequent(4_000_000_000_000, 1_000_000_000_000, 1.5));
        assert_eq!(binomial_tail(0, 0, 0.5), 1.0);
        assert_eq!(binomial_tail(5, 0, f64::NAN), 1.0);
    }
}
