//! Heat or power holds the clocks down, and kernels run longer.

use crate::analysis::causes::case::Case;
use crate::model::Nanos;
use crate::model::system::{HOT_CELSIUS, Sensor};
use crate::model::text::printable;
use crate::report::Confidence;
use crate::report::diagnosis::{Explanation, Fact, Loss};
use crate::report::remedy::Remedy;

const FEWEST_READINGS: u64 = 2;
/// The least factor by which `exec` must rise, or the clock fall.
const STEP: f64 = 1.1;
/// A smaller rise, in nanoseconds, is a few ticks of the GPU's timer.
const TICKS: f64 = 100.0;
/// A Jetson's limits for throttling lie above this temperature.
const THROTTLING_CELSIUS: f32 = 90.0;

const FELL: &str = "A clock fell while the board was hot, though it is not known in which cycles";
const NO_GPU_CLOCK: &str = "tegrastats shows the GPU's clock only to root: run it with sudo";

pub fn check(case: &Case) -> Option<Explanation> {
    let counters = &case.evidence.counters;
    let (held, free) = (counters.held_down, counters.free);
    if held.count < FEWEST_READINGS {
        return hot_at_some_time(case);
    }
    let share = held.count as f64 / (held.count + free.count) as f64;
    let execs = held.exec_nanos.get().zip(free.exec_nanos.get());
    let cycles = held.cycle_nanos.get().zip(free.cycle_nanos.get());
    let what = if execs.is_some() { "the kernel" } else { "a cycle" };
    let step =
        execs.or(cycles).filter(|&(slow, usual)| slow >= usual * STEP && slow - usual >= TICKS);
    let top = free.gpu_mhz.get().or(case.machine.and_then(|m| m.gpu_max_mhz).map(f64::from));
    let clocks = held.gpu_mhz.get().zip(top);
    let slowed = clocks.filter(|&(low, top)| low * STEP <= top);
    let remedy = Remedy::cool(case.on_jetson());
    let explanation = match step {
        Some((slow, usual)) => {
            let lost = case.spent(Nanos::from_f64((slow - usual) * share));
            let [slow, usual] = [slow, usual].map(Nanos::from_f64);
            let symptom = format!("Throttled, {what} takes {slow} at best, instead of {usual}");
            // tegrastats does not say why a clock fell, so the heat must leave little doubt.
            let is_sure = hottest(case).is_none_or(|celsius| celsius >= THROTTLING_CELSIUS);
            let confidence = if is_sure { Confidence::Confirmed } else { Confidence::Likely };
            Explanation::new(confidence, symptom, remedy).losing(lost).covering([Loss::Shift])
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
        .facts(slowed.map(|(mhz, top)| Fact::GpuClock { mhz, top }))
        .facts(hottest(case).map(reached));
    Some(explanation)
}

/// tegrastats shows heat, but not when a clock fell: it cannot be aligned, or lacks the GPU's clock.
fn hot_at_some_time(case: &Case) -> Option<Explanation> {
    let board = case.tegrastats()?;
    let celsius = hottest(case).filter(|&celsius| celsius >= HOT_CELSIUS)?;
    let shift = case.segment.shift.filter(|shift| shift.after > shift.before)?;
    let (confidence, clocks) = match board.range(Sensor::GpuMhz) {
        _ if board.held_down > 0.0 => (Confidence::Likely, FELL),
        None => (Confidence::Possible, NO_GPU_CLOCK),
        Some(_) => return None,
    };
    let symptom =
        format!("The cycles slow from {} to {} on a hot board", shift.before, shift.after);
    let explanation = Explanation::new(confidence, symptom, Remedy::cool(true));
    Some(explanation.covering([Loss::Shift]).fact(reached(celsius)).fact(clocks))
}

fn hottest(case: &Case) -> Option<f32> {
    Some(case.segment.detail.tegrastats.as_ref()?.range(Sensor::Celsius)?.max)
}

fn reached(celsius: f32) -> String {
    format!("The hottest sensor reached {celsius:.0} °C")
}
