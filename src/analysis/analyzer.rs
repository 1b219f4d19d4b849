//! Follows the event stream and keeps what the report needs.

use std::cmp::Reverse;
use std::sync::Arc;

use super::Budget;
use super::causes::Diagnoser;
use super::ended::EndedSegments;
use super::segment::OpenSegment;
use crate::model::program::WatchedProcess;
use crate::model::system::{Machine, Reading, SystemEvent};
use crate::model::{
    Event, Metric, Moment, Nanos, RunInfo, Sample, SegmentId, SegmentStart, SourceKind,
};
use crate::report::cycle::importance;
use crate::report::{Figure, Report, SCHEMA, SegmentReport, Stall};

/// More than any machine has GPUs. Beyond it, the oldest is ended.
const MOST_OPEN: usize = 64;
/// Beyond it, the process that ended with the fewest launches is forgotten.
const MOST_PROGRAMS: usize = 256;
const MOST_WARNINGS: usize = 100;
/// The system's evidence about a stall arrives within this time after it.
const EVIDENCE_DELAY: Nanos = Nanos::millis(250);

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Replaces the threshold that the data would give.
    pub stall_threshold: Option<Nanos>,
    pub deadline: Option<Nanos>,
    /// A launch longer than this trips the analyzer.
    pub stop_on: Option<Nanos>,
    /// Wanted beside the usual ones.
    pub figures: Vec<(Metric, Figure)>,
    /// Old segments are left out, so that a run of any length fits in memory.
    pub forgets: bool,
    /// A segment that fails one of these is not left out.
    pub budgets: Vec<Budget>,
}

/// The report depends on the events and their order alone: not on how samples are batched, nor
/// on when or how often it is asked for.
#[derive(Clone)]
pub struct Analyzer {
    options: Options,
    source: RunInfo,
    machine: Option<Machine>,
    reading: Option<Reading>,
    programs: Vec<WatchedProcess>,
    open: Vec<OpenSegment>,
    ended: EndedSegments,
    warnings: Vec<String>,
    /// When the launch that tripped it began. Later ones are left out.
    cut: Option<Moment>,
    closed: bool,
    new_stalls: Vec<(SegmentId, Stall)>,
    diagnoser: Diagnoser,
}

impl Analyzer {
    pub fn new(options: Options) -> Self {
        Self {
            options,
            source: RunInfo::new(SourceKind::Imported, None, None),
            machine: None,
            reading: None,
            programs: Vec::new(),
            open: Vec::new(),
            ended: EndedSegments::default(),
            warnings: Vec::new(),
            cut: None,
            closed: false,
            new_stalls: Vec::new(),
            diagnoser: Diagnoser::default(),
        }
    }

    pub fn ingest(&mut self, event: &Event) {
        self.new_stalls.clear();
        self.closed |= matches!(event, Event::SegmentStart(_)) && self.tripped();
        if self.closed {
            return;
        }
        if !matches!(event, Event::Samples { .. }) {
            self.diagnoser.observe(event);
        }
        match event {
            Event::Run(source) => self.source = source.clone(),
            Event::SegmentStart(start) => self.start(start),
            Event::SegmentEnd { segment, .. } => {
                self.forward(*segment, event);
                self.end(*segment);
            }
            Event::Samples { segment, samples } => self.samples(*segment, samples, event),
            Event::Blocked { segment, since, at, .. } => {
                let too_long = self.options.stop_on.is_some_and(|limit| *at - *since > limit);
                self.cut_at(too_long.then_some(*since));
                self.forward(*segment, event);
            }
            Event::Trace { segment, .. }
            | Event::Cycles { segment, .. }
            | Event::Stages { segment, .. }
            | Event::Doubt { segment, .. }
            | Event::Dropped { segment, .. }
            | Event::Clock { segment, .. }
            | Event::Gap { segment, .. }
            | Event::BulkWork { segment, .. }
            | Event::Backoff { segment, .. } => self.forward(*segment, event),
            Event::Halted { .. } => (0..self.open.len()).for_each(|index| self.flush(index)),
            Event::Refused { reason, .. } => self.warn(format!("knobs were refused: {reason}")),
            Event::Warning { text } => self.warn(text.clone()),
            Event::System(SystemEvent::Machine(machine)) => self.machine = Some(*machine.clone()),
            Event::System(SystemEvent::Reading(reading)) => self.reading = Some(*reading.clone()),
            Event::System(_) => {}
            Event::Process(process) => self.note_process(process),
        }
    }

    /// Ends the segments that the stream left open. Call it before the last report.
    pub fn finish(&mut self) {
        self.new_stalls.clear();
        while let Some(segment) = self.open.first() {
            self.end(segment.id());
        }
    }

    /// Whether a launch has taken longer than `Options::stop_on`.
    pub fn tripped(&self) -> bool {
        self.cut.is_some()
    }

    /// Whether it has tripped so long ago that no further event can change the report.
    pub fn closed(&self) -> bool {
        self.closed
    }

    /// Whether there are stalls to explain, so that other processes' threads should be sampled.
    pub fn wants_activity_sampling(&self) -> bool {
        self.diagnoser.wants_activity_sampling()
    }

    /// The stalls that the last call of `ingest` or `finish` brought to light.
    pub fn new_stalls(&self) -> &[(SegmentId, Stall)] {
        &self.new_stalls
    }

    /// Cheap enough for every frame.
    pub fn report(&self) -> Report {
        let drafts = self.drafts();
        let mut segments = self.ended.all().to_vec();
        segments.extend(
            drafts.iter().map(|draft| self.diagnosed(SegmentReport::clone(draft), &drafts)),
        );
        segments.sort_by_key(|segment| (Reverse(importance(segment)), segment.id));
        Report {
            schema: SCHEMA,
            source: self.source.clone(),
            machine: self.machine.clone(),
            system: self.reading.clone(),
            programs: self.programs.clone(),
            segments,
            warnings: self.warnings.iter().cloned().chain(self.ended.warning()).collect(),
        }
    }

    fn start(&mut self, start: &SegmentStart) {
        if self.open_index(start.id).or_else(|| self.ended_index(start.id)).is_some() {
            return self.warn(format!("segment {} starts twice; the first counts", start.id.0));
        }
        let replaced = self.open.iter().find(|segment| segment.is_replaced_by(start));
        let crowded_out = self.open.first().filter(|_| self.open.len() >= MOST_OPEN);
        if let Some(segment) = replaced.or(crowded_out) {
            self.end(segment.id());
        }
        self.open.push(OpenSegment::new(start, &self.options));
    }

    fn samples(&mut self, segment: SegmentId, samples: &[Sample], event: &Event) {
        self.adopt(segment, samples);
        let Some(index) = self.open_index(segment) else { return };
        self.open[index].ingest(event);
        match self.open[index].cut() {
            None => self.diagnoser.observe(event),
            cut => {
                let samples = samples.iter().filter(|one| one.begins() <= cut).copied().collect();
                self.diagnoser.observe(&Event::Samples { segment, samples });
            }
        }
        self.collect_stalls(index);
        self.closed = self.tripped() && self.has_all_evidence(samples);
    }

    /// Samples whose segment's start was lost still count.
    fn adopt(&mut self, id: SegmentId, samples: &[Sample]) {
        if self.open_index(id).is_some() {
            return;
        }
        let Some(at) = samples.iter().find_map(Sample::begins) else { return };
        if self.ended_index(id).is_some() {
            self.warn(format!("samples after the end of segment {} were left out", id.0));
        } else {
            self.warn(format!("the start of segment {} is missing, and with it its knobs", id.0));
            self.start(&SegmentStart { id, at, ..SegmentStart::default() });
        }
    }

    fn note_process(&mut self, process: &WatchedProcess) {
        match self.programs.iter_mut().find(|known| known.index == process.index) {
            Some(known) => known.clone_from(process),
            None => self.programs.push(process.clone()),
        }
        if self.programs.len() > MOST_PROGRAMS {
            let worth = |one: &WatchedProcess| (one.running, one.launches.max(one.graph_launches));
            let least = (0..self.programs.len()).min_by_key(|&index| worth(&self.programs[index]));
            self.programs.remove(least.unwrap_or_default());
        }
    }

    fn forward(&mut self, id: SegmentId, event: &Event) {
        if let Some(index) = self.open_index(id) {
            self.open[index].ingest(event);
            self.collect_stalls(index);
        }
    }

    fn flush(&mut self, index: usize) {
        self.open[index].flush();
        self.collect_stalls(index);
    }

    fn collect_stalls(&mut self, index: usize) {
        let segment = &mut self.open[index];
        let id = segment.id();
        let cut = segment.cut();
        for stall in segment.take_stalls() {
            self.diagnoser.observe_stall(id, &stall);
            self.new_stalls.push((id, stall));
        }
        self.cut_at(cut);
    }

    fn cut_at(&mut self, moment: Option<Moment>) {
        if self.cut.is_none() && moment.is_some() {
            self.cut = moment;
            self.open.iter_mut().for_each(|segment| segment.cut_at(moment));
        }
    }

    fn has_all_evidence(&self, samples: &[Sample]) -> bool {
        let latest = samples.iter().filter_map(Sample::begins).max();
        latest.is_some_and(|at| {
            self.open.iter().all(|segment| segment.is_over_by(at - EVIDENCE_DELAY))
        })
    }

    fn end(&mut self, id: SegmentId) {
        let Some(index) = self.open_index(id) else { return };
        self.flush(index);
        let segment = self.open.remove(index);
        let draft = SegmentReport { running: false, ..segment.draft() };
        if draft.unfinished > 0 {
            self.warn(format!(
                "{} in segment {} never finished: the last instant is missing. The percentiles \
                 leave out what is unknown; deadlines and budgets take it for too late.",
                draft.subject.counted(draft.unfinished),
                id.0
            ));
        }
        self.ended.add(self.diagnosed(draft, &self.drafts()), &self.options);
        self.diagnoser.forget(id);
    }

    fn drafts(&self) -> Vec<Arc<SegmentReport>> {
        self.open.iter().map(|segment| Arc::new(segment.draft())).collect()
    }

    /// `open` are the drafts of the segments that are running.
    fn diagnosed(&self, draft: SegmentReport, open: &[Arc<SegmentReport>]) -> Arc<SegmentReport> {
        let beside = open.iter().filter(|other| other.id != draft.id);
        let others: Vec<_> = self.ended.all().iter().chain(beside).cloned().collect();
        let diagnosis = self.diagnoser.assess(&draft, &others).worded(&draft);
        Arc::new(SegmentReport { diagnosis, ..draft })
    }

    fn open_index(&self, id: SegmentId) -> Option<usize> {
        self.open.iter().position(|segment| segment.id() == id)
    }

    fn ended_index(&self, id: SegmentId) -> Option<usize> {
        self.ended.all().iter().rposition(|segment| segment.id == id)
    }

    fn warn(&mut self, text: String) {
        match self.warnings.len() {
            _ if self.warnings.contains(&text) => {}
            ..MOST_WARNINGS => self.warnings.push(text),
            MOST_WARNINGS => self.warnings.push("further warnings were left out".to_owned()),
            _ => {}
        }
    }
}
