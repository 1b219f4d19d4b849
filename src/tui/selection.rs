//! What the user has chosen to look at.

use std::sync::Arc;

use strum::{Display, VariantArray};

use crate::model::{Metric, SegmentId, SourceKind};
use crate::report::charts::{Charts, SegmentCharts, TimelineKey};
use crate::report::{Report, SegmentReport, Stall};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Display, VariantArray)]
pub enum View {
    #[default]
    Overview,
    Timeline,
    Periods,
    Stalls,
    Findings,
    Segments,
    System,
    /// Only for a program that gpulat has started.
    Output,
}

/// A choice that is `None` follows the data.
#[derive(Clone, Default)]
pub struct Selection {
    pub view: View,
    pub help: bool,
    pub metric: Option<Metric>,
    /// The last few seconds rather than the whole segment.
    pub recent: Option<bool>,
    /// An index into `COLUMN_WIDTHS`.
    pub zoom: Option<usize>,
    pub timeline: Option<TimelineKey>,
    pub segment: Option<SegmentId>,
    /// A copy of the stall, so that it stays on screen after it has left the log.
    pub stall: Option<Stall>,
    pub longest_first: bool,
    pub period: usize,
    pub scroll: u16,
    pub baseline: Option<Baseline>,
}

/// A segment to compare with.
#[derive(Clone)]
pub struct Baseline {
    /// The name of its file. A segment of this run has none.
    pub file: Option<String>,
    pub segment: Arc<SegmentReport>,
    pub charts: Option<Arc<SegmentCharts>>,
}

impl Selection {
    pub fn follow_latest(&mut self) {
        (self.segment, self.stall, self.period) = (None, None, 0);
    }
}

impl Baseline {
    /// The file's longest segment, if it has any samples.
    pub fn of_file(name: &str, report: &Report, charts: &Charts) -> Option<Self> {
        let charted = report.segments.iter().filter(|segment| segment.samples > 0);
        let charted = charted.filter(|segment| charts.segments.contains_key(&segment.id));
        let segment = charted.max_by_key(|segment| segment.duration)?.clone();
        let origin = if report.source.kind == SourceKind::Simulated { "SIMULATED " } else { "" };
        let charts = charts.segments.get(&segment.id).cloned();
        Some(Self { file: Some(format!("{origin}{name}")), segment, charts })
    }

    pub fn name(&self) -> String {
        self.file.clone().unwrap_or_else(|| format!("segment {}", self.segment.id.0))
    }

    pub fn is(&self, segment: &SegmentReport) -> bool {
        self.file.is_none() && self.segment.id == segment.id
    }
}
