//! Heat or power holds the clocks down, and kernels run longer.

use crate::analysis::causes::case::Case;
use crate::model::Nanos;
use crate::model::text::printable;
use crate::report::Confidence;
use crate::report::diagnosis::{Explanation, Fact};
use crate::report::remedy::Remedy;

const FEWEST_READINGS: u64 = 2;
/// The least factor by which `exec` must rise, or the clock fall.
const STEP: f64 = 1.1;
/// A smaller rise, in nanoseconds, is a few ticks of the GPU's timer.
const TICKS: f64 = 100.0;

pub fn check(case: &Case) -> Option<Explanation> {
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
    let remedy = Remedy::cool(case.on_jetson());
    let explanation = match step {
        Some((slow, usual)) => {
            let lost = case.spent(Nanos::from_f64((slow - usual) * share));
            let [slow, usual] = [slow, usual].map(Nanos::from_f64);
            let symptom = format!("Throttled, the kernel takes {slow} at best, instead of {usual}");
            Explanation::new(Confidence::Confirmed, symptom, remedy).losing(lost)
        }
        // A cap costs nothing while the clock stays at its top anyway.
        None if share >= 0.25 && (slowed.is_some() || clocks.is_none()) => {
            let symptom = format!("The clocks were held down {:.0}% of the time", share * 100.0);
            Explanation::new(Confidence::Possible, symptom, remedy)
        }
        None => return None,
    };
    let over_current = counters.over_current.by().filter(|&events| events > 0);
    let explanation = explanation
        .facts(counters.throttle_reasons.iter().map(|it| format!("Reported: {}", printable(it))))
        .facts(over_current.map(|by| Fact::Rose { counter: "Over-current events", by }))
        .facts(slowed.map(|(mhz, top)| Fact::GpuClock { mhz, top }));
    Some(explanation)
}
