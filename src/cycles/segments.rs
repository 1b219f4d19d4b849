//! What the loops of all the watched processes have in common.

use std::collections::BTreeMap;

use super::gpu_work::GpuUsers;
use crate::model::{LoopName, SegmentId};

/// The analysis follows 64 at a time.
const MOST_OPEN: usize = 60;

/// The segments of all processes.
#[derive(Default)]
pub struct Segments {
    started: u32,
    open: BTreeMap<SegmentId, LoopName>,
    /// Some loop keeps the period that the user gave, so it was not meant for the others.
    pub(super) is_period_kept: bool,
    pub(super) gpu_users: GpuUsers,
}

impl Segments {
    pub fn any(&self) -> bool {
        self.started > 0
    }

    /// `unopened` are the loops that have been found and have no segment yet.
    pub fn are_too_many(&self, unopened: usize) -> bool {
        self.open.len() + unopened >= MOST_OPEN
    }

    /// The label, with a number if a running loop of the same program has it, as for two cameras.
    pub(super) fn unique(&self, name: &LoopName, label: String) -> String {
        let is_free = |label: &String| {
            !self.open.values().any(|it| it.name == name.name && it.label == *label)
        };
        let numbered = (2..).map(|number| format!("{label} ({number})"));
        [label.clone()].into_iter().chain(numbered).find(is_free).unwrap_or_default()
    }

    pub(super) fn begin(&mut self, name: &LoopName) -> SegmentId {
        let id = SegmentId(self.started);
        self.started += 1;
        self.open.insert(id, name.clone());
        id
    }

    pub(super) fn end(&mut self, id: SegmentId) {
        self.open.remove(&id);
    }
}
