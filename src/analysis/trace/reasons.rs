//! Matches late launches with what else the trace shows at the same time.

use super::host_events::{EventIndex, HostEvent};
use super::launch::{Launch, LaunchGroup};
use crate::analysis::statistics::median;
use crate::model::Nanos;
use crate::model::Reason;
use crate::model::trace::{ActivityKind, Call, HANDOVER, Role, Trace};

/// Following each node costs the profiler most of a microsecond at every launch of a graph.
const MANY_NODES: u32 = 50;

/// A shorter call has not loaded any code.
const SHORTEST_LOAD: Nanos = Nanos::micros(200);
/// The driver queues about 1,000 launches. A call that blocks behind fewer has another reason.
const DEEP_QUEUE: usize = 256;
/// No launch call takes this long unless it waits.
const BLOCKED_CALL: Nanos = Nanos::micros(100);

/// What happened on the host in one process.
pub struct HostEvents {
    allocations: EventIndex,
    ioctls: EventIndex,
    profiler: EventIndex,
    loading: EventIndex,
    /// Calls that load code, or may: slow first launches are among them.
    loading_calls: EventIndex,
    queue_full: EventIndex,
}

impl HostEvents {
    /// The groups must have their first uses marked.
    pub fn new(trace: &Trace, pid: u32, calls: &[Call], groups: &[LaunchGroup]) -> Self {
        let of_kind = |kind| {
            let found = trace.activities.iter().filter(|one| one.pid == pid && one.kind == kind);
            EventIndex::new(found.map(|it| HostEvent { name: it.name, tid: it.tid, span: it.span }))
        };
        let of_call = |it: &Call| HostEvent { name: it.name, tid: Some(it.tid), span: it.span };
        let allocations = calls.iter().filter(|call| call.role == Role::Allocation);
        let launches = groups.iter().flat_map(|group| &group.launches);
        let first_uses = launches.filter(|launch| launch.first_use).map(|launch| &launch.call);
        let loading = calls.iter().filter(|call| call.role == Role::Load).chain(first_uses);
        let loading = loading.filter(|call| call.span.length() >= SHORTEST_LOAD);
        Self {
            loading_calls: EventIndex::new(loading.map(of_call)),
            allocations: EventIndex::new(allocations.map(of_call)),
            ioctls: of_kind(ActivityKind::Ioctl),
            profiler: of_kind(ActivityKind::Profiler),
            loading: of_kind(ActivityKind::Loading),
            queue_full: of_kind(ActivityKind::QueueFull),
        }
    }

    /// Whether the call of `launches[index]` waited for room in the driver's queue. Older profilers
    /// have no record of that, but a long call behind a deep queue shows it too.
    pub fn found_queue_full(&self, launches: &[Launch], index: usize) -> bool {
        let launch = &launches[index];
        let call = launch.call.span;
        let is_deep = || {
            index
                .checked_sub(DEEP_QUEUE)
                .is_some_and(|earlier| launches[earlier].run.start > call.end)
        };
        call.length() >= BLOCKED_CALL && !launch.first_use && launch.reason.is_none() && is_deep()
            || self.queue_full.overlapping(call).any(|one| in_thread_of(launch, one))
    }

    fn allocating(&self, launch: &Launch) -> bool {
        let mut overlapping = self.allocations.overlapping(launch.call.span);
        overlapping.any(|one| !in_thread_of(launch, one))
    }

    /// What accounts for a late launch's wait, from the most telling evidence to the least.
    pub fn explain(&self, launch: &Launch) -> Option<(Reason, HostEvent)> {
        let wait = launch.idle_wait();
        let own = |one: &HostEvent| in_thread_of(launch, one);
        let other = |one: &HostEvent| !own(one);
        // The profiler's own threads work for long stretches that hold nobody up.
        let profiling = |one: &HostEvent| own(one) || one.span.length() <= wait * 2;
        // Of two blocked calls, the one that began first holds the lock, and lets go first.
        let held_first = |one: &HostEvent| {
            let call = launch.call.span;
            other(one) && one.span.start < call.start && one.span.end <= call.end + HANDOVER
        };
        let cover = |reason, index: &EventIndex, fits: &dyn Fn(&HostEvent) -> bool| {
            let idle = launch.idle_span();
            let found = || index.overlapping(idle).filter(|one| fits(one));
            let covered: Nanos = found().map(|one| one.span.overlap(idle)).sum();
            let longest = found().max_by_key(|one| one.span.overlap(idle));
            longest.filter(|_| covered * 2 >= wait).map(|&event| (reason, event))
        };
        // Once the call is back, nothing that the host does holds the kernel up.
        launch.waited_in_call().then(|| {
            cover(Reason::FirstUse, &self.loading, &own)
                .or_else(|| cover(Reason::Profiler, &self.profiler, &profiling))
                .or_else(|| cover(Reason::OtherLoad, &self.loading, &other))
                .or_else(|| cover(Reason::OtherLoad, &self.loading_calls, &held_first))
                .or_else(|| cover(Reason::OtherAllocation, &self.allocations, &other))
                .or_else(|| cover(Reason::Ioctl, &self.ioctls, &own))
        })?
    }
}

fn in_thread_of(launch: &Launch, event: &HostEvent) -> bool {
    event.tid.is_none_or(|tid| tid == launch.call.tid)
}

/// Loading code waits for the GPU's running work, so a call held by it is let go just as that work
/// ends. The timing then suggests a backlog, wrongly.
pub fn revoke_guessed_backlog(group: &mut LaunchGroup, host: &HostEvents) {
    let is_long = |launch: &&mut Launch| launch.call.span.length() >= SHORTEST_LOAD;
    for launch in group.launches.iter_mut().filter(|launch| launch.inferred).filter(is_long) {
        let unhindered = Launch { backlog: Nanos::ZERO, inferred: false, ..*launch };
        if matches!(host.explain(&unhindered), Some((Reason::OtherLoad, _))) {
            *launch = unhindered;
        }
    }
}

/// Sets the reason of each late launch that has one in the trace.
pub fn mark_shown(group: &mut LaunchGroup, host: &HostEvents) {
    // Threads that allocate without a pause slow most calls. The others then show what is usual.
    let clear = || group.launches.iter().filter(|one| !one.first_use && !host.allocating(one));
    if clear().nth(4).is_some() {
        group.usual =
            group.usual.min(median(clear().map(Launch::idle_wait)).unwrap_or(group.usual));
    }
    for launch in group.late() {
        let found = host.explain(launch).map(|(reason, _)| reason);
        launch.reason = match found {
            Some(Reason::Profiler | Reason::OtherLoad) => found,
            _ if launch.cold => Some(Reason::FirstUse),
            _ => found,
        };
        launch.first_use |= found == Some(Reason::FirstUse);
    }
    mark_node_tracing(group);
}

/// Large graphs are judged against a fixed limit, since a program may launch nothing else.
fn mark_node_tracing(group: &mut LaunchGroup) {
    for launch in &mut group.launches {
        let inflated = launch.kernels >= MANY_NODES
            && launch.idle_wait() > Nanos::micros(50).max(Nanos(250) * launch.kernels.into())
            && launch.waited_in_call();
        if inflated && launch.reason.is_none() {
            launch.reason = Some(Reason::NodeTracing);
        }
    }
}

/// The late launches that are left get the place where their time went.
pub fn mark_the_rest(group: &mut LaunchGroup) {
    for launch in group.late() {
        let place = if launch.waited_in_call() { Reason::SlowCall } else { Reason::GpuWait };
        launch.reason.get_or_insert(place);
    }
}
