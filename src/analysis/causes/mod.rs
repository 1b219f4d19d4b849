//! Finds what causes the lost time.

mod verdict;

use std::sync::Arc;

use crate::model::{Event, SegmentId};
use crate::report::{Diagnosis, SegmentReport, Stall};

/// Gathers evidence as it passes, and judges segments by it.
#[derive(Clone, Default)]
pub struct Investigator {}

impl Investigator {
    /// Sees every event, before the stalls that are found in it.
    pub fn observe(&mut self, _event: &Event) {}

    /// Sees every stall once, soon after its samples.
    pub fn observe_stall(&mut self, _segment: SegmentId, _stall: &Stall) {}

    pub fn wants_close_watch(&self) -> bool {
        false
    }

    /// `others` are the earlier segments and those that run beside this one.
    pub fn diagnose(&self, segment: &SegmentReport, _others: &[Arc<SegmentReport>]) -> Diagnosis {
        Diagnosis { verdict: verdict::sentence(segment), ..Diagnosis::default() }
    }

    /// The segment has had its last diagnosis.
    pub fn forget(&mut self, _segment: SegmentId) {}
}
