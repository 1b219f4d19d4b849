//! What is kept about a segment while it runs.

use std::collections::BTreeMap;

use super::Options;
use super::code::Histories;
use super::evidence::{Evidence, System};
use super::metrics::Metrics;
use super::stalls::StallFinder;
use super::undone::Undone;
use crate::model::pacing::Governor;
use crate::model::program::Absence;
use crate::model::trace::TraceFacts;
use crate::model::{
    Event, GapReason, Metric, Moment, Nanos, Sample, SegmentId, SegmentStart, Subject,
};
use crate::report::budget::Budget;
use crate::report::pace::PaceChange;
use crate::report::{Blocked, Period, SegmentReport, Stall, StallPattern};

/// A loop whose rate changes more often than this has its later changes left out.
const MOST_PACES: usize = 100;

#[derive(Clone)]
pub struct OpenSegment {
    /// The parts of the report that events state outright.
    stated: SegmentReport,
    latest: Moment,
    /// Time in which we chose not to measure, calibrations aside.
    paused: Nanos,
    backing_off_since: Option<Moment>,
    metrics: Metrics,
    /// `--stop-on` has ended the run in another segment, or at a blocked launch.
    cut: Option<Moment>,
    budgets: Vec<Budget>,
    deadline: Option<Nanos>,
    /// The report on a trace's steps, as the cycles of a loop.
    steps: Option<Box<SegmentReport>>,
    stalls: StallFinder,
    undone: Undone,
    pub evidence: Evidence,
}

impl OpenSegment {
    pub fn new(start: &SegmentStart, options: &Options, system: &System) -> Self {
        let governed = start.knobs.as_ref().is_some_and(Governor::governs);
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
                backed_off: governed.then_some(Nanos::ZERO),
                untimed: start.untimed,
                absent: start.tells_absences.then_some(0),
                name: start.name.clone(),
                measure: start.measure,
                running: true,
                ..SegmentReport::default()
            },
            latest: start.at,
            paused: Nanos::ZERO,
            backing_off_since: None,
            metrics: Metrics::default(),
            cut: None,
            budgets: options.budgets.clone(),
            deadline: options.deadline,
            steps: None,
            stalls: StallFinder::new(start, options),
            undone: Undone::default(),
            evidence: Evidence::new(start, system),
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

    pub fn ingest(&mut self, event: &Event, system: &System) {
        match *event {
            Event::Samples { ref samples, .. } => self.add_samples(samples, system),
            Event::Dropped { at, .. }
            | Event::Backoff { at, .. }
            | Event::Gap { from: at, .. }
            | Event::Pace { at, .. }
            | Event::Absent { absence: Absence { since: at, .. }, .. }
            | Event::Blocked { since: at, .. }
                if self.is_cut_before(at) => {}
            Event::SegmentEnd { .. } if self.cut().is_some() => {}
            Event::Dropped { count, .. } => {
                self.stated.dropped = self.stated.dropped.saturating_add(count);
                self.stalls.dropped(count);
            }
            Event::Stages { ref times, .. } => self.stalls.stages.expect(times),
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
                self.evidence.attribution.add_wait(phase, at);
                self.reach(at);
            }
            Event::Cycles { period, ref cycles, .. } => {
                self.stalls.cycles.add(period, cycles);
                self.evidence.late_cycles.add_cycles(cycles);
                self.evidence.code.add_cycles(cycles);
                self.evidence.gpu_work.add_cycles(cycles);
            }
            Event::Kernels { ref kernels, .. } => self.stated.kernels.clone_from(kernels),
            Event::Pace { at, pace, .. } => {
                self.evidence.code.set_pace(pace);
                let change = PaceChange { at: at.max(self.stated.start), pace };
                self.stated.paces.extend((self.stated.paces.len() < MOST_PACES).then_some(change));
            }
            Event::Absent { absence, .. } => {
                self.stated.absent =
                    Some(self.stated.absent.unwrap_or(0).saturating_add(absence.count));
                // A log cannot tell a loop that waited for a frame from one that was held up.
                let is_log = self.stated.subject == Subject::Log;
                if is_log && absence.idle {
                    let lost = &mut self.stated.detail.never_came;
                    *lost = lost.saturating_add(absence.count);
                }
                self.stalls.absent(Absence { idle: absence.idle && !is_log, ..absence });
            }
            Event::Trace { ref facts, .. } => {
                self.steps = self.report_on_steps(&facts.cycles, system).map(Box::new);
                self.stated.kernels.clone_from(&facts.kernels);
                self.evidence.gpu_work.add_steps(&facts.work);
                let (cycles, work) = Default::default();
                self.evidence.trace =
                    Some(Box::new(TraceFacts { cycles, work, ..(**facts).clone() }));
            }
            Event::Stopped { .. } | Event::StopWithdrawn { .. } | Event::Failed { .. }
                if self.cut().is_none() =>
            {
                self.undone.ingest(event);
                event.time().into_iter().for_each(|time| self.reach(time));
            }
            Event::SegmentEnd { at, .. } => self.reach(at),
            _ => {}
        }
    }

    /// Matches a watched program's cycles with the looks at its process.
    pub fn settle(&mut self, histories: &Histories) {
        if let Some(history) = self.pid().and_then(|pid| histories.of(pid)) {
            self.evidence.code.settle(history);
        }
        self.pid().inspect(|&pid| self.evidence.gpu_work.name_threads(pid, histories));
    }

    pub fn pid(&self) -> Option<u32> {
        self.stated.program.as_ref().map(|program| program.pid)
    }

    /// No more samples are coming for now.
    pub fn flush(&mut self) {
        self.stalls.flush();
    }

    /// The stalls found since the last call, which it adds to the evidence.
    pub fn take_stalls(&mut self, system: &System) -> impl Iterator<Item = Stall> {
        self.stalls.fresh.iter().for_each(|stall| self.evidence.add_stall(stall, system));
        self.stalls.fresh.drain(..)
    }

    /// What begins after this moment is left out.
    pub fn cut(&self) -> Option<Moment> {
        self.cut.or(self.stalls.tripped_at())
    }

    /// Only the first cut counts.
    pub fn cut_at(&mut self, moment: Option<Moment>) {
        self.cut = self.cut().or(moment);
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
        self.metrics.fill(&mut report, &self.budgets);
        let trace = self.evidence.trace.as_deref();
        self.stalls.fill(&mut report, trace);
        self.undone.fill(&mut report);
        if let Some(facts) = trace {
            (report.trace, report.steps) = (Some(facts.overview.clone()), facts.steps.clone());
            let is_unknown =
                |metric| facts.realigned && matches!(metric, Metric::Launch | Metric::Queue);
            report.metrics.retain(|&metric, _| !is_unknown(metric));
        }
        if let Some(steps) = &self.steps {
            judge_by_steps(&mut report, steps);
        }
        self.evidence.code.fill(&mut report);
        report.detail.late_cycles = self.evidence.late_cycles.stalled.iter().copied().collect();
        report.notes.extend(report.notes_on_levels().collect::<Vec<_>>());
        report.notes.extend(report.note_on_absences());
        report
    }

    /// The rules explain a trace's launches, so they must not see these periods.
    pub fn with_periods_of_steps(&self, mut report: SegmentReport) -> SegmentReport {
        for period in self.steps.iter().flat_map(|steps| &steps.periods) {
            if !period.harmless && !report.periods.iter().any(|known| known.matches(period.period))
            {
                report.periods.push(Period {
                    phase: None,
                    every_launches: None,
                    may_beat_with: None,
                    ..period.clone()
                });
                report.stalls.pattern = StallPattern::Periodic;
            }
        }
        report
    }

    fn report_on_steps(&self, events: &[Event], system: &System) -> Option<SegmentReport> {
        let Some(Event::SegmentStart(start)) = events.first() else { return None };
        let (deadline, budgets) = (self.deadline, self.budgets.clone());
        let mut steps =
            Self::new(start, &Options { deadline, budgets, ..Options::default() }, system);
        events.iter().for_each(|event| steps.ingest(event, system));
        steps.flush();
        Some(steps.draft())
    }

    fn add_samples(&mut self, samples: &[Sample], system: &System) {
        samples.iter().for_each(|sample| self.add_sample(sample));
        let before =
            |cut| Vec::from_iter(samples.iter().copied().filter(|it| it.begins() <= Some(cut)));
        self.evidence.add_samples(self.cut().map(before).as_deref().unwrap_or(samples), system);
    }

    fn add_sample(&mut self, sample: &Sample) {
        let (Some(begins), Some(ends)) = (sample.begins(), sample.ends()) else { return };
        self.stalls.expect(sample);
        if self.is_cut_before(begins) {
            return;
        }
        self.stated.samples += 1;
        self.reach(ends);
        // Other threads may go on while one is blocked: only a launch as old as it releases it.
        self.stated.blocked.take_if(|blocked| {
            let last_seen = blocked.since + blocked.so_far;
            begins <= blocked.since && ends > blocked.since || ends > last_seen + Nanos::secs(1)
        });
        self.undone.add_cycle(ends);
        self.metrics.record(sample);
        self.stalls.stages.add_cycle(begins);
        self.stalls.push(sample);
    }

    fn backed_off_by(&self, moment: Moment) -> Option<Nanos> {
        let ongoing = self.backing_off_since.map_or(Nanos::ZERO, |since| moment - since);
        Some(self.stated.backed_off? + ongoing.max(Nanos::ZERO))
    }

    fn is_cut_before(&self, moment: Moment) -> bool {
        self.cut().is_some_and(|cut| cut < moment)
    }

    fn reach(&mut self, moment: Moment) {
        self.latest = self.latest.max(moment);
    }
}

/// A traced program's deadline and its `total` are those of its steps, and not of single launches.
fn judge_by_steps(report: &mut SegmentReport, steps: &SegmentReport) {
    fn totals<K: Copy + Ord, V: Copy>(
        to: &mut BTreeMap<K, V>,
        from: &BTreeMap<K, V>,
        metric: fn(K) -> Metric,
    ) {
        to.extend(from.iter().filter(|(key, _)| metric(**key) == Metric::Total));
    }
    let (to, from) = (&mut report.detail, &steps.detail);
    totals(&mut report.metrics, &steps.metrics, |metric| metric);
    totals(&mut to.metric_samples, &from.metric_samples, |metric| metric);
    totals(&mut to.budgeted, &from.budgeted, |key| key.0);
    totals(&mut to.confidence_intervals, &from.confidence_intervals, |key| key.0);
    to.stalled_steps = steps.stalls.count;
    to.period_of_steps = steps.periods.iter().find(|period| !period.harmless).map(|it| it.period);
    report.deadline = steps.deadline;
}
