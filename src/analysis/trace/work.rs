//! Sets the GPU work of a trace's slow steps beside that of its usual ones, as for a watched loop.

use std::hash::BuildHasher;
use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::launch::Launch;
use crate::analysis::parts::{accounts_for, addition_behind};
use crate::cycles::gpu_work::{CycleWork, Graphs, KernelId, Kernels, Preparations, Profile, Run};
use crate::model::gpu_work::{GpuUser, KernelCost, Neighbour, Streams, UnusualWork};
use crate::model::trace::{Call, Name, Role, Span, Step, StepRange, StepWork, Trace};
use crate::model::{Moment, Nanos, quantiles};

/// A kernel counts as new only after so many steps without it, since a capture may begin anywhere.
const STEPS_BEFORE_NEW: usize = 3;
/// It keeps the time linear where another thread has a deep backlog.
const MOST_BESIDE_A_STEP: usize = 4_096;

/// `ranges` and `steps` are the same steps. Returns the work of each, and the costliest kernels.
pub fn measure(
    trace: &Trace,
    (calls, launches): (&[Call], &[Launch]),
    ranges: &[StepRange],
    steps: &[Step],
) -> (Vec<StepWork>, Vec<KernelCost>) {
    let is_telling =
        |call: &&Call| matches!(call.role, Role::EventSync | Role::Load | Role::Allocation);
    let calls =
        &calls.iter().filter(is_telling).copied().sorted_by_key(|it| it.span.start).collect_vec();
    let within = |span: Span| {
        let before = |at| launches.partition_point(|launch| launch.submit() < at);
        &launches[before(span.start)..before(span.end)]
    };
    // A thread that launches in most steps works for them, and any other is a neighbour. The
    // threads of a pool take turns, so where none launches in most steps, they all work for them.
    let threads =
        ranges.iter().flat_map(|it| within(it.span).iter().map(|it| it.call.tid).dedup().unique());
    let mut own_threads = threads.counts();
    own_threads.retain(|_, steps| *steps * 2 > ranges.len());
    let is_own = |it: &&Launch| own_threads.is_empty() || own_threads.contains_key(&it.call.tid);
    let others = launches.iter().filter(|launch| !is_own(launch));
    let others = others.scan(Moment(i64::MIN), |latest, launch| {
        *latest = launch.run.end.max(*latest);
        Some((launch, *latest))
    });
    let others = others.collect_vec();

    let (mut kernels, mut ids) = (Kernels::default(), FxHashMap::<Name, KernelId>::default());
    for launch in launches {
        ids.entry(launch.kernel).or_insert_with(|| kernels.named(&trace.names[launch.kernel]));
    }
    // A graph is known by its first kernel and its size.
    let as_graph = |it: &Launch| {
        (it.call.role == Role::GraphLaunch).then(|| FxBuildHasher.hash_one((it.kernel, it.kernels)))
    };
    let mut graphs = Graphs::default();
    ranges.iter().for_each(|it| graphs.learn(within(it.span).iter().filter_map(as_graph)));
    let id = |it: &Launch| as_graph(it).map_or(ids[&it.kernel], |graph| graphs.with_handle(graph));
    let work_of = |span: Span| {
        let own = within(span).iter().filter(is_own).collect_vec();
        let run = |(index, launch): (usize, &&Launch)| Run {
            kernel: id(launch),
            tid: launch.call.tid as u32,
            on_host: own.get(index + 1).map_or(launch.call.span.end, |it| it.submit())
                - launch.submit(),
            on_gpu: Some(launch.run.length()),
        };
        let waits = calls_in(calls, span, Role::EventSync).count() as u32;
        CycleWork {
            runs: own.iter().enumerate().map(run).collect(),
            length: span.length(),
            event_waits: waits,
            has_a_first_launch: false,
        }
    };

    let mut profile = Profile::default();
    let usual = ranges.iter().zip(steps).filter(|(_, step)| !step.slow);
    for (range, _) in usual.step_by(ranges.len().div_ceil(256).max(1)) {
        let work = work_of(range.span);
        profile.learn_counts(&work);
        profile.learn_times(&work);
    }
    profile.find_the_usual();
    let usual = profile.length().unwrap_or_default();

    let of_step = |(index, (range, step)): (usize, (&StepRange, &Step))| {
        let span = range.span;
        let neighbours = neighbours(&others, within(span).iter().find(is_own), span, usual, |it| {
            kernels[id(it)].name.clone()
        });
        let unusual = (step.slow && index >= STEPS_BEFORE_NEW).then(|| {
            let work = work_of(span);
            let first_uses = within(span).iter().filter(|launch| launch.first_use);
            let loads = calls_in(calls, span, Role::Load).collect_vec();
            let loading =
                loads.iter().copied().chain(first_uses.clone().map(|launch| &launch.call));
            let preparations = Preparations {
                new_kernels: first_uses.map(id).filter(|&it| profile.launches(it) == 0).collect(),
                compiled_modules: loads
                    .iter()
                    .filter(|it| trace.names[it.name].contains("Module"))
                    .count() as u32,
                loads: loads.len() as u32,
                allocations: calls_in(calls, span, Role::Allocation).count() as u32,
                loading: loading.map(|call| call.span.length()).sum(),
            };
            let unusual = UnusualWork {
                compiled: preparations.compilation(&work, span.length(), &profile, &kernels),
                more: profile.more_in(&work, &kernels),
                grown: profile.grown_in(&work, &kernels),
            };
            (span.length() - usual, unusual)
        });
        StepWork { late: unusual, neighbours }
    };
    let usual_waits = quantiles::median(steps.iter().map(waiting)).unwrap_or_default();
    let mut work = ranges.iter().zip(steps).enumerate().map(of_step).collect_vec();
    // Another thread's kernels explain a step only if that lost its time waiting.
    for (work, step) in work.iter_mut().zip(steps) {
        work.late.take_if(|(lost, unusual)| {
            let has_more = addition_behind(unusual.additions(), *lost).is_some();
            !has_more && !accounts_for(waiting(step) - usual_waits, *lost)
        });
    }
    (work, profile.costs(&kernels))
}

fn waiting(step: &Step) -> Nanos {
    step.activities.waits + step.activities.copies + step.activities.launch_calls
}

/// `calls` are in the order of their beginnings.
fn calls_in(calls: &[Call], span: Span, role: Role) -> impl Iterator<Item = &Call> {
    let later = &calls[calls.partition_point(|call| call.span.start < span.start)..];
    later.iter().take_while(move |it| it.span.start < span.end).filter(move |it| it.role == role)
}

/// The threads whose kernels ran in the first `usual` of a step, with their longest kernel. Each of
/// `others` comes with the latest end among the launches up to it.
fn neighbours(
    others: &[(&Launch, Moment)],
    own: Option<&Launch>,
    step: Span,
    usual: Nanos,
    name: impl Fn(&Launch) -> Arc<str>,
) -> Vec<Neighbour> {
    let earlier = &others[..others.partition_point(|(launch, _)| launch.submit() < step.end)];
    let unfinished = &earlier[earlier.partition_point(|&(_, ends)| ends <= step.start)..];
    let launches = unfinished.iter().take(MOST_BESIDE_A_STEP).map(|&(launch, _)| launch);
    let running = launches.filter(|launch| launch.run.overlap(step) > Nanos::ZERO);
    let by_thread = running.into_group_map_by(|launch| launch.call.tid);
    let met = by_thread.into_iter().sorted_by_key(|&(tid, _)| tid).filter_map(|(tid, launches)| {
        launches.iter().find(|launch| launch.run.start < step.start + usual)?;
        let longest = launches.iter().max_by_key(|launch| launch.run.overlap(step))?;
        Some(Neighbour {
            user: Arc::new(GpuUser {
                pid: longest.call.pid,
                tid: tid as u32,
                ..GpuUser::default()
            }),
            overlap: launches.iter().map(|launch| launch.run.overlap(step)).sum(),
            kernel: name(longest),
            is_timed: true,
            is_stretched: false,
            streams: if own?.stream == longest.stream { Streams::Shared } else { Streams::Unknown },
        })
    });
    met.collect()
}
