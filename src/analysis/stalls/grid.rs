//! Finds the schedule of a loop that skips too many cycles for its median interval to show it.

use super::Round;
use crate::analysis::order::{median, quantile};
use crate::model::Nanos;

/// The step of which nearly all `intervals` are whole multiples. It reorders them.
pub fn step(rounds: &[Round], intervals: &mut [Nanos]) -> Option<Nanos> {
    if !rounds.first()?.scheduled {
        return None;
    }
    [0.02, 0.25].into_iter().find_map(|share| {
        let short = quantile(intervals, share).filter(|&short| short > Nanos::ZERO)?;
        let singles = || intervals.iter().copied().filter(|&one| steps(one, short) == Some(1));
        let step = median(singles())?;
        let whole = intervals.iter().filter(|&&interval| steps(interval, step).is_some()).count();
        // Any intervals are multiples of a coarse clock's tick. A real step is common, or else
        // overruns explain why it is not.
        let real = || 3 * singles().count() >= whole || 10 * explained(rounds, step) >= 8 * whole;
        (10 * whole >= 9 * intervals.len() && real()).then_some(step)
    })
}

/// How many steps make this interval, if a whole number does.
pub fn steps(interval: Nanos, step: Nanos) -> Option<u64> {
    let exact = interval.as_f64() / step.as_f64();
    (exact > 0.5 && (exact - exact.round()).abs() < 1.0 / 16.0).then_some(exact.round() as u64)
}

/// The rounds that took the first free place on the grid.
fn explained(rounds: &[Round], step: Nanos) -> usize {
    let is_first = |pair: &&[Round]| {
        pair[1].interval.is_some_and(|interval| interval - pair[0].length() <= step)
    };
    rounds.windows(2).filter(is_first).count()
}
