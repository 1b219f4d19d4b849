//! Heat or power holds the clocks down, and kernels run longer.

use crate::analysis::causes::case::Case;
use crate::model::Nanos;
use crate::model::text::printable;
use crate::report::remedy::Remedy;
use crate::report::{Cause, Confidence, Finding};

const FEWEST_READINGS: u64 = 2;
/// A step in `exec` must be this large, and more than a few ticks of the GPU's timer.
const STEP: f64 = 1.1;
const TICKS: f64 = 100.0;

pub fn check(case: &Case) -> Option<Finding> {
    let counters = &case.evidence.counters;
    let (held, free) = (counters.held_down, counters.free);
    if held.count < FEWEST_READINGS {
        return None;
    }
    let share = held.count as f64 / (held.count + free.count) as f64;
    let execs = held.exec_nanos.get().zip(free.exec_nanos.get());
    let step = execs.filter(|&(slow, usual)| slow >= usual * STEP && slow - usual >= TICKS);
    let top = free.gpu_mhz.get().or(case.machine.and_then(|m| m.gpu_max_mhz).map(f64::from));
    let clocks = held.gpu_mhz.get().zip(top);
    let slowed = clocks.filter(|&(low, top)| low * STEP <= top);
    let (confidence, summary) = match step {
        Some((slow, usual)) => {
            let (slow, usual) = (Nanos::from_f64(slow), Nanos::from_f64(usual));
            (
                Confidence::Confirmed,
                format!("Throttled, the kernel takes {slow} at best, instead of {usual}"),
            )
        }
        // A cap that the clock stays clear of costs nothing.
        None if share >= 0.25 && (slowed.is_some() || clocks.is_none()) => (
            Confidence::Possible,
            format!("The clocks were held down {:.0}% of the time", share * 100.0),
        ),
        None => return None,
    };
    let mut finding =
        Finding::new(Cause::Throttling, confidence, summary, Remedy::cool(case.on_jetson()));
    finding.time_lost =
        step.map(|(slow, usual)| case.spent(Nanos::from_f64((slow - usual) * share)));
    let reasons = counters.throttle_reasons.iter();
    finding.evidence.extend(reasons.map(|reason| format!("Reported: {}", printable(reason))));
    let events = counters.over_current.by().filter(|&events| events > 0);
    finding.evidence.extend(events.map(|events| format!("Over-current events rose by {events}")));
    finding
        .evidence
        .extend(slowed.map(|(low, top)| format!("The GPU ran at {low:.0} MHz, against {top:.0}")));
    Some(finding)
}
