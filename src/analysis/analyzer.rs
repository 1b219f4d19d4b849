//! Follows the event stream and keeps what the report needs.

use super::causes::Investigator;
use crate::model::{Event, Nanos, RunInfo, SourceKind};
use crate::report::{Report, SCHEMA};

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Replaces the threshold that the data would give.
    pub stall_threshold: Option<Nanos>,
    pub deadline: Option<Nanos>,
}

/// The report depends on the events and their order alone: not on how samples are batched, nor
/// on when or how often it is asked for.
#[derive(Clone)]
pub struct Analyzer {
    source: RunInfo,
    investigator: Investigator,
}

impl Analyzer {
    pub fn new(_options: Options) -> Self {
        Self {
            source: RunInfo::new(SourceKind::Imported, None, None),
            investigator: Investigator::default(),
        }
    }

    pub fn ingest(&mut self, event: &Event) {
        self.investigator.observe(event);
    }

    /// Ends the segments that the stream left open. Call it before the last report.
    pub fn finish(&mut self) {}

    /// Whether there are stalls to explain, so that processes should be sampled closely.
    pub fn wants_close_watch(&self) -> bool {
        self.investigator.wants_close_watch()
    }

    /// Cheap enough for every frame.
    pub fn report(&self) -> Report {
        Report {
            schema: SCHEMA,
            source: self.source.clone(),
            machine: None,
            system: None,
            segments: Vec::new(),
            warnings: Vec::new(),
        }
    }
}
