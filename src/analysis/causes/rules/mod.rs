//! One rule for each cause, whatever the source. A rule concludes only from the evidence that is
//! present, and never calls another.
//!
//! `confirmed` needs evidence that is independent of the timings, `likely` a clear signature, and
//! a suspect that merely exists is `possible` at most.

mod backlog;
mod clock_scaling;
mod cold_start;
mod cpu_quota;
mod gpu_contention;
mod host_stall;
mod idle_wakeup;
mod late_gpu;
mod monitor_polling;
mod profiler;
mod rt_throttle;
mod slow_call;
mod throttling;
mod too_few_connections;

use super::case::Case;
use crate::report::Cause;
use crate::report::diagnosis::Explanation;

type Rule = fn(&Case) -> Option<Explanation>;

/// The specific rules come before the general ones, which get the stalls that are left.
const RULES: &[(&str, Rule)] = &[
    ("cpu-quota", cpu_quota::check),
    ("rt-throttle", rt_throttle::check),
    ("profiler", profiler::check),
    ("too-few-connections", too_few_connections::check),
    ("gpu-contention", gpu_contention::check),
    ("monitor-polling", monitor_polling::check),
    ("idle-wakeup", idle_wakeup::check),
    ("slow-call", slow_call::check),
    ("host-stall", host_stall::check),
    ("throttling", throttling::check),
    ("late-gpu", late_gpu::check),
    ("clock-scaling", clock_scaling::check),
    ("cold-start", cold_start::check),
    ("backlog", backlog::check),
];

pub fn apply(case: &mut Case) -> Vec<(Cause, Explanation)> {
    let check = |&(name, rule): &(&'static str, Rule)| {
        let explanation = rule(case)?;
        case.covered.extend(&explanation.covers);
        Some((Cause(name), explanation))
    };
    RULES.iter().filter_map(check).collect()
}
