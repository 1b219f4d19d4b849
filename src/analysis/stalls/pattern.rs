//! Classifies how the stalls are spread over time: periodic, irregular, or impossible to tell.

use super::baseline::Usual;
use super::totals::Totals;
use crate::model::Reason;
use crate::model::{
    BEHIND_A_RIVAL, HOST_JITTER, Metric, Phase, SHORTEST_TIME_SLICE, Side, Subject,
};
use crate::report::{SegmentReport, StallPattern};

/// Fewer stalls than this cannot show a period.
const FEWEST_STALLS: u64 = 8;
/// Below this many rounds a second, a probe can miss all of a desktop's stalls for seconds on end.
pub const SPARSE_HERTZ: f64 = 30.0;

pub fn of(report: &SegmentReport, totals: &Totals) -> StallPattern {
    let stalls = &report.stalls;
    // A period shows only where enough rounds pass between its stalls.
    let crowded = stalls.count > totals.rounds / 4 || is_beside_a_fast_rival(report);
    let sparse = (totals.rounds as f64 / report.measured.as_secs_f64()).round() < SPARSE_HERTZ;
    match stalls.count {
        _ if report.periods.iter().any(|period| !period.harmless) => StallPattern::Periodic,
        _ if stalls.threshold.is_none() => StallPattern::TooShort,
        // A slow probe misses most stalls. For a program's loop, only the stalls that it met
        // matter.
        _ if sparse && report.subject == Subject::Probe => StallPattern::RateTooLow,
        0 => StallPattern::None,
        1..FEWEST_STALLS => StallPattern::TooShort,
        _ if crowded && sparse => StallPattern::RateTooLow,
        _ if crowded => StallPattern::Crowded,
        // A shift to a slower level is one event, however many rounds it makes late.
        _ if report.shift.is_some() && totals.bursts < FEWEST_STALLS => StallPattern::TooShort,
        _ => StallPattern::Irregular,
    }
}

/// Whether another process uses the GPU more often than the rounds come. Most rounds then wait
/// briefly, that wait becomes the baseline, and only the longest waits show as stalls.
fn is_beside_a_fast_rival(report: &SegmentReport) -> bool {
    let most_wait = report.metrics.get(&Metric::Queue).is_some_and(|queue| queue.p50 > HOST_JITTER);
    let in_queue = report.stalls.by_phase.get(&Phase::Queue).filter(|_| most_wait);
    in_queue.is_some_and(|waits| {
        let brief = waits.time_lost < SHORTEST_TIME_SLICE / 2 * waits.count as i64;
        brief && waits.count * 2 > report.stalls.count
    })
}

/// Marks the periods that may be aliased. A short disturbance can fall between the rounds of a
/// fixed schedule, so the period that is seen may be the beat of the two, and not the source's own.
pub fn mark_beats(report: &mut SegmentReport, usual: Option<Usual>) {
    let Some(Usual { cadence: Some(cadence), length, .. }) = usual else { return };
    for period in report.periods.iter_mut().filter(|period| period.every_launches.is_none()) {
        // A context switch back from another process delays whichever launch comes next, so none is
        // missed.
        let switch = Side::of(period.phase) == Side::Gpu && period.stall < BEHIND_A_RIVAL;
        // A stall in the loop's own computing cannot be missed either.
        let alike = report.stalls.recent.iter().filter(|stall| stall.phase == period.phase);
        let kinds = alike.map(|stall| stall.difference.map(|difference| difference.kind));
        let computing = kinds.clone().filter(|&kind| kind == Some(Reason::Computing));
        let all_seen = switch || period.beat.is_some() || computing.count() * 2 > kinds.count();
        let can_hide = cadence.fixed && !all_seen && length + period.stall < cadence.interval;
        period.may_beat_with = can_hide.then_some(cadence.interval);
    }
}
