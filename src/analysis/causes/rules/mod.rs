//! One rule for each cause, whatever the source. A rule concludes only from the evidence that is
//! present, and never calls another. Its file also holds the sentences that no other cause says.
//!
//! `confirmed` needs evidence that is independent of the timings, `likely` a clear signature, and
//! a suspect that merely exists is `possible` at most.

use super::case::Case;
use crate::report::Cause;
use crate::report::diagnosis::Explanation;

type Rule = fn(&Case) -> Option<Explanation>;

/// Declares each module, and lists its `check` under the name of its cause.
macro_rules! rules {
    ($($cause:literal => $module:ident,)*) => {
        $(mod $module;)*
        const RULES: &[(&str, Rule)] = &[$(($cause, $module::check)),*];
    };
}

// The specific rules come before the general ones, which get the stalls that are left.
// `cargo fmt` does not look inside a macro: run `rustfmt --edition 2024` on a rule's file.
rules! {
    "loop-stopped" => loop_stopped,
    "failed-calls" => failed_calls,
    "growing-queue" => growing_queue,
    "late-input" => lost_frames,
    "cpu-quota" => cpu_quota,
    "rt-throttle" => rt_throttle,
    "profiler" => profiler,
    "too-few-connections" => too_few_connections,
    "compiling" => compiling,
    "more-work" => more_work,
    "own-gpu-work" => own_gpu_work,
    "slow-kernel" => slow_kernel,
    "gpu-contention" => gpu_contention,
    "monitor-polling" => monitor_polling,
    "garbage-collection" => garbage_collection,
    "lock-wait" => lock_wait,
    "page-faults" => page_faults,
    "blocking-io" => blocking_io,
    "slow-code" => slow_code,
    "late-input" => late_input,
    "idle-wakeup" => idle_wakeup,
    "slow-call" => slow_call,
    "host-stall" => host_stall,
    "throttling" => throttling,
    "late-gpu" => late_gpu,
    "unsynchronized-timer" => unsynchronized_timer,
    "clock-scaling" => clock_scaling,
    "cold-start" => cold_start,
    "backlog" => backlog,
}

pub fn apply(case: &mut Case) -> Vec<(Cause, Explanation)> {
    let check = |&(name, rule): &(&'static str, Rule)| {
        let explanation = rule(case)?;
        case.covered.extend(&explanation.covers);
        Some((Cause(name), explanation))
    };
    RULES.iter().filter_map(check).collect()
}
