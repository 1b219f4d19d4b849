//! The data behind the dashboard's pictures. All that is large is shared, so a copy is cheap.

mod histogram;
mod timeline;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use self::histogram::Histogram;
pub use self::timeline::{COLUMN_WIDTHS, Gauge, Latencies, Merge, Readings, Timeline};
use super::{Figures, SegmentReport};
use crate::model::{Device, Metric, Nanos, SegmentId, Subject};

/// How far back "recent" reaches.
pub const RECENT: Nanos = Nanos::secs(10);

#[derive(Clone, Debug, Default)]
pub struct Charts {
    /// Only the last few hundred segments keep theirs.
    pub segments: BTreeMap<SegmentId, Arc<SegmentCharts>>,
    pub timelines: BTreeMap<TimelineKey, Timeline<Latencies>>,
    pub system: Timeline<Readings>,
}

pub type SegmentCharts = BTreeMap<Metric, Distribution>;

/// One metric of one segment.
#[derive(Clone, Debug, Default)]
pub struct Distribution {
    pub whole: Histogram,
    pub recent: Histogram,
    pub recent_figures: Figures,
}

/// The segments that share a timeline.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TimelineKey {
    /// Each turn of a knob replaces the probe's segment on a GPU, and the timeline runs on.
    Probe { device: u32 },
    /// Any other segment stands alone, since two processes or two loops can share a GPU.
    Segment(SegmentId),
}

impl TimelineKey {
    pub fn new(id: SegmentId, subject: Subject, device: Option<&Device>) -> Self {
        match subject {
            Subject::Probe => Self::Probe { device: device.map_or(0, |device| device.index) },
            _ => Self::Segment(id),
        }
    }
}

impl SegmentReport {
    pub fn timeline_key(&self) -> TimelineKey {
        TimelineKey::new(self.id, self.subject, self.device.as_ref())
    }
}
