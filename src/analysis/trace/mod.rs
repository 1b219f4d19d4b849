//! Explains a profiler trace of the user's own program.

use crate::model::trace::TraceFacts;
use crate::report::SegmentReport;

/// Adds what only a trace can show to a segment that already has its diagnosis.
pub fn annotate(_segment: &mut SegmentReport, _facts: &TraceFacts) {}
