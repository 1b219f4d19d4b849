//! Takes a trace through every step, process by process.

use rustc_hash::FxHashMap;

use super::filter::{self, Selection};
use super::launch::LaunchGroup;
use super::reasons::{self, HostEvents};
use super::{
    backlog, clock, cycles, facts, first_use, impossible, overruns, pairing, routine, steps, work,
};
use crate::model::Failure;
use crate::model::plausibility::Doubt;
use crate::model::text::counted;
use crate::model::trace::{Format, OtherGpu, Span, Trace, TraceFacts, TraceFilter};

/// A GPU is compared with at most so many others. No machine has more.
const MOST_OTHER_GPUS: usize = 64;

pub struct Examined {
    pub group: LaunchGroup,
    pub facts: TraceFacts,
    pub doubts: Vec<Doubt>,
}

/// The groups that the filter leaves. Warnings are added to the trace's.
pub fn examine(trace: &mut Trace, filter: &TraceFilter) -> Result<Vec<Examined>, Failure> {
    pairing::sort(trace);
    let mut doubts = impossible::set_aside(trace);
    let realigned = clock::check(trace, &mut doubts);
    let selection = Selection::new(trace, filter);
    let (mut kept, mut described, mut other_gpus) = (Vec::new(), Vec::new(), Vec::new());
    let mut unpaired_kernels = 0;
    for mut process in pairing::processes(trace) {
        backlog::find_ready_times(trace, &mut process);
        let mut groups = process.take_groups();
        groups.iter_mut().for_each(first_use::mark);
        let host = HostEvents::new(trace, process.pid, process.calls, &groups);
        let devices: Vec<_> = groups.iter().map(|group| group.device).collect();
        let has_no_launches = |device: &u32| devices.binary_search(device).is_err();
        unpaired_kernels += process.kernels().filter(|(it, _)| has_no_launches(&it.device)).count();
        let thread_devices = thread_devices(&groups);
        let mut ranges = steps::ranges(trace, process.pid);
        let spans: Vec<_> = ranges.iter().map(|range| range.span).collect();
        let began_mid_run = steps::began_mid_run(trace, &ranges);
        ranges.retain(|range| selection.has_whole(range.span));
        for mut group in groups {
            explain(&mut group, trace, &host, &spans, began_mid_run);
            let (pid, device) = (group.pid, group.device);
            let realigned = realigned.contains(&(pid, device));
            described.extend(filter::describe(trace, &group));
            other_gpus.extend(facts::idle_queue(&group).filter(|_| !realigned).map(|waits| {
                OtherGpu {
                    index: device,
                    name: trace.gpu(pid, device).and_then(|gpu| gpu.name.clone()),
                    idle_queue: waits.p50,
                }
            }));
            let counts_here = |tid| *thread_devices.get(&tid).unwrap_or(&devices[0]) == device;
            let unpaired = selection.apply(&mut group, &process, &counts_here);
            if group.launches.is_empty() {
                continue;
            }
            let mut facts = facts::gather(trace, &process, &group, &host, unpaired);
            if let Some((steps, summary)) = steps::measure(trace, &process, &group, &ranges) {
                (facts.work, facts.kernels) =
                    work::measure(trace, (process.calls, &group.launches), &ranges, &steps);
                (facts.steps, facts.overview.steps) = (steps.into(), Some(summary));
                facts.cycles = cycles::events(trace, &process, &ranges, began_mid_run);
            }
            facts.realigned = realigned;
            facts.idle_queue.take_if(|_| realigned);
            let own = doubts.iter().filter(|(owner, _)| owner.is_none_or(|it| it == (pid, device)));
            kept.push(Examined { group, facts, doubts: own.map(|it| it.1.clone()).collect() });
        }
    }
    let unpaired_kernels =
        (unpaired_kernels > 0).then(|| counted(unpaired_kernels as u64, "kernel", "kernels"));
    if kept.is_empty() {
        return Err(match (described.is_empty(), doubts.first(), unpaired_kernels) {
            (true, Some((_, doubt)), _) => {
                Failure::input(format!("no launch is left: {doubt}. Capture it again"))
            }
            (true, None, Some(kernels)) => no_calls(kernels),
            _ => filter::nothing_left(trace, &described),
        });
    }
    trace.warnings.extend(unpaired_kernels.map(|kernels| {
        format!(
            "Left out: {kernels} of processes or devices that have no launch call in the trace."
        )
    }));
    for Examined { group, facts, .. } in &mut kept {
        let others = other_gpus.iter().filter(|gpu| gpu.index != group.device);
        facts.other_gpus = others.take(MOST_OTHER_GPUS).cloned().collect();
    }
    Ok(kept)
}

fn explain(
    group: &mut LaunchGroup,
    trace: &Trace,
    host: &HostEvents,
    steps: &[Span],
    began_mid_run: bool,
) {
    backlog::measure(group);
    reasons::revoke_guessed_backlog(group, host);
    group.find_usual();
    first_use::mark_cold(group, began_mid_run);
    reasons::mark_shown(group, host);
    let places = routine::places(&group.launches);
    routine::learn(group, &places);
    routine::mark_waits_of_every_step(group, steps);
    reasons::mark_the_rest(group);
    if trace.format == Format::NsysCsv {
        backlog::assume_copies(group);
    }
    overruns::mark(&mut group.launches, &places, &trace.names);
}

/// A call without a kernel has no device. It is counted with one that its thread uses.
fn thread_devices(groups: &[LaunchGroup]) -> FxHashMap<i64, u32> {
    let of_group = |group: &LaunchGroup| {
        let threads = group.launches.chunk_by(|one, next| one.call.tid == next.call.tid);
        threads.map(|run| (run[0].call.tid, group.device)).collect::<FxHashMap<_, _>>()
    };
    groups.iter().rev().flat_map(of_group).collect()
}

fn no_calls(kernels: String) -> Failure {
    Failure::input(format!(
        "the trace has {kernels}, but no launch call that belongs to one. Capture the CUDA calls \
         too (`nsys profile --trace=cuda`, or in PyTorch both ProfilerActivity.CPU and \
         ProfilerActivity.CUDA), and for longer than launches wait in their queue"
    ))
}
