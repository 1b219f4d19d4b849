//! Sets aside the records of a trace that cannot be true, before they mislead anything else.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::model::plausibility::{Doubt, Flaw, flaw_of_span};
use crate::model::text::counted;
use crate::model::trace::{Format, Operation, Trace};
use crate::model::{Moment, Nanos};

/// A stream runs its work in order, but a kernel may let the next one start early. So a length is
/// impossible only if so many later launches of the stream have also ended within it.
const OVERTAKEN_BY: usize = 4;
/// If more than one operation in so many seems overtaken, the file's stream ids mean something else.
const RARE: usize = 20;

/// Each doubt with its process and device. One without them is about every segment.
pub type Doubts = Vec<(Option<(u32, u32)>, Doubt)>;

/// The trace must be sorted.
pub fn set_aside(trace: &mut Trace) -> Doubts {
    let mut counts = BTreeMap::<(Option<(u32, u32)>, Flaw), u64>::new();
    // A trace that begins near zero may truly have a record at zero.
    let first_call =
        trace.calls.iter().map(|call| call.span.start).filter(|&at| at != Moment::START);
    let past_zero = first_call.min().is_some_and(|first| first > Moment::START + Nanos::millis(10));
    trace.calls.retain(|call| {
        let flaw = flaw_of_span(call.span.start, call.span.end, false);
        flaw.inspect(|&flaw| *counts.entry((None, flaw)).or_default() += 1).is_none()
    });
    let mut count =
        |it: &Operation, flaw| *counts.entry((Some((it.pid, it.device)), flaw)).or_default() += 1;
    trace.operations.retain(|it| {
        flaw_of_span(it.span.start, it.span.end, past_zero)
            .inspect(|&flaw| count(it, flaw))
            .is_none()
    });
    if trace.format != Format::NsysCsv {
        for index in overtaken(&trace.operations) {
            count(&trace.operations[index], Flaw::ImpossibleDuration);
            trace.operations[index].span.end = Moment(i64::MIN);
        }
        trace.operations.retain(|operation| operation.span.end != Moment(i64::MIN));
    }

    let mut doubts = Doubts::default();
    for ((owner, flaw), count) in counts {
        let records = match owner {
            Some(_) => counted(count, "kernel or copy was", "kernels or copies were"),
            None => counted(count, "call was", "calls were"),
        };
        let why =
            if flaw == Flaw::ZeroStamp { "a time stamp of zero" } else { "an impossible duration" };
        doubts.push((owner, Doubt::new(flaw, count, format!("{records} left out for {why}"))));
    }
    if let Some((count, place)) = trace.unreadable.take() {
        let text = format!(
            "{} left out ({place})",
            counted(count, "broken event was", "broken events were")
        );
        doubts.push((None, Doubt::new(Flaw::Unreadable, count, text)));
    }
    doubts
}

/// The indices of the operations that later work of their own stream seems to run inside.
fn overtaken(operations: &[Operation]) -> Vec<usize> {
    /// The operation that ends last so far, and the launches that ended before it.
    struct Stream {
        longest: usize,
        inside: usize,
        correlation: u32,
    }
    let (mut streams, mut found) = (FxHashMap::default(), Vec::new());
    for (index, operation) in operations.iter().enumerate() {
        let fresh = || Stream { longest: index, inside: 0, correlation: operation.correlation };
        let key = (operation.pid, operation.device, operation.stream);
        let stream = streams.entry(key).or_insert_with(fresh);
        let longest = &operations[stream.longest];
        if operation.span.end >= longest.span.end {
            *stream = fresh();
        // The kernels of one graph share a correlation id, and may run side by side.
        } else if ![stream.correlation, longest.correlation].contains(&operation.correlation) {
            (stream.inside, stream.correlation) = (stream.inside + 1, operation.correlation);
            if stream.inside == OVERTAKEN_BY {
                found.push(stream.longest);
                *stream = fresh();
            }
        }
    }
    if found.len() > 1.max(operations.len() / RARE) { Vec::new() } else { found }
}
