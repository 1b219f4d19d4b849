//! What can be said of how the stalls are spread over time.

use super::baseline::Usual;
use super::totals::Totals;
use crate::model::Subject;
use crate::report::{Period, SegmentReport, StallPattern};

/// Fewer stalls than this cannot show a period.
const FEWEST_STALLS: u64 = 8;
/// Fewer rounds a second than this miss most stalls.
const LOWEST_RATE: f64 = 30.0;

pub fn of(report: &SegmentReport, totals: &Totals) -> StallPattern {
    let stalls = &report.stalls;
    // A period shows only where enough rounds pass between its stalls.
    let crowded = stalls.count > totals.rounds / 4;
    let sparse = (totals.rounds as f64 / report.measured.as_secs_f64()).round() < LOWEST_RATE;
    match stalls.count {
        _ if report.periods.iter().any(|period| !period.harmless) => StallPattern::Periodic,
        _ if stalls.threshold.is_none() => StallPattern::TooShort,
        // A probe only samples the stalls. A loop has no others than those that it met.
        _ if sparse && report.subject == Subject::Probe => StallPattern::RateTooLow,
        0 => StallPattern::None,
        1..FEWEST_STALLS => StallPattern::TooShort,
        _ if crowded && sparse => StallPattern::RateTooLow,
        _ if crowded => StallPattern::Crowded,
        // However many rounds a step makes late, it happened once.
        _ if report.shift.is_some() && totals.bursts < FEWEST_STALLS => StallPattern::TooShort,
        _ => StallPattern::Irregular,
    }
}

/// Marks the periods whose source could hide between the rounds of a fixed schedule.
pub fn mark_beats(periods: &mut [Period], usual: Option<Usual>) {
    let Some(Usual { cadence: Some(cadence), length, .. }) = usual else { return };
    for period in periods.iter_mut().filter(|period| period.every_launches.is_none()) {
        let can_hide = cadence.fixed && length.max(period.stall) < cadence.interval;
        period.may_beat_with = can_hide.then_some(cadence.interval);
    }
}
