//! One rule for each cause, whatever the source. A rule concludes only from the evidence that is
//! present, and never calls another. Its file also holds the sentences that no other cause says.
//!
//! `confirmed` needs evidence that is independent of the timings, `likely` a clear signature, and
//! a suspect that merely exists is `possible` at most.

mod backlog;
mod blocking_io;
mod clock_scaling;
mod cold_start;
mod compiling;
mod cpu_quota;
mod failed_calls;
mod garbage_collection;
mod gpu_contention;
mod growing_queue;
mod host_stall;
mod idle_wakeup;
mod late_gpu;
mod late_input;
mod lock_wait;
mod loop_stopped;
mod lost_frames;
mod monitor_polling;
mod more_work;
mod own_gpu_work;
mod page_faults;
mod profiler;
mod rt_throttle;
mod slow_call;
mod slow_code;
mod slow_kernel;
mod throttling;
mod too_few_connections;
mod unsynchronized_timer;

use super::case::Case;
use crate::report::Cause;
use crate::report::diagnosis::Explanation;

type Rule = fn(&Case) -> Option<Explanation>;

/// Each rule, with the name of its cause. The specific rules come before the general ones, which
/// get the stalls that are left.
const RULES: &[(&str, Rule)] = &[
    ("loop-stopped", loop_stopped::check),
    ("failed-calls", failed_calls::check),
    ("growing-queue", growing_queue::check),
    ("late-input", lost_frames::check),
    ("cpu-quota", cpu_quota::check),
    ("rt-throttle", rt_throttle::check),
    ("profiler", profiler::check),
    ("too-few-connections", too_few_connections::check),
    ("compiling", compiling::check),
    ("more-work", more_work::check),
    ("own-gpu-work", own_gpu_work::check),
    ("slow-kernel", slow_kernel::check),
    ("gpu-contention", gpu_contention::check),
    ("monitor-polling", monitor_polling::check),
    ("garbage-collection", garbage_collection::check),
    ("lock-wait", lock_wait::check),
    ("page-faults", page_faults::check),
    ("blocking-io", blocking_io::check),
    ("slow-code", slow_code::check),
    ("late-input", late_input::check),
    ("idle-wakeup", idle_wakeup::check),
    ("slow-call", slow_call::check),
    ("host-stall", host_stall::check),
    ("throttling", throttling::check),
    ("late-gpu", late_gpu::check),
    ("unsynchronized-timer", unsynchronized_timer::check),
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
