//! Adds what only a trace can show to a segment's report.

use crate::model::trace::TraceFacts;
use crate::report::SegmentReport;
use crate::report::trace::TraceSummary;

/// The segment already has the diagnosis that its samples alone give.
pub fn annotate(segment: &mut SegmentReport, facts: &TraceFacts) {
    segment.trace = Some(TraceSummary(facts.overview.clone()));
}
