//! Separates waiting behind the program's own work from waiting on an idle GPU.

use std::cell::Cell;

use rustc_hash::FxHashMap;

use super::launch::{Launch, LaunchGroup};
use super::pairing::TracedProcess;
use crate::analysis::statistics::{median, partition_near, quantile};
use crate::model::Reason;
use crate::model::trace::{Format, HANDOVER, Operation, OperationKind, Role, Trace};
use crate::model::{LONGEST_TURN, Moment, Nanos};

/// Stands in for a count of multiprocessors that the file lacks. Few GPUs have more.
const LARGE_GRID: u32 = 128;
/// How far back to look for the operation that a kernel waited for.
const MOST_CANDIDATES: usize = 64;
/// A copy or memset that sat this long on an idle GPU was itself held up.
const LATE_TRANSFER: Nanos = Nanos::micros(100);

#[derive(Clone, Copy)]
struct StreamState {
    /// When its latest operation ended, or would have if nothing had held it up.
    free: Moment,
    submitted: Option<Moment>,
}

#[derive(Default)]
struct GpuState {
    busy_until: Option<Moment>,
    /// Until when the running kernels have a block for every multiprocessor, and the stream if one
    /// kernel does that alone.
    full_until: Option<(Moment, Option<u32>)>,
    /// The ends and blocks of the smaller kernels that are running, the latest end first.
    running: Vec<(Moment, u32)>,
    /// The launch whose kernel ends last so far.
    last_launch: Option<usize>,
}

struct Dependencies<'a> {
    trace: &'a Trace,
    process: &'a TracedProcess<'a>,
    has_streams: bool,
    /// Operations by their end.
    by_end: Vec<u32>,
    /// Where the last search of `by_end` ended. The next ends nearby.
    ended: Cell<usize>,
    /// When streams were told to wait for an event, in order. `None` means an unknown stream.
    waits: Vec<(Option<u32>, Moment)>,
    /// When threads made a stream wait for something unseen, in order.
    holds: Vec<(i64, Moment)>,
}

/// Fills in `ready`, `inferred` and `shared_gpu` of each launch.
pub fn find_ready_times(trace: &Trace, process: &mut TracedProcess) {
    let mut launches = std::mem::take(&mut process.launches);
    let dependencies = Dependencies::new(trace, process);
    let mut streams = FxHashMap::<(u32, u32), StreamState>::default();
    let mut gpus = FxHashMap::<u32, GpuState>::default();
    let mut firsts = process.first_operations.iter().enumerate().peekable();
    for (index, operation) in process.operations.iter().enumerate() {
        let gpu = gpus.entry(operation.device).or_default();
        let stream = streams.get(&(operation.device, operation.stream)).copied();
        if let Some((place, _)) = firsts.next_if(|&(_, &first)| first == index) {
            let next_submit = launches.get(place + 1).map(Launch::submit);
            let found = dependencies.ready(&launches[place], operation, stream, gpu, next_submit);
            launches[place].ready = found.map(|(ready, _)| ready.min(operation.span.start));
            launches[place].inferred = found.is_some_and(|(_, inferred)| inferred);
            note_sharing(&mut launches, place, gpu);
        }
        let call = process.caller(index);
        let held_up = call.map_or(Nanos::ZERO, |call| {
            dependencies.held_up(operation, call.span.end, stream, gpu)
        });
        let free = operation.span.end - held_up;
        let free = stream.map_or(free, |stream| stream.free.max(free));
        let submitted = call.map(|call| call.span.start);
        streams.insert((operation.device, operation.stream), StreamState { free, submitted });
        gpu.busy_until = gpu.busy_until.max(Some(operation.span.end));
        gpu.occupy(operation, dependencies.multiprocessors(operation).unwrap_or(LARGE_GRID));
    }
    process.launches = launches;
}

impl GpuState {
    fn occupy(&mut self, operation: &Operation, multiprocessors: u32) {
        let Operation { span, blocks, stream, .. } = *operation;
        if blocks >= multiprocessors {
            self.full_until = self.full_until.max(Some((span.end, Some(stream))));
            return;
        }
        self.running.retain(|&(end, _)| end > span.start + HANDOVER);
        self.running.truncate(MOST_CANDIDATES);
        self.running
            .insert(self.running.partition_point(|&(end, _)| end > span.end), (span.end, blocks));
        let mut together = 0_u32;
        let filling = self.running.iter().find(|(_, blocks)| {
            together = together.saturating_add(*blocks);
            together >= multiprocessors
        });
        self.full_until = self.full_until.max(filling.map(|&(end, _)| (end, None)));
    }
}

fn note_sharing(launches: &mut [Launch], place: usize, gpu: &mut GpuState) {
    let run = launches[place].run;
    if let Some(last) = gpu.last_launch {
        // Kernels of one stream may overlap by a few microseconds.
        let shared = launches[last].run.overlap(run) > HANDOVER;
        launches[last].shared_gpu |= shared;
        launches[place].shared_gpu = shared;
    }
    if gpu.last_launch.is_none_or(|last| launches[last].run.end < run.end) {
        gpu.last_launch = Some(place);
    }
}

impl<'a> Dependencies<'a> {
    fn new(trace: &'a Trace, process: &'a TracedProcess) -> Self {
        let mut by_end: Vec<_> = (0..process.operations.len() as u32).collect();
        by_end.sort_by_key(|&index| process.operations[index as usize].span.end);
        let calls = |role| process.calls.iter().filter(move |call| call.role == role);
        let recorded = trace.waits.iter().filter(|wait| wait.pid == process.pid);
        let mut waits: Vec<_> = recorded.map(|wait| (Some(wait.stream), wait.at)).collect();
        if waits.is_empty() {
            waits.extend(calls(Role::EventWait).map(|call| (None, call.span.start)));
        }
        waits.sort_unstable();
        let mut holds: Vec<_> = calls(Role::Hold).map(|call| (call.tid, call.span.start)).collect();
        holds.sort_unstable();
        let has_streams = trace.format != Format::NsysCsv;
        Self { trace, process, has_streams, by_end, ended: Cell::new(0), waits, holds }
    }

    fn multiprocessors(&self, operation: &Operation) -> Option<u32> {
        self.trace.gpu(operation.pid, operation.device)?.multiprocessors.filter(|&count| count > 0)
    }

    /// When the program's own earlier work stopped holding `launch` up, and whether that is only inferred.
    fn ready(
        &self,
        launch: &Launch,
        kernel: &Operation,
        stream: Option<StreamState>,
        gpu: &GpuState,
        next_submit: Option<Moment>,
    ) -> Option<(Moment, bool)> {
        let start = kernel.span.start;
        let in_order = stream.filter(|_| self.has_streams).map(|stream| (stream.free, false));
        if self.has_streams && in_order.is_some_and(|(free, _)| start - free < HANDOVER / 4) {
            return in_order;
        }
        let since = stream.and_then(|stream| stream.submitted).unwrap_or(Moment(i64::MIN));
        let told_to_wait = [Some(kernel.stream), None]
            .into_iter()
            .any(|stream| any_between(&self.waits, stream, since, launch.submit()));
        let elsewhere = self.awaited(launch, kernel, told_to_wait);
        let full = gpu
            .full_until
            .filter(|&(_, stream)| !self.has_streams || stream != Some(kernel.stream));
        let full = full.map(|(end, _)| (end, self.multiprocessors(kernel).is_none()));
        // A capture may begin in the middle of a queue, and lack the work at its front.
        let before_capture = gpu.busy_until.is_none()
            && launch.queue() > Nanos::millis(1)
            && next_submit.is_some_and(|next| next < start);
        let held = any_between(&self.holds, launch.call.tid, since, launch.submit());
        let unseen = (before_capture || held).then_some((start, true));
        let candidates = [in_order, elsewhere, full, unseen].into_iter().flatten();
        candidates.max_by_key(|&(ready, inferred)| (ready.min(start), !inferred))
    }

    /// The end of the last operation of another stream that `kernel` may have waited for.
    fn awaited(
        &self,
        launch: &Launch,
        kernel: &Operation,
        told_to_wait: bool,
    ) -> Option<(Moment, bool)> {
        let operations = self.process.operations;
        // Without streams, the kernel before in the same stream is found here too.
        let latest = kernel.span.start + if self.has_streams { Nanos::ZERO } else { HANDOVER };
        let has_ended = |&index: &u32| operations[index as usize].span.end <= latest;
        let ended = partition_near(&self.by_end, self.ended.get(), has_ended);
        self.ended.set(ended);
        let recent = self.by_end[..ended].iter().rev().take(MOST_CANDIDATES);
        recent
            .map(|&index| (index as usize, &operations[index as usize]))
            .take_while(|(_, other)| other.span.end > launch.submit())
            .find_map(|(index, other)| {
                let call = self.process.caller(index);
                let is_earlier = other.span.start < kernel.span.start
                    && call.is_none_or(|call| call.span.start <= launch.submit());
                let same_gpu = other.device == kernel.device;
                let same_stream = same_gpu && self.has_streams && other.stream == kernel.stream;
                // A graph's nodes run on streams of the driver's choosing.
                let graph = launch.call.role == Role::GraphLaunch
                    || call.is_some_and(|call| call.role == Role::GraphLaunch);
                let shown = self.has_streams && (told_to_wait || graph && same_gpu);
                let handed_over = kernel.span.start - other.span.end <= HANDOVER;
                let waited = match same_gpu {
                    true => shown || handed_over || !self.has_streams,
                    false => shown && handed_over,
                };
                (is_earlier && !same_stream && waited).then_some((other.span.end, !shown))
            })
    }

    /// How long a transfer sat on an idle GPU. Only kernels are samples, so this delay counts
    /// for the next launch of the stream.
    fn held_up(
        &self,
        operation: &Operation,
        returned: Moment,
        stream: Option<StreamState>,
        gpu: &GpuState,
    ) -> Nanos {
        let (OperationKind::Transfer, Some(busy_until), Some(_)) =
            (operation.kind, gpu.busy_until, stream)
        else {
            return Nanos::ZERO;
        };
        let idle = operation.span.start - returned.max(busy_until);
        let unconstrained = self.waits.is_empty() && self.holds.is_empty();
        if unconstrained && idle > LATE_TRANSFER { idle } else { Nanos::ZERO }
    }
}

fn any_between<K: Ord + Copy>(sorted: &[(K, Moment)], key: K, from: Moment, to: Moment) -> bool {
    let first = sorted.partition_point(|&entry| entry < (key, from));
    sorted.get(first).is_some_and(|&entry| entry <= (key, to))
}

/// Turns `ready` into `backlog`.
///
/// A call of ordinary length is left out of it, so that launches with and without backlog share
/// one baseline. A long call that passed while the GPU was busy anyway has cost nothing.
pub fn measure(group: &mut LaunchGroup) {
    const LONGEST_ORDINARY_CALL: Nanos = Nanos::micros(100);
    let calls = group.launches.iter().map(|launch| launch.call.span.length());
    let ordinary = (quantile(calls, 0.1).unwrap_or_default() * 3).min(LONGEST_ORDINARY_CALL);
    for launch in &mut group.launches {
        let called = launch.submit() + launch.call.span.length().min(ordinary);
        let behind = launch.ready.map_or(Nanos::ZERO, |ready| ready - called);
        launch.backlog = behind.clamp(Nanos::ZERO, launch.latency());
    }
}

/// In a file without copies, a gap that recurs at one place in the program is taken for a copy.
/// So is any gap as long as those, and one at a first use, which has nothing to be compared with.
pub fn assume_copies(group: &mut LaunchGroup) {
    let recurring = group.launches.iter().filter(|one| one.reason == Some(Reason::RoutineQueue));
    let copy_like = median(recurring.map(Launch::idle_wait));
    for launch in &mut group.launches {
        let behind_copy = match launch.reason {
            Some(Reason::RoutineQueue) => true,
            Some(Reason::FirstUse) => !launch.waited_in_call(),
            Some(Reason::GpuWait) => {
                copy_like.is_some_and(|gap| launch.idle_wait() >= gap.max(LONGEST_TURN))
            }
            _ => false,
        };
        if behind_copy {
            launch.backlog = (launch.latency() - group.usual).max(launch.backlog);
            (launch.routine, launch.inferred, launch.reason) = (Nanos::ZERO, true, None);
        }
    }
}
