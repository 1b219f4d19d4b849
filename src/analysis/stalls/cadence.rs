//! How often a thread begins a round, and whether it keeps to a fixed schedule.

use super::round::Round;
use crate::analysis::statistics::quantiles;
use crate::cycles::rhythm;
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

/// The step of the schedule that the rounds' due times lie on.
fn schedule(rounds: &[Round], intervals: &[Nanos]) -> Option<Nanos> {
    rounds.first().filter(|round| round.scheduled)?;
    // Rounds that overrun their step begin at the first free one, so the step itself may be rare.
    rhythm::step_of(intervals, |step| {
        rounds.iter().filter(|round| round.idle.is_some_and(|idle| idle <= step)).count()
    })
}
