//! Checks the profiler's GPU clock against its host clock, and realigns it when it is off.
//!
//! Two things cannot happen: a kernel that starts before its call, and one that ends after a wait
//! for it has returned. Once the clock is known to be off, only the differences between launches
//! hold, so it is realigned by the fastest of them. `launch` itself is then unknown.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::impossible::Doubts;
use super::pairing;
use crate::model::plausibility::{CLOCK_SLACK, Doubt, Flaw};
use crate::model::text::counted;
use crate::model::trace::{Call, Operation, Role, Span, Trace};
use crate::model::{Moment, Nanos};

/// Waits are judged in runs of this many, since one by itself may have been for another stream.
const RUN_OF_WAITS: usize = 32;
/// No quartz clock drifts faster. A steeper line comes from a growing backlog.
const MOST_DRIFT: f64 = 2e-3;

/// What one device's operations show.
#[derive(Default)]
struct ClockSigns {
    launches: u64,
    /// How many start before their call, and the places of those that do so by more than the slack.
    early: u64,
    far_early: Vec<usize>,
    most_early: Nanos,
    /// For each wait, by how long the work that it waited for seems to end after it.
    after_waits: Vec<Nanos>,
    /// The lower convex hull of each start and its distance from the call's return.
    fastest: Vec<(f64, f64)>,
}

/// Returns the processes and devices that were realigned. The trace must be sorted, and stays so.
pub fn check(trace: &mut Trace, doubts: &mut Doubts) -> Vec<(u32, u32)> {
    let (mut lines, mut strays) = (BTreeMap::new(), Vec::new());
    for (owner, signs) in gather(trace) {
        let ClockSigns { launches, early, most_early, .. } = signs;
        let (count, symptom) = if early * 10 > launches
            || signs.far_early.len() as u64 > launches / 100 + 1
        {
            (
                early,
                format!(
                    "{} up to {most_early} before the call",
                    counted(early, "kernel starts", "kernels start")
                ),
            )
        } else if let Some((count, most)) = signs.ends_after_waits() {
            (count, format!("kernels end up to {most} after the wait for them has returned"))
        } else {
            if let count @ 1.. = signs.far_early.len() as u64 {
                let kernels = counted(count, "kernel or copy was", "kernels or copies were");
                let text =
                    format!("{kernels} left out for starting up to {most_early} before the call");
                doubts.push((Some(owner), Doubt::new(Flaw::GpuClock, count, text)));
                strays.extend(signs.far_early);
            }
            continue;
        };
        let line = signs.line();
        let drifts = (line.at_end - line.at_start).abs() > CLOCK_SLACK.as_f64();
        let how = if drifts { "drifts" } else { "is off" };
        let text =
            format!("the profiler's GPU clock {how} ({symptom}), so launch times are not known");
        doubts.push((Some(owner), Doubt::new(Flaw::GpuClock, count, text)));
        lines.insert(owner, line);
    }
    if lines.is_empty() && strays.is_empty() {
        return Vec::new();
    }
    strays.sort_unstable();
    let mut places = 0..;
    trace.operations.retain_mut(|operation| {
        if let Some(line) = lines.get(&(operation.pid, operation.device)) {
            let offset = line.offset_at(operation.span.start);
            operation.span =
                Span { start: operation.span.start - offset, end: operation.span.end - offset };
        }
        places.next().is_some_and(|place| strays.binary_search(&place).is_err())
    });
    pairing::sort(trace);
    lines.into_keys().collect()
}

fn gather(trace: &Trace) -> BTreeMap<(u32, u32), ClockSigns> {
    let (mut all, mut first) = (BTreeMap::<_, ClockSigns>::new(), 0);
    for (pid, calls, operations) in pairing::by_process(trace) {
        let callers = pairing::callers(calls, operations);
        for (index, (operation, caller)) in operations.iter().zip(&callers).enumerate() {
            if let Some(caller) = caller {
                let signs = all.entry((pid, operation.device)).or_default();
                signs.add(first + index, operation, &calls[*caller as usize]);
            }
        }
        for (operation, wait) in awaited(calls, operations, &callers) {
            let signs = all.entry((pid, operation.device)).or_default();
            signs.after_waits.push(operation.span.end - wait.span.end);
        }
        first += operations.len();
    }
    all
}

/// Each wait with the work that it most surely waited for: its thread's latest, provided that the
/// thread has kept to one stream since the wait before the last.
fn awaited<'a>(
    calls: &'a [Call],
    operations: &'a [Operation],
    callers: &[Option<u32>],
) -> Vec<(&'a Operation, &'a Call)> {
    let is_wait = |call: &Call| matches!(call.role, Role::DeviceSync | Role::StreamSync);
    let mut waits: Vec<_> = calls.iter().filter(|call| is_wait(call)).collect();
    if waits.len() < RUN_OF_WAITS {
        return Vec::new();
    }
    waits.sort_by_key(|wait| wait.span.start);
    let called = operations
        .iter()
        .zip(callers)
        .filter_map(|(it, caller)| Some((&calls[(*caller)? as usize], it)));
    let mut called: Vec<_> = called.collect();
    called.sort_by_key(|(call, _)| call.span.start);
    let mut called = called.into_iter().peekable();
    // For each thread, its latest work and how many waits have passed since it changed streams.
    let mut threads = FxHashMap::<i64, (&Operation, u32)>::default();
    let pair = |wait: &'a Call| {
        while let Some((call, operation)) =
            called.next_if(|(call, _)| call.span.start < wait.span.start)
        {
            let (latest, waits) = threads.entry(call.tid).or_insert((operation, 0));
            let has_changed =
                (latest.device, latest.stream) != (operation.device, operation.stream);
            (*latest, *waits) = (operation, if has_changed { 0 } else { *waits });
        }
        let (latest, waits) = threads.get_mut(&wait.tid)?;
        *waits += 1;
        // A wait that returns at once may have been for a stream with no work.
        let has_waited = wait.span.length() * 2 >= latest.span.length();
        let is_sure = *waits > 2 || wait.role == Role::DeviceSync;
        (has_waited && is_sure).then_some((*latest, wait))
    };
    waits.into_iter().filter_map(pair).collect()
}

impl ClockSigns {
    fn add(&mut self, place: usize, operation: &Operation, call: &Call) {
        let early = call.span.start - operation.span.start;
        self.launches += 1;
        self.early += u64::from(early > Nanos::ZERO);
        self.most_early = self.most_early.max(early);
        self.far_early.extend((early > CLOCK_SLACK).then_some(place));
        // A long call says nothing about when its work was handed over.
        let returned = call.span.end.min(call.span.start + CLOCK_SLACK / 5);
        let point = (operation.span.start.0 as f64, (operation.span.start - returned).as_f64());
        while let [.., before, last] = self.fastest[..]
            && (last.1 - before.1) * (point.0 - before.0)
                >= (point.1 - before.1) * (last.0 - before.0)
        {
            self.fastest.pop();
        }
        self.fastest.push(point);
    }

    /// How many waits are contradicted, and by how much at most, if nearly a whole run of them is.
    fn ends_after_waits(&self) -> Option<(u64, Nanos)> {
        let late = |waits: &[Nanos]| waits.iter().filter(|&&after| after > CLOCK_SLACK).count();
        let runs = self.after_waits.chunks_exact(RUN_OF_WAITS);
        let runs = runs.filter(|run| late(run) * 10 >= RUN_OF_WAITS * 9);
        let most = runs.flatten().copied().max()?;
        Some((late(&self.after_waits) as u64, most))
    }

    /// The edge of the hull that spans the middle of the trace. No launch lies below it.
    fn line(&self) -> ClockOffset {
        let lowest = self.fastest.iter().map(|point| point.1).fold(f64::INFINITY, f64::min);
        let (start, end) = (self.fastest[0].0, self.fastest[self.fastest.len() - 1].0);
        let edge = self.fastest.windows(2).find(|edge| edge[1].0 >= (start + end) / 2.0);
        let sloped = edge.map(|edge| (edge[0], (edge[1].1 - edge[0].1) / (edge[1].0 - edge[0].0)));
        let ((time, offset), slope) =
            sloped.filter(|(_, slope)| slope.abs() <= MOST_DRIFT).unwrap_or(((start, lowest), 0.0));
        let at = |when: f64| offset + slope * (when - time);
        ClockOffset { start, slope, at_start: at(start), at_end: at(end) }
    }
}

/// The offset of the GPU's clock over time, in nanoseconds.
struct ClockOffset {
    start: f64,
    slope: f64,
    at_start: f64,
    at_end: f64,
}

impl ClockOffset {
    fn offset_at(&self, moment: Moment) -> Nanos {
        Nanos::from_f64(self.at_start + self.slope * (moment.0 as f64 - self.start))
    }
}
