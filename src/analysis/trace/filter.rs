//! Applies the user's filter, after all that depends on the whole trace is known.

use rustc_hash::FxHashSet;

use super::launch::LaunchGroup;
use super::pairing::TracedProcess;
use crate::model::trace::{Name, Span, Trace, TraceFilter, Unpaired};
use crate::model::{Failure, Moment};

pub struct Selection<'a> {
    trace: &'a Trace,
    filter: &'a TraceFilter,
    /// `None` keeps every name.
    kernels: Option<FxHashSet<Name>>,
}

impl<'a> Selection<'a> {
    pub fn new(trace: &'a Trace, filter: &'a TraceFilter) -> Self {
        let kernels = filter.kernel.as_ref().map(|part| {
            trace
                .names
                .iter()
                .filter(|(_, text)| contains(text, part))
                .map(|(name, _)| name)
                .collect()
        });
        Self { trace, filter, kernels }
    }

    /// Drops the launches that were not asked for, and counts what could not be paired.
    pub fn apply(
        &self,
        group: &mut LaunchGroup,
        process: &TracedProcess,
        threads: &dyn Fn(i64) -> bool,
    ) -> Unpaired {
        let name = self.trace.processes.get(&group.pid);
        if !self.filter.has_process(group.pid, name) || !self.filter.has_device(group.device) {
            group.launches.clear();
        }
        // A graph is kept for any of its kernels.
        let named: Option<FxHashSet<_>> = self.kernels.as_ref().map(|_| {
            let kernels = process.kernels().filter(|(kernel, _)| self.has_kernel(kernel.name));
            kernels.map(|(kernel, _)| kernel.correlation).collect()
        });
        group.launches.retain(|launch| {
            self.covers(launch.submit())
                && named.as_ref().is_none_or(|named| named.contains(&launch.call.correlation))
        });
        let kernels = process.kernels().filter(|(kernel, call)| {
            call.is_none()
                && kernel.device == group.device
                && self.has_kernel(kernel.name)
                && self.covers(kernel.span.start)
        });
        // The kernels of other devices may have been dropped, which leaves their calls unpaired.
        let lost_kernels = self.trace.pruned && !self.filter.devices.is_empty();
        let calls = process
            .calls_without_kernel()
            .filter(|call| !lost_kernels && threads(call.tid) && self.covers(call.span.start));
        Unpaired {
            kernels_without_call: kernels.count() as u64,
            calls_without_kernel: calls.count() as u64,
        }
    }

    pub fn has_whole(&self, span: Span) -> bool {
        self.covers(span.start) && self.covers(span.end)
    }

    fn covers(&self, timestamp: Moment) -> bool {
        self.filter.covers(self.trace.on_timeline(timestamp))
    }

    fn has_kernel(&self, name: Name) -> bool {
        self.kernels.as_ref().is_none_or(|kernels| kernels.contains(&name))
    }
}

fn contains(text: &str, part: &str) -> bool {
    text.to_lowercase().contains(&part.to_lowercase())
}

/// What a group holds before the filter, to help choose a better one.
pub fn describe(trace: &Trace, group: &LaunchGroup) -> Option<String> {
    let time = |timestamp| trace.on_timeline(timestamp).since_start().with_digits(6);
    let (first, last) =
        (time(group.launches.first()?.submit()), time(group.launches.last()?.submit()));
    Some(format!("process {} on device {} from {first} to {last}", group.pid, group.device))
}

pub fn nothing_left(trace: &Trace, described: &[String]) -> Failure {
    const SHOWN: usize = 8;
    let more = if described.len() > SHOWN || trace.pruned { "; and more" } else { "" };
    let held = described[..described.len().min(SHOWN)].join("; ");
    Failure::input(format!("no launch passes the filter. Widen it: the trace has {held}{more}"))
}
