//! How often a thread begins a round, and whether it keeps to a fixed schedule.

use super::round::Round;
use crate::analysis::statistics::{median, quantile, quantiles};
use crate::model::Nanos;

#[derive(Clone, Copy, Debug)]
pub struct Cadence {
    pub interval: Nanos,
    /// Like clockwork, rather than dithered or in bursts.
    pub fixed: bool,
}

impl Cadence {
    pub fn of(rounds: &[Round]) -> Option<Self> {
        let intervals: Vec<Nanos> = rounds.iter().filter_map(|round| round.interval).collect();
        if let Some(interval) = schedule(rounds, &intervals) {
            return Some(Self { interval, fixed: true });
        }
        let [p25, interval, p75] = quantiles(intervals, [0.25, 0.5, 0.75])?;
        (interval > Nanos::ZERO).then_some(Self { interval, fixed: p75 - p25 < interval / 8 })
    }
}

/// The step of which nearly all `intervals` are whole multiples. The median interval would miss it
/// in a loop that skips many cycles.
fn schedule(rounds: &[Round], intervals: &[Nanos]) -> Option<Nanos> {
    rounds.first().filter(|round| round.scheduled)?;
    [0.02, 0.25].into_iter().find_map(|share| {
        let short = quantile(intervals.to_vec(), share).filter(|&short| short > Nanos::ZERO)?;
        let singles = || intervals.iter().copied().filter(|&one| steps(one, short) == Some(1));
        let step = median(singles())?;
        let whole = intervals.iter().filter(|&&interval| steps(interval, step).is_some()).count();
        // Any intervals are multiples of a coarse clock's tick. A real step is common, or else the
        // rounds overran it and then began at the first free step.
        let prompt = rounds.iter().filter(|round| round.idle.is_some_and(|idle| idle <= step));
        let real = 3 * singles().count() >= whole || 10 * prompt.count() >= 8 * whole;
        (10 * whole >= 9 * intervals.len() && real).then_some(step)
    })
}

/// How many steps make this interval, if a whole number does.
pub fn steps(interval: Nanos, step: Nanos) -> Option<u64> {
    let exact = interval.as_f64() / step.as_f64();
    (exact > 0.5 && (exact - exact.round()).abs() < 1.0 / 16.0).then_some(exact.round() as u64)
}
