//! Takes a trace through every step, process by process.

use rustc_hash::FxHashMap;

use super::filter::{self, Selection};
use super::launch::Group;
use super::reasons::{self, HostEvents};
use super::{backlog, facts, first_use, overruns, pairing, routine};
use crate::model::Failure;
use crate::model::text::counted;
use crate::model::trace::{Format, OtherGpu, Trace, TraceFacts, TraceFilter};

/// The groups that the filter leaves, each with its facts. Warnings are added to the trace's.
pub fn examine(
    trace: &mut Trace,
    filter: &TraceFilter,
) -> Result<Vec<(Group, TraceFacts)>, Failure> {
    pairing::sort(trace);
    let selection = Selection::new(trace, filter);
    let (mut kept, mut described, mut other_gpus) = (Vec::new(), Vec::new(), Vec::new());
    let mut unpaired_kernels = 0;
    for mut process in pairing::processes(trace) {
        backlog::find_ready_times(trace, &mut process);
        let host = HostEvents::new(trace, process.pid, process.calls);
        let groups = process.take_groups();
        let devices: Vec<_> = groups.iter().map(|group| group.device).collect();
        unpaired_kernels +=
            process.kernels().filter(|(kernel, _)| !devices.contains(&kernel.device)).count();
        let thread_devices = thread_devices(&groups);
        for mut group in groups {
            explain(&mut group, trace, &host);
            let device = group.device;
            described.extend(filter::describe(trace, &group));
            other_gpus.extend(facts::idle_queue(&group).map(|waits| OtherGpu {
                index: device,
                name: trace.gpu(group.pid, device).and_then(|gpu| gpu.name.clone()),
                idle_queue: waits.p50,
            }));
            let counts_here = |tid| *thread_devices.get(&tid).unwrap_or(&devices[0]) == device;
            let unpaired = selection.apply(&mut group, &process, &counts_here);
            if !group.launches.is_empty() {
                let facts = facts::gather(trace, &group, &host, unpaired);
                kept.push((group, facts));
            }
        }
    }
    let unpaired_kernels =
        (unpaired_kernels > 0).then(|| counted(unpaired_kernels as u64, "kernel", "kernels"));
    if kept.is_empty() {
        return Err(unpaired_kernels
            .filter(|_| described.is_empty())
            .map_or_else(|| filter::nothing_left(&described), no_calls));
    }
    trace.warnings.extend(unpaired_kernels.map(|kernels| {
        format!(
            "Left out: {kernels} of processes or devices that have no launch call in the trace."
        )
    }));
    for (group, facts) in &mut kept {
        facts.other_gpus =
            other_gpus.iter().filter(|gpu| gpu.index != group.device).cloned().collect();
    }
    Ok(kept)
}

fn explain(group: &mut Group, trace: &Trace, host: &HostEvents) {
    backlog::measure(group);
    first_use::mark(group);
    group.find_usual();
    reasons::mark_shown(group, host);
    let places = routine::places(&group.launches);
    routine::learn(group, &places);
    reasons::mark_the_rest(group);
    if trace.format == Format::NsysCsv {
        backlog::assume_copies(group);
    }
    overruns::mark(&mut group.launches, &places, &trace.names);
}

/// A call without a kernel has no device. It is counted with one that its thread uses.
fn thread_devices(groups: &[Group]) -> FxHashMap<i64, u32> {
    let of_group = |group: &Group| {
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
