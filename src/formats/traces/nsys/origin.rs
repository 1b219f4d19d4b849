//! Where the times of a capture count from.

use crate::model::trace::Trace;
use crate::model::{Moment, Nanos};

/// Timestamps count from the start of the capture, as the profiler's timeline does, unless the
/// export was told to make them wall-clock times. What came before the start is negative.
pub fn origin_by(call_start: Moment) -> Moment {
    if is_wall_clock(call_start) { call_start } else { call_start.min(Moment::START) }
}

pub fn is_wall_clock(timestamp: Moment) -> bool {
    timestamp.since_start() > Nanos::secs(1_000_000_000)
}

pub fn set_origin(trace: &mut Trace) {
    let starts = trace.calls.iter().map(|call| call.span.start);
    // A zero may be a stamp that was never filled in.
    trace.origin =
        origin_by(starts.filter(|&start| start != Moment::START).min().unwrap_or_default());
    if is_wall_clock(trace.origin) {
        trace.zero_unix_ns = Some(0);
    }
}
