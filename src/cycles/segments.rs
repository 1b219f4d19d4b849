//! What the loops of all the watched processes have in common.

use crate::model::SegmentId;

/// The analysis follows 64 at a time.
const MOST_OPEN: usize = 60;

/// The segments of all processes.
#[derive(Default)]
pub struct Segments {
    started: u32,
    open: usize,
    /// Some loop keeps the period that the user gave, so it was not meant for the others.
    pub(super) is_period_kept: bool,
}

impl Segments {
    pub fn any(&self) -> bool {
        self.started > 0
    }

    /// `unopened` are the loops that have been found and have no segment yet.
    pub fn are_too_many(&self, unopened: usize) -> bool {
        self.open + unopened >= MOST_OPEN
    }

    pub(super) fn begin(&mut self) -> SegmentId {
        (self.started, self.open) = (self.started + 1, self.open + 1);
        SegmentId(self.started - 1)
    }

    pub(super) fn end(&mut self) {
        self.open -= 1;
    }
}
