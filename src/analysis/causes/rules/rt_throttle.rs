//! The kernel stops a real-time thread that never sleeps, by default for 50 ms of each second.

use crate::analysis::causes::case::Case;
use crate::model::system::{RealTimeLimit, Signal};
use crate::model::{Nanos, Side};
use crate::report::Confidence;
use crate::report::diagnosis::{Explanation, Fact};
use crate::report::remedy::Remedy;

const DEFAULT: RealTimeLimit =
    RealTimeLimit { runtime: Some(Nanos::millis(950)), period: Nanos::secs(1), fair_server: false };

pub fn check(case: &Case) -> Option<Explanation> {
    let stalls = case.unexplained(Side::Host).filter(|stalls| stalls.may_be_throttled())?;
    // Code that runs once a second has this signature too.
    if case.code_explains_the_host() {
        return None;
    }
    let known = case.machine.and_then(|machine| machine.real_time_limit);
    let limit = known.unwrap_or(DEFAULT);
    let size = stalls.period().map_or(stalls.totals.longest, |period| period.stall);
    let pause =
        limit.pause().filter(|pause| (pause.scaled(0.6)..=pause.scaled(1.4)).contains(&size))?;
    let on_time = stalls.repeats_every(limit.period);
    let inherited = case.machine.and_then(|machine| machine.subject().real_time);
    let real_time = case.knobs().map_or(inherited, |knobs| {
        Some(
            knobs.priority.is_some() || case.machine.is_some_and(|m| m.own.real_time == Some(true)),
        )
    });
    let preempted = stalls.signal(Signal::Preempted);
    let confidence = match real_time {
        Some(true) if known.is_some() && preempted.is_some() => Confidence::Confirmed,
        Some(true) if on_time || stalls.period().is_none() => Confidence::Likely,
        None if on_time => Confidence::Possible,
        _ => return None,
    };
    let by_the_probe = case.spinning_threads() > 0;
    let remedy = Remedy::let_real_time_sleep(limit);
    let remedy = if by_the_probe { remedy.after_letting_the_probe_sleep() } else { remedy };
    let source = if known.is_some() { "sched_rt_runtime_us" } else { "By default, Linux" };
    let explanation = stalls
        .explained_as_off_its_core(confidence, remedy)
        .fact(format!("{source} stops real-time threads for {pause} every {}", limit.period))
        .facts(preempted.map(|sign| Fact::Coincides(Signal::Preempted, sign.into())))
        .facts(by_the_probe.then_some("gpulat itself caused this: it spins under SCHED_FIFO"));
    Some(explanation)
}
