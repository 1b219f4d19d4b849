//! Takes a trace through every step, process by process.

use rustc_hash::FxHashMap;

use super::culprits::{self, Surroundings};
use super::filter::{self, Selection};
use super::launch::Group;
use super::{backlog, facts, first_use, habits, interruptions, pairing};
use crate::model::Failure;
use crate::model::text::counted;
use crate::model::trace::{Fellow, Format, Trace, TraceFacts, TraceFilter};

/// The groups that the filter leaves, each with its facts. Warnings are added to the trace's.
pub fn examine(
    trace: &mut Trace,
    filter: &TraceFilter,
) -> Result<Vec<(Group, TraceFacts)>, Failure> {
    pairing::sort(trace);
    let selection = Selection::new(trace, filter);
    let (mut kept, mut described, mut fellows) = (Vec::new(), Vec::new(), Vec::new());
    let mut strays = 0;
    for mut process in pairing::processes(trace) {
        backlog::find_ready_times(trace, &mut process);
        let surroundings = Surroundings::new(trace, process.pid, process.calls);
        let groups = process.take_groups();
        let devices: Vec<_> = groups.iter().map(|group| group.device).collect();
        strays += process.kernels().filter(|(kernel, _)| !devices.contains(&kernel.device)).count();
        let homes = homes(&groups);
        for mut group in groups {
            explain(&mut group, trace, &surroundings);
            let device = group.device;
            described.extend(filter::describe(trace, &group));
            fellows
                .extend(facts::idle_queue(&group).map(|idle_queue| Fellow { device, idle_queue }));
            let at_home = |tid| *homes.get(&tid).unwrap_or(&devices[0]) == device;
            let unpaired = selection.apply(&mut group, &process, &at_home);
            if !group.launches.is_empty() {
                let facts = facts::gather(trace, &group, &surroundings, unpaired);
                kept.push((group, facts));
            }
        }
    }
    let strays = (strays > 0).then(|| counted(strays as u64, "kernel", "kernels"));
    if kept.is_empty() {
        return Err(strays
            .filter(|_| described.is_empty())
            .map_or_else(|| filter::nothing_left(&described), no_calls));
    }
    trace.warnings.extend(strays.map(|kernels| {
        format!(
            "Left out: {kernels} of processes or devices that have no launch call in the trace."
        )
    }));
    for (group, facts) in &mut kept {
        facts.fellows =
            fellows.iter().filter(|fellow| fellow.device != group.device).copied().collect();
    }
    Ok(kept)
}

fn explain(group: &mut Group, trace: &Trace, surroundings: &Surroundings) {
    backlog::measure(group);
    first_use::mark(group);
    group.settle_usual();
    culprits::name_the_evident(group, surroundings);
    let places = habits::places(&group.launches);
    habits::learn(group, &places);
    culprits::name_the_rest(group);
    if trace.format == Format::NsysCsv {
        backlog::assume_copies(group);
    }
    interruptions::find(group, &places, &trace.names);
}

/// A call without a kernel has no device. It is counted with one that its thread uses.
fn homes(groups: &[Group]) -> FxHashMap<i64, u32> {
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
