//! One frame's data joined with the user's choices: all that a panel may look at.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use super::state::{Baseline, Dashboard, Question, Viewing};
use crate::model::{Failure, Metric, Nanos, SegmentId};
use crate::report::charts::{Histogram, RECENT};
use crate::report::{Figures, Health, Live, SegmentReport, Stall};

pub struct Scene<'a> {
    /// What the charts show. It stands still while the view is frozen.
    pub live: &'a Live,
    /// What the probe does now, frozen or not.
    pub latest: &'a Live,
    pub viewing: &'a Viewing,
    pub question: Option<&'a Question>,
    pub notice: Option<&'a str>,
    pub frozen: bool,
    pub halt_wanted: bool,
    pub segment: Option<&'a Arc<SegmentReport>>,
    pub metric: Metric,
    pub baseline: Option<Baseline>,
}

pub fn device_of(segment: &SegmentReport) -> u32 {
    segment.device.as_ref().map_or(0, |device| device.index)
}

/// Above this a launch is a stall. A trace's threshold leaves out backlog, which its charts hold.
pub fn threshold(segment: &SegmentReport) -> Option<Nanos> {
    let has_backlog = segment.trace.as_ref().is_some_and(|trace| trace.0.backlog.is_some());
    segment.stalls.threshold.filter(|_| !has_backlog)
}

impl<'a> Scene<'a> {
    pub fn new(dashboard: &'a Dashboard) -> Self {
        let live = dashboard.frozen.as_ref().unwrap_or(&dashboard.latest);
        let viewing = &dashboard.viewing;
        let mut scene = Self {
            live,
            latest: &dashboard.latest,
            viewing,
            question: dashboard.question.as_ref(),
            notice: dashboard.notice.as_ref().map(|(_, text)| text.as_str()),
            frozen: dashboard.frozen.is_some(),
            halt_wanted: dashboard.halt_wanted,
            segment: None,
            metric: Metric::Total,
            baseline: None,
        };
        let devices = scene.devices();
        let on_device = devices.iter().find(|segment| Some(device_of(segment)) == viewing.device);
        let chosen = viewing.segment.and_then(|id| scene.find(id));
        // Of several GPUs, the one in trouble gives the verdict until the user picks another.
        let troubled = devices.iter().find(|segment| !segment.diagnosis.findings.is_empty());
        scene.segment = chosen.or(on_device.or(troubled).or(devices.first()).copied());
        scene.metric = scene.choose_metric();
        scene.baseline = viewing.baseline.clone().map(|baseline| scene.up_to_date(baseline));
        scene
    }

    pub fn segments(&self) -> &'a [Arc<SegmentReport>] {
        &self.live.report.segments
    }

    pub fn find(&self, id: SegmentId) -> Option<&'a Arc<SegmentReport>> {
        self.segments().iter().rfind(|segment| segment.id == id)
    }

    /// The latest segment of each device.
    pub fn devices(&self) -> Vec<&'a Arc<SegmentReport>> {
        let mut latest = BTreeMap::new();
        for segment in self.segments() {
            latest.insert(device_of(segment), segment);
        }
        latest.into_values().collect()
    }

    /// The ones that the source has.
    pub fn metrics(&self) -> Vec<Metric> {
        self.segment.iter().flat_map(|segment| segment.metrics.keys().copied()).collect()
    }

    pub fn window_name(&self) -> String {
        if self.viewing.recent {
            format!("last {}", super::words::round_time(RECENT))
        } else {
            "whole segment".to_owned()
        }
    }

    /// In the chosen window.
    pub fn histogram(&self, segment: &SegmentReport) -> Option<&'a Histogram> {
        let distribution = self.live.charts.segments.get(&segment.id)?.get(&self.metric)?;
        Some(if self.viewing.recent { &distribution.recent } else { &distribution.whole })
    }

    /// In the chosen window, with the number of launches behind them.
    pub fn figures(&self, segment: &SegmentReport, metric: Metric) -> Option<(Figures, u64)> {
        if !self.viewing.recent {
            let count = segment.metric_samples.get(&metric).copied().unwrap_or(segment.samples);
            return Some((*segment.metrics.get(&metric)?, count));
        }
        let distribution = self.live.charts.segments.get(&segment.id)?.get(&metric)?;
        Some((distribution.recent_figures, distribution.recent.count()))
    }

    /// The baseline, unless it is the very segment on show.
    pub fn against(&self) -> Option<&Baseline> {
        self.baseline.as_ref().filter(|baseline| !self.segment.is_some_and(|s| baseline.is(s)))
    }

    /// The recent stalls and the worst ever, in the chosen order.
    pub fn stall_log(&self) -> Vec<Stall> {
        let stalls = self.segment.iter().map(|segment| &segment.stalls);
        let mut log: Vec<_> =
            stalls.flat_map(|s| s.recent.iter().chain(&s.worst)).copied().collect();
        log.sort_by_key(|stall| Reverse(stall.at));
        log.dedup_by_key(|stall| stall.at);
        if self.viewing.longest_first {
            log.sort_by_key(|stall| Reverse(stall.length));
        }
        log
    }

    /// The user's choice, or else the one that a replay jumped to, or else the log's first.
    pub fn chosen_stall(&self, log: &[Stall]) -> Option<Stall> {
        let focus = self.live.playback.as_ref().and_then(|playback| playback.focus);
        let jumped_to = log.iter().find(|stall| Some(stall.at) == focus);
        self.viewing.stall.or(jumped_to.or(log.first()).copied())
    }

    /// Why there is nothing to show at all.
    pub fn failed_to_start(&self) -> Option<&'a Failure> {
        let live = self.latest;
        match &live.health {
            Health::Failed(failure) if live.report.segments.is_empty() => Some(failure),
            _ => None,
        }
        .filter(|_| live.playback.is_none())
    }

    /// Unless the user has chosen, `total` or else the next best that a baseline has too.
    fn choose_metric(&self) -> Metric {
        let metrics = self.metrics();
        let chosen = self.viewing.metric.filter(|metric| metrics.contains(metric));
        let baseline = self.viewing.baseline.as_ref();
        let lacks = |metric| baseline.is_some_and(|it| !it.segment.metrics.contains_key(&metric));
        let best = || metrics.iter().copied().min_by_key(|&it| (lacks(it), it != Metric::Total));
        chosen.or_else(best).unwrap_or(Metric::Total)
    }

    /// A segment may be pinned while it still runs.
    fn up_to_date(&self, mut baseline: Baseline) -> Baseline {
        if let Some(segment) = self.find(baseline.segment.id).filter(|s| baseline.is(s)) {
            baseline.segment = segment.clone();
            let charts = self.live.charts.segments.get(&segment.id).cloned();
            baseline.charts = charts.or(baseline.charts);
        }
        baseline
    }
}
