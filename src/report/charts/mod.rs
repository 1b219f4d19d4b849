//! The data behind the pictures of the dashboard and the page. All that is large is shared, so a copy is cheap.

mod histogram;
mod scale;
mod timeline;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use self::histogram::Histogram;
pub use self::scale::{Scale, round_steps};
pub use self::timeline::{COLUMN_WIDTHS, Gauge, Latencies, Merge, Readings, Timeline};
use super::{Figures, SegmentReport, Thresholds};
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

/// The time above which charts are red. The threshold moves during a segment: this is the lowest
/// of its values above which most samples are known to be stalls. A trace with backlog has
/// none, since its charts include backlog, which is no stall.
pub fn threshold(segment: &SegmentReport) -> Option<Nanos> {
    let has_backlog = segment.trace.as_ref().is_some_and(|trace| trace.backlog.is_some());
    let stalled = segment.stalls.count as f64 / segment.samples as f64;
    let figures = widest_metric(segment).and_then(|metric| segment.metrics.get(&metric));
    let tails = figures.iter().flat_map(|it| [(0.5, it.p50), (0.1, it.p90), (0.01, it.p99)]);
    let mostly_stalls_from =
        tails.filter(|&(share, _)| share <= 2.0 * stalled).map(|it| it.1).min();
    let moving = segment.stalls.thresholds.map(|Thresholds { lowest, highest, .. }| {
        mostly_stalls_from.map_or(highest, |from| from.clamp(lowest.min(highest), highest))
    });
    moving.or(segment.stalls.threshold).filter(|_| !has_backlog)
}

/// The metric that covers the most phases.
pub fn widest_metric(segment: &SegmentReport) -> Option<Metric> {
    segment.metrics.keys().copied().max_by_key(|metric| {
        let (from, to) = metric.bounds();
        to as usize - from as usize
    })
}
