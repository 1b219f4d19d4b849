//! How often a thread begins a round, and whether it keeps to a fixed schedule.

use super::round::Round;
use crate::analysis::statistics::quantiles;
use crate::cycles::rhythm;
use crate::model::Nanos;

#[derive(Clone, Copy, Debug)]
pub struct Cadence {
    pub interval: Nanos,
    /// Whether the interval is nearly constant, rather than dithered or in bursts.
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
    // After an overrun the next round waits for the next free tick, so most intervals may be
    // multiples of the step.
    rhythm::step_of(intervals, |step| {
        rounds.iter().filter(|round| round.idle.is_some_and(|idle| idle <= step)).count()
    })
}
