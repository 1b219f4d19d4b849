//! Nsight Systems: its reports, their SQLite export, and the CSV of `nsys stats`.

mod database;
pub mod report;
pub mod sqlite;
pub mod stats;

use crate::model::trace::Trace;
use crate::model::{Moment, Nanos};

/// Timestamps count from the start of the capture, as the profiler's timeline does, unless the
/// export was told to make them wall-clock times. What came before the start is negative.
fn set_origin(trace: &mut Trace) {
    let starts = trace.calls.iter().map(|call| call.span.start);
    let earliest = starts.min().unwrap_or_default();
    if earliest.since_start() > Nanos::secs(1_000_000_000) {
        (trace.origin, trace.zero_unix_ns) = (earliest, Some(0));
    } else {
        trace.origin = earliest.min(Moment::START);
    }
}
