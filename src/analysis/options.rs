//! What the user asks of the analysis.

use crate::model::Nanos;
use crate::report::budget::Budget;

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Replaces the threshold that the data would give.
    pub stall_threshold: Option<Nanos>,
    pub deadline: Option<Nanos>,
    /// A launch longer than this trips the analyzer.
    pub stop_on: Option<Nanos>,
    /// Old segments are left out, so that a run of any length fits in memory.
    pub forgets: bool,
    /// Their figures are worked out, and a segment that fails one is not left out.
    pub budgets: Vec<Budget>,
}
