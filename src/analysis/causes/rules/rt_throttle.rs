//! The kernel stops a real-time thread that never sleeps, by default for 50 ms of each second.

use super::{about, host_stall};
use crate::analysis::causes::case::Case;
use crate::analysis::causes::words::how_often;
use crate::model::system::{RealTimeLimit, Signal};
use crate::model::{Nanos, Pacing};
use crate::report::remedy::Remedy;
use crate::report::{Cause, Confidence, Finding};

const DEFAULT: RealTimeLimit =
    RealTimeLimit { runtime: Some(Nanos::millis(950)), period: Nanos::secs(1) };

pub fn check(case: &Case) -> Option<Finding> {
    let trouble = host_stall::stalls(case)?;
    let known = case.machine.and_then(|machine| machine.real_time_limit);
    let limit = known.unwrap_or(DEFAULT);
    let pause = limit.pause()?;
    let size = trouble.period.map_or(trouble.tally.longest(), |period| period.stall);
    let on_time = trouble.repeats_every(limit.period);
    let inherited = case.machine.is_some_and(|machine| machine.own.real_time == Some(true));
    let real_time = case.knobs().map(|knobs| knobs.priority.is_some() || inherited);
    let stopped = case.was_stopped(trouble.side);
    if stopped || size < pause.scaled(0.6) || size > pause.scaled(1.4) {
        return None;
    }
    let preempted = case.signal(trouble.side, Signal::Preempted);
    let confidence = match real_time {
        Some(true) if known.is_some() && preempted.is_some() => Confidence::Confirmed,
        Some(true) if on_time || trouble.period.is_none() => Confidence::Likely,
        None if on_time => Confidence::Possible,
        _ => return None,
    };
    let mut finding =
        about(&trouble, Cause::RtThrottle, confidence, Remedy::let_real_time_sleep(limit));
    let source = if known.is_some() { "sched_rt_runtime_us" } else { "By default, Linux" };
    let every = limit.period;
    finding.evidence.push(format!("{source} stops real-time threads for {pause} every {every}"));
    finding
        .evidence
        .extend(preempted.map(|sign| format!("The thread was preempted {}", how_often(sign))));
    if case.knobs().is_some_and(|knobs| knobs.pacing == Pacing::Spin) {
        finding.evidence.push("gpulat itself caused this: it spins under SCHED_FIFO".to_owned());
        finding.fix =
            format!("Measure with `--pacing sleep`. If your program spins too: {}", finding.fix);
    }
    Some(finding)
}
