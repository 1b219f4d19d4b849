//! What is kept about a segment while it runs.

use super::Options;
use super::cycle_log::CycleLog;
use super::metrics::Metrics;
use super::stalls::StallFinder;
use super::widest_span::WidestSpan;
use crate::model::pacing::Governor;
use crate::model::trace::TraceFacts;
use crate::model::{
    Event, GapReason, Metric, Moment, Nanos, Sample, SegmentId, SegmentStart, Subject,
};
use crate::report::{Blocked, Figure, SegmentReport, Stall};

#[derive(Clone)]
pub struct OpenSegment {
    /// The parts of the report that events state outright.
    stated: SegmentReport,
    latest: Moment,
    /// Time in which we chose not to measure, calibrations aside.
    paused: Nanos,
    backing_off_since: Option<Moment>,
    metrics: Metrics,
    widest_span: WidestSpan,
    /// `--stop-on` has ended the run: what begins after this is left out.
    cut: Option<Moment>,
    figures: Vec<(Metric, Figure)>,
    stalls: StallFinder,
    trace: Option<Box<TraceFacts>>,
    cycle_log: Option<CycleLog>,
}

impl OpenSegment {
    pub fn new(start: &SegmentStart, options: &Options) -> Self {
        Self {
            stated: SegmentReport {
                id: start.id,
                subject: start.subject,
                program: start.program.clone(),
                start: start.at,
                device: start.device.clone(),
                knobs: start.knobs.clone(),
                probe: start.probe.clone(),
                verified: start.verified,
                notes: start.notes.clone(),
                cold_start: start.cold_start.clone(),
                backed_off: start
                    .knobs
                    .as_ref()
                    .is_some_and(Governor::governs)
                    .then_some(Nanos::ZERO),
                untimed: start.untimed,
                running: true,
                ..SegmentReport::default()
            },
            latest: start.at,
            paused: Nanos::ZERO,
            backing_off_since: None,
            metrics: Metrics::default(),
            widest_span: WidestSpan::default(),
            cut: None,
            figures: options.figures.clone(),
            stalls: StallFinder::new(start, options),
            cycle_log: CycleLog::new(start),
            trace: None,
        }
    }

    pub fn id(&self) -> SegmentId {
        self.stated.id
    }

    /// A probe measures one segment at a time on each device.
    pub fn is_replaced_by(&self, next: &SegmentStart) -> bool {
        let probed = [self.stated.subject, next.subject] == [Subject::Probe; 2];
        probed && self.stated.device == next.device && self.stated.start < next.at
    }

    pub fn ingest(&mut self, event: &Event) {
        match *event {
            Event::Samples { ref samples, .. } => samples.iter().for_each(|one| self.sample(one)),
            Event::Dropped { at, .. }
            | Event::Backoff { at, .. }
            | Event::Gap { from: at, .. }
            | Event::Blocked { since: at, .. }
                if self.is_cut_before(at) => {}
            Event::SegmentEnd { .. } if self.cut.is_some() => {}
            Event::Dropped { count, .. } => {
                self.stated.dropped = self.stated.dropped.saturating_add(count);
                self.stalls.dropped(count);
            }
            Event::Stages { ref times, .. } => {
                self.cycle_log.iter_mut().for_each(|log| log.expect(times))
            }
            Event::Doubt { ref doubt, .. } => self.stated.doubts.push(doubt.clone()),
            Event::Clock { fit, .. } => self.stated.clock = Some(fit),
            Event::Gap { from, to, reason, .. } => {
                if reason != GapReason::Calibration {
                    self.paused += (to - from.max(self.stated.start)).max(Nanos::ZERO);
                    self.reach(to);
                }
                self.stalls.gap(from, to);
            }
            Event::Backoff { active, at, .. } => {
                self.stated.backed_off = self.backed_off_by(at);
                (self.stated.backing_off, self.backing_off_since) = (active, active.then_some(at));
            }
            Event::Blocked { since, at, phase, .. } => {
                self.stated.blocked = Some(Blocked { since, so_far: at - since, phase });
                self.reach(at);
            }
            Event::Cycles { period, ref cycles, .. } => self.stalls.cycles.add(period, cycles),
            Event::Trace { ref facts, .. } => self.trace = Some(facts.clone()),
            Event::SegmentEnd { at, .. } => self.reach(at),
            _ => {}
        }
    }

    /// No more samples are coming for now.
    pub fn flush(&mut self) {
        self.stalls.flush();
        self.cut_at(self.stalls.tripped_at());
    }

    pub fn take_stalls(&mut self) -> impl Iterator<Item = Stall> {
        let log = &mut self.cycle_log;
        self.stalls.take_fresh().map(|stall| log.as_mut().map_or(stall, |log| log.explain(stall)))
    }

    pub fn cut(&self) -> Option<Moment> {
        self.cut
    }

    /// Only the first cut counts.
    pub fn cut_at(&mut self, moment: Option<Moment>) {
        self.cut = self.cut.or(moment);
    }

    /// Whether all that counts was over before this moment.
    pub fn is_over_by(&self, moment: Moment) -> bool {
        self.latest < moment && self.stated.blocked.is_none()
    }

    /// Everything but the diagnosis.
    pub fn draft(&self) -> SegmentReport {
        let mut report = self.stated.clone();
        report.duration = self.latest - report.start;
        report.measured = (report.duration - self.paused).max(Nanos::ZERO);
        report.backed_off = self.backed_off_by(self.latest).map(|time| time.min(report.duration));
        let launches = report.samples.saturating_add(report.dropped);
        report.rate_hz = (launches > 1 && report.measured > Nanos::ZERO)
            .then(|| launches as f64 / report.measured.as_secs_f64());
        report.metrics = self.metrics.figures();
        report.detail.metric_samples = self.metrics.counts();
        report.detail.confidence_intervals = self.metrics.confidence_intervals();
        for &(metric, figure) in &self.figures {
            let value = self.metrics.percentile(metric, figure);
            report.detail.further_figures.extend(value.map(|value| ((metric, figure), value)));
            if let endless @ 1.. = self.widest_span.unfinished_in(metric) {
                let value = self.metrics.among_endless(metric, figure, endless);
                report.detail.with_unfinished.insert((metric, figure), value);
            }
        }
        (report.span, report.unfinished) = (self.widest_span.span(), self.widest_span.unfinished());
        self.stalls.fill(&mut report, self.trace.as_deref());
        self.stalls.cycles.fill(&mut report);
        report.trace = self.trace.as_ref().map(|facts| facts.overview.clone());
        report.steps = self.trace.as_ref().map(|facts| facts.steps.clone()).unwrap_or_default();
        if self.trace.as_ref().is_some_and(|facts| facts.realigned) {
            report.metrics.retain(|metric, _| !matches!(metric, Metric::Launch | Metric::Queue));
        }
        self.cycle_log.iter().for_each(|log| log.fill(&mut report));
        report.notes.extend(report.notes_on_levels().collect::<Vec<_>>());
        report
    }

    fn sample(&mut self, sample: &Sample) {
        let Some(ends) = sample.ends() else { return };
        self.stalls.expect(sample);
        self.cut_at(self.stalls.tripped_at());
        if self.cut.is_some() && sample.begins() > self.cut {
            return;
        }
        self.stated.samples += 1;
        self.reach(ends);
        // Other threads may go on while one is blocked: only a launch as old as it releases it.
        self.stated.blocked.take_if(|blocked| {
            let as_old = sample.begins().is_some_and(|begins| begins <= blocked.since);
            let last_seen = blocked.since + blocked.so_far;
            as_old && ends > blocked.since || ends > last_seen + Nanos::secs(1)
        });
        self.metrics.record(sample);
        self.widest_span.record(sample);
        if let (Some(log), Some(begins)) = (&mut self.cycle_log, sample.begins()) {
            log.sample(begins);
        }
        self.stalls.push(sample);
        self.cut_at(self.stalls.tripped_at());
    }

    fn backed_off_by(&self, moment: Moment) -> Option<Nanos> {
        let ongoing = self.backing_off_since.map_or(Nanos::ZERO, |since| moment - since);
        Some(self.stated.backed_off? + ongoing.max(Nanos::ZERO))
    }

    fn is_cut_before(&self, moment: Moment) -> bool {
        self.cut.is_some_and(|cut| cut < moment)
    }

    fn reach(&mut self, moment: Moment) {
        self.latest = self.latest.max(moment);
    }
}
