//! What arranges a log's cycles in segments.

use std::collections::VecDeque;

use super::cycle::{Cycle, Cycles};
use crate::model::plausibility::Doubt;
use crate::model::{Event, Failure};

/// The most samples in one event.
pub const BATCH: usize = 1024;

pub trait EventBuilder: Send {
    /// `source` gave the cycle, and can describe its loop.
    fn push(
        &mut self,
        cycle: Cycle,
        source: &dyn Cycles,
        events: &mut VecDeque<Event>,
    ) -> Result<(), Failure>;

    /// Ends the open segments. The doubts are about the whole file.
    fn finish(&mut self, doubts: &[Doubt], events: &mut VecDeque<Event>);
}
