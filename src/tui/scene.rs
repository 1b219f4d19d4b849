//! The latest data joined with the user's selection: all that a panel may look at.

use std::cmp::Reverse;
use std::sync::Arc;

use strum::VariantArray;

use super::draw::Scale;
use super::selection::{Baseline, Selection, View};
use crate::model::{Failure, Knob, Knobs, Metric, Nanos, SegmentId, Subject};
use crate::report::charts::Histogram;
pub use crate::report::charts::{threshold, widest_metric};
use crate::report::{Figures, Health, Live, SegmentReport, Stall};

pub struct Scene<'a> {
    /// What the charts show. It stands still while the view is frozen.
    pub live: &'a Live,
    /// What the source does now, frozen or not.
    pub latest: &'a Live,
    pub frozen: bool,
    pub selection: &'a Selection,
    pub prompts: &'a Prompts,
    /// The one on show.
    pub segment: Option<&'a Arc<SegmentReport>>,
    pub metric: Metric,
    pub baseline: Option<Baseline>,
}

/// What the dashboard is asking or telling the user, and what the user is waiting for.
#[derive(Default)]
pub struct Prompts {
    pub question: Option<Question>,
    /// The user wants to quit, and is asked what becomes of the watched program.
    pub quitting: bool,
    pub notice: Option<String>,
    pub halt_wanted: bool,
}

/// Whether to add heavy load beside somebody else's work.
pub struct Question {
    pub knob: Knob,
    pub knobs: Knobs,
    /// Who else computes on the GPU.
    pub neighbour: String,
}

impl<'a> Scene<'a> {
    pub fn new(
        latest: &'a Live,
        frozen: Option<&'a Live>,
        selection: &'a Selection,
        prompts: &'a Prompts,
    ) -> Self {
        let mut scene = Self {
            live: frozen.unwrap_or(latest),
            latest,
            frozen: frozen.is_some(),
            selection,
            prompts,
            segment: None,
            metric: Metric::Total,
            baseline: None,
        };
        let current = scene.current();
        let on_timeline =
            current.iter().find(|segment| Some(segment.timeline_key()) == selection.timeline);
        let chosen = selection.segment.and_then(|id| scene.find(id));
        // Until the user picks one: a running segment before an ended one, then one in trouble.
        let first = current.iter().min_by_key(|it| (!it.running, it.diagnosis.findings.is_empty()));
        let focus = scene.live.playback.as_ref().and_then(|playback| playback.focus);
        let jumped_to = focus.and_then(|(id, _)| scene.find(id));
        scene.segment = chosen.or(on_timeline.copied()).or(jumped_to).or(first.copied());
        scene.metric = scene.choose_metric();
        scene.baseline = selection.baseline.clone().map(|baseline| scene.up_to_date(baseline));
        scene
    }

    pub fn subject(&self) -> Subject {
        let expected = if self.latest.child.is_some() { Subject::Program } else { Subject::Probe };
        self.segment.map_or(expected, |segment| segment.subject)
    }

    /// Whether no more samples will follow those on show, as at the end of a file.
    pub fn is_at_end(&self) -> bool {
        let replayed = self.live.playback.as_ref().is_some_and(|it| self.live.now >= it.end);
        replayed || self.live.health == Health::Ended
    }

    /// Whether a replay is somewhere inside its file. The verdict is then still that of all of it.
    pub fn is_inside_file(&self) -> bool {
        self.live.playback.is_some() && !self.is_at_end()
    }

    /// Whether histogram and percentiles are of the last seconds rather than the whole segment.
    pub fn shows_recent(&self) -> bool {
        self.selection.recent.unwrap_or(self.is_inside_file())
    }

    pub fn segments(&self) -> &'a [Arc<SegmentReport>] {
        &self.live.report.segments
    }

    pub fn find(&self, id: SegmentId) -> Option<&'a Arc<SegmentReport>> {
        self.segments().iter().rfind(|segment| segment.id == id)
    }

    /// The latest segment of each timeline, in the report's order: a program's most important first.
    pub fn current(&self) -> Vec<&'a Arc<SegmentReport>> {
        let mut latest: Vec<&Arc<SegmentReport>> = Vec::new();
        for segment in self.segments() {
            match latest.iter_mut().find(|other| other.timeline_key() == segment.timeline_key()) {
                Some(earlier) => *earlier = segment,
                None => latest.push(segment),
            }
        }
        latest
    }

    pub fn views(&self) -> Vec<View> {
        let applies = |view: &View| *view != View::Output || self.latest.child.is_some();
        View::VARIANTS.iter().copied().filter(applies).collect()
    }

    /// Those that the segment on show has.
    pub fn metrics(&self) -> Vec<Metric> {
        self.segment.iter().flat_map(|segment| segment.metrics.keys().copied()).collect()
    }

    /// The `--deadline`, if the metric on show is the one that it limits.
    pub fn deadline(&self, segment: &SegmentReport) -> Option<Nanos> {
        segment.deadline.map(|it| it.limit).filter(|_| widest_metric(segment) == Some(self.metric))
    }

    /// An axis for these times, with the deadline unless that is far above them all. Stalls are what
    /// the probe and a trace are read for, so only a loop's rare `outliers` may lie beyond it.
    pub fn scale(&self, mut rest: Vec<Nanos>, outliers: Vec<Nanos>) -> Option<Scale> {
        let longest = *rest.iter().max()?;
        let deadline = self.segment.and_then(|segment| self.deadline(segment));
        let is_missed = outliers.iter().any(|&time| Some(time) > deadline);
        rest.extend(deadline.filter(|&deadline| is_missed || deadline <= longest * 10));
        match self.subject() {
            Subject::Program | Subject::Log => Scale::favouring(&rest, &outliers),
            Subject::Probe | Subject::Trace => Scale::covering(rest.into_iter().chain(outliers)),
        }
    }

    /// Of the whole segment or of its last seconds, as selected.
    pub fn histogram(&self, segment: &SegmentReport) -> Option<&'a Histogram> {
        let distribution = self.live.charts.segments.get(&segment.id)?.get(&self.metric)?;
        Some(if self.shows_recent() { &distribution.recent } else { &distribution.whole })
    }

    /// Of the same samples as the histogram, with their number.
    pub fn figures(&self, segment: &SegmentReport, metric: Metric) -> Option<(Figures, u64)> {
        if !self.shows_recent() {
            return Some((*segment.metrics.get(&metric)?, segment.samples_of(metric)));
        }
        let distribution = self.live.charts.segments.get(&segment.id)?.get(&metric)?;
        Some((distribution.recent_figures, distribution.recent.count())).filter(|it| it.1 > 0)
    }

    /// The baseline, unless it is the very segment on show.
    pub fn other_baseline(&self) -> Option<&Baseline> {
        self.baseline.as_ref().filter(|baseline| !self.segment.is_some_and(|s| baseline.is(s)))
    }

    /// The recent stalls and the worst ever, in the chosen order.
    pub fn stall_log(&self) -> Vec<Stall> {
        let stalls = self.segment.iter().map(|segment| &segment.stalls);
        let mut log: Vec<_> =
            stalls.flat_map(|s| s.recent.iter().chain(&s.worst)).copied().collect();
        log.sort_by_key(|stall| Reverse(stall.at));
        log.dedup_by_key(|stall| stall.at);
        if self.selection.longest_first {
            log.sort_by_key(|stall| Reverse(stall.length));
        }
        log
    }

    /// The user's choice, or else the one that a replay jumped to, or else the log's first.
    pub fn chosen_stall(&self, log: &[Stall]) -> Option<Stall> {
        let focus = self.live.playback.as_ref().and_then(|playback| playback.focus);
        let jumped_to = log.iter().find(|stall| Some(stall.at) == focus.map(|(_, at)| at));
        self.selection.stall.or(jumped_to.or(log.first()).copied())
    }

    /// Why the probe has nothing to show at all.
    pub fn failed_to_start(&self) -> Option<&'a Failure> {
        let live = self.latest;
        match &live.health {
            Health::Failed(failure) if live.report.segments.is_empty() => Some(failure),
            _ => None,
        }
        .filter(|_| live.has_knobs)
    }

    /// Unless the user has chosen, `total` or else the next best that a baseline has too.
    fn choose_metric(&self) -> Metric {
        let metrics = self.metrics();
        let chosen = self.selection.metric.filter(|it| metrics.is_empty() || metrics.contains(it));
        let baseline = self.selection.baseline.as_ref();
        let lacks = |metric| baseline.is_some_and(|it| !it.segment.metrics.contains_key(&metric));
        let best = || metrics.iter().copied().min_by_key(|&it| (lacks(it), it != Metric::Total));
        chosen.or_else(best).unwrap_or(Metric::Total)
    }

    /// A segment that was pinned while it ran has gained samples since.
    fn up_to_date(&self, mut baseline: Baseline) -> Baseline {
        if let Some(segment) = self.find(baseline.segment.id).filter(|s| baseline.is(s)) {
            baseline.segment = segment.clone();
            let charts = self.live.charts.segments.get(&segment.id).cloned();
            baseline.charts = charts.or(baseline.charts);
        }
        baseline
    }
}
