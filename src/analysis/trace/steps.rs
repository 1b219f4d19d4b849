//! Divides the time of each step that the program marked, and finds what the slow ones did more of.

use rustc_hash::FxHashMap;

use super::busy_time::BusyTime;
use super::launch::LaunchGroup;
use super::pairing::TracedProcess;
use crate::analysis::stalls;
use crate::analysis::statistics::percentile;
use crate::model::Nanos;
use crate::model::trace::{Activities, Name, Role, SlowSteps, Step, StepRange, StepSummary, Trace};
use crate::report::Figure;

/// The steps of a process, in order. A range inside another is a part of that step.
pub fn ranges(trace: &Trace, pid: u32) -> Vec<StepRange> {
    let mut ranges: Vec<_> = trace.steps.iter().filter(|it| it.pid == pid).copied().collect();
    ranges.retain(|range| range.span.length() > Nanos::ZERO);
    ranges.sort_by_key(|range| (range.span.start, std::cmp::Reverse(range.span.end)));
    ranges.dedup_by(|next, kept| next.span.end <= kept.span.end);
    ranges
}

/// Whether the first step's number shows that others ran before the capture.
pub fn began_mid_run(trace: &Trace, ranges: &[StepRange]) -> bool {
    let number =
        |name: &str| name.rsplit(|c: char| !c.is_ascii_digit()).next()?.parse::<u64>().ok();
    ranges.first().and_then(|first| number(&trace.names[first.name])) > Some(1)
}

pub fn measure(
    trace: &Trace,
    process: &TracedProcess,
    group: &LaunchGroup,
    ranges: &[StepRange],
) -> Option<(Vec<Step>, StepSummary)> {
    ranges.first()?;
    let in_calls = |roles: &[Role]| {
        let calls =
            process.calls.iter().filter(|call| roles.is_empty() || roles.contains(&call.role));
        BusyTime::of(calls.map(|call| call.span))
    };
    let gpu = BusyTime::of(process.on_device(group.device).map(|operation| operation.span));
    let copies = in_calls(&[Role::Transfer]);
    let waits = in_calls(&[Role::DeviceSync, Role::StreamSync, Role::EventSync]);
    let allocations = in_calls(&[Role::Allocation, Role::Load]);
    let (launch_calls, any_call) = (in_calls(&[Role::Launch, Role::GraphLaunch]), in_calls(&[]));
    let launches_before = |at| group.launches.partition_point(|launch| launch.submit() < at) as u64;
    let step = |&StepRange { span, name, .. }: &StepRange| Step {
        name: trace.names[name].to_owned(),
        start: trace.on_timeline(span.start),
        activities: Activities {
            duration: span.length(),
            gpu_busy: gpu.within(span),
            copies: copies.within(span),
            waits: waits.within(span),
            allocations: allocations.within(span),
            launch_calls: launch_calls.within(span),
            own_code: span.length() - any_call.within(span),
            launches: launches_before(span.end) - launches_before(span.start),
        },
        slow: false,
    };
    let mut steps: Vec<_> = ranges.iter().map(step).collect();
    mark_slow(&mut steps);
    let of_kind =
        |slow: bool| steps.iter().filter(move |it| it.slow == slow).map(|it| it.activities);
    let usual = combine(of_kind(false), middle);
    let count = of_kind(true).count();
    let slow = (count > 0).then(|| {
        let mean = combine(of_kind(true), |values| {
            values.iter().fold(0, |sum: i64, it| sum.saturating_add(*it)) / count as i64
        });
        let grown = most_grown(process, group.device, ranges, &steps);
        let grown = grown.filter(|&(extra, _)| extra * 3 >= mean.duration - usual.duration);
        let kernel = grown.map(|(_, name)| trace.names[name].to_owned());
        SlowSteps { count: count as u64, mean, kernel, kernel_extra: grown.map(|(extra, _)| extra) }
    });
    let summary = StepSummary { count: steps.len() as u64, usual, slow };
    Some((steps, summary))
}

fn middle(mut values: Vec<i64>) -> i64 {
    percentile(&mut values, Figure::P50).unwrap_or(0)
}

fn mark_slow(steps: &mut [Step]) {
    let durations = steps.iter().map(|step| step.activities.duration);
    let Some(limit) = stalls::longest_usual_cycle(durations) else { return };
    steps.iter_mut().for_each(|step| step.slow = step.activities.duration > limit);
}

/// Applies `figure` to each field in turn.
fn combine(
    all: impl Iterator<Item = Activities> + Clone,
    figure: impl Fn(Vec<i64>) -> i64,
) -> Activities {
    let time =
        |field: fn(Activities) -> Nanos| Nanos(figure(all.clone().map(|it| field(it).0).collect()));
    Activities {
        duration: time(|it| it.duration),
        gpu_busy: time(|it| it.gpu_busy),
        copies: time(|it| it.copies),
        waits: time(|it| it.waits),
        allocations: time(|it| it.allocations),
        launch_calls: time(|it| it.launch_calls),
        own_code: time(|it| it.own_code),
        launches: figure(all.clone().map(|it| it.launches as i64).collect()) as u64,
    }
}

/// The kernel or copy whose time for each step is the most above that in the usual steps.
fn most_grown(
    process: &TracedProcess,
    device: u32,
    ranges: &[StepRange],
    steps: &[Step],
) -> Option<(Nanos, Name)> {
    let mut sums = FxHashMap::<Name, [Nanos; 2]>::default();
    for operation in process.on_device(device) {
        let start = operation.span.start;
        let step = ranges.partition_point(|range| range.span.start <= start).checked_sub(1);
        if let Some(step) = step.filter(|&step| start < ranges[step].span.end) {
            sums.entry(operation.name).or_default()[usize::from(steps[step].slow)] +=
                operation.span.length();
        }
    }
    let slow = steps.iter().filter(|step| step.slow).count() as i64;
    let usual = (steps.len() as i64 - slow).max(1);
    sums.into_iter()
        .map(|(name, [in_usual, in_slow])| (in_slow / slow - in_usual / usual, name))
        .max()
}
