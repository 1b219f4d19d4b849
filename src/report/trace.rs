//! The part of a segment's report that only a profiler trace fills.

use serde::Serialize;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct TraceSummary {}

/// The lines that the text report shows for it.
pub fn lines(_summary: &TraceSummary) -> Vec<String> {
    Vec::new()
}
