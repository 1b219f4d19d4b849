//! Follows the event stream and keeps what the report needs.

use std::cmp::Reverse;
use std::sync::Arc;

use super::code::Histories;
use super::ended::EndedSegments;
use super::evidence::System;
use super::segment::OpenSegment;
use super::{Options, causes};
use crate::model::program::WatchedProcess;
use crate::model::{Event, Moment, Nanos, RunInfo, Sample, SegmentId, SegmentStart, SourceKind};
use crate::report::cycle::importance;
use crate::report::{Report, SCHEMA, SegmentReport, Stall};

/// A log's loops and their pool, and more than any machine has GPUs. Beyond it, the oldest is ended.
const MOST_OPEN: usize = crate::model::MOST_LOOPS + 1;
/// Beyond it, the process that ended with the fewest launches is forgotten.
const MOST_PROGRAMS: usize = 256;
const MOST_WARNINGS: usize = 100;
/// The system's evidence about a stall arrives within this time after it.
const EVIDENCE_DELAY: Nanos = Nanos::millis(250);

/// The report depends on the events and their order alone: not on how samples are batched, nor
/// on when or how often it is asked for.
#[derive(Clone)]
pub struct Analyzer {
    options: Options,
    source: RunInfo,
    system: System,
    programs: Vec<WatchedProcess>,
    looks: Histories,
    open: Vec<OpenSegment>,
    ended: EndedSegments,
    warnings: Vec<String>,
    missing: Vec<String>,
    /// When the launch that tripped it began. Later ones are left out.
    cut: Option<Moment>,
    closed: bool,
    new_stalls: Vec<(SegmentId, Stall)>,
    /// All GPU work has stopped.
    halted: bool,
}

impl Analyzer {
    pub fn new(options: Options) -> Self {
        Self {
            options,
            source: RunInfo::new(SourceKind::Imported, None, None),
            system: System::default(),
            programs: Vec::new(),
            looks: Histories::default(),
            open: Vec::new(),
            ended: EndedSegments::default(),
            warnings: Vec::new(),
            missing: Vec::new(),
            cut: None,
            closed: false,
            new_stalls: Vec::new(),
            halted: false,
        }
    }

    pub fn ingest(&mut self, event: &Event) {
        self.new_stalls.clear();
        self.closed |= matches!(event, Event::SegmentStart(_)) && self.tripped();
        if self.closed {
            return;
        }
        match event {
            Event::Run(source) => self.source = source.clone(),
            Event::SegmentStart(start) => self.start(start),
            Event::SegmentEnd { segment, .. } => {
                self.forward(*segment, event);
                self.end(*segment);
            }
            Event::Samples { segment, samples } => {
                self.halted = false;
                self.adopt(*segment, samples);
                self.forward(*segment, event);
                self.closed = self.tripped() && self.has_all_evidence(samples);
            }
            Event::Blocked { segment, since, at, .. } => {
                let too_long = self.options.stop_on.is_some_and(|limit| *at - *since > limit);
                self.cut_at(too_long.then_some(*since));
                self.forward(*segment, event);
            }
            Event::Trace { segment, .. }
            | Event::Cycles { segment, .. }
            | Event::Kernels { segment, .. }
            | Event::Pace { segment, .. }
            | Event::Absent { segment, .. }
            | Event::Stages { segment, .. }
            | Event::Doubt { segment, .. }
            | Event::Dropped { segment, .. }
            | Event::Clock { segment, .. }
            | Event::Gap { segment, .. }
            | Event::BulkWork { segment, .. }
            | Event::Stopped { segment, .. }
            | Event::StopWithdrawn { segment }
            | Event::Failed { segment, .. }
            | Event::Backoff { segment, .. } => self.forward(*segment, event),
            Event::Halted { .. } => {
                self.halted = true;
                (0..self.open.len()).for_each(|index| self.flush(index));
            }
            Event::Refused { reason, .. } => self.warn(format!("knobs were refused: {reason}")),
            Event::Warning { text } => self.warn(text.clone()),
            Event::Missing { what } => self.miss(what),
            Event::System(event) => {
                self.system.add(event);
                self.open.iter_mut().for_each(|open| open.evidence.add_system(event, &self.system));
            }
            Event::Tegrastats(summary) => self.system.tegrastats = Some(Arc::clone(summary)),
            Event::Process(process) => self.note_process(process),
            Event::Withdrawn { segment } => self.open.retain(|open| open.id() != *segment),
            Event::Facts { .. } => {}
            Event::Stacks(looks) => {
                self.looks.add(looks);
                let own = self.open.iter_mut().filter(|open| open.pid() == Some(looks.pid));
                own.for_each(|open| open.settle(&self.looks));
            }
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
        !self.halted && self.open.iter().any(|open| open.evidence.attribution.wants_sampling())
    }

    /// The stalls that the last call of `ingest` or `finish` brought to light.
    pub fn new_stalls(&self) -> &[(SegmentId, Stall)] {
        &self.new_stalls
    }

    /// Cheap enough for every frame.
    pub fn report(&self) -> Report {
        let mut segments = self.ended.all().to_vec();
        let drafts = self.drafts();
        segments.extend(
            self.open
                .iter()
                .zip(&drafts)
                .map(|(open, draft)| self.diagnosed(open, draft.clone(), &drafts)),
        );
        segments.sort_by_key(|segment| (Reverse(importance(segment)), segment.id));
        Report {
            schema: SCHEMA,
            source: self.source.clone(),
            machine: self.system.machine.clone(),
            system: self.system.reading.clone(),
            tegrastats: self.system.tegrastats.clone(),
            programs: self.programs.clone(),
            segments,
            warnings: self.warnings.iter().cloned().chain(self.ended.warning()).collect(),
            missing: self.missing.clone(),
        }
    }

    fn start(&mut self, start: &SegmentStart) {
        if self.open_index(start.id).is_some() || self.has_ended(start.id) {
            return self.warn(format!("segment {} starts twice; the first counts", start.id.0));
        }
        let replaced = self.open.iter().find(|segment| segment.is_replaced_by(start));
        let crowded_out = self.open.first().filter(|_| self.open.len() >= MOST_OPEN);
        if let Some(segment) = replaced.or(crowded_out) {
            self.end(segment.id());
        }
        self.open.push(OpenSegment::new(start, &self.options, &self.system));
    }

    /// Samples whose segment's start was lost still count.
    fn adopt(&mut self, id: SegmentId, samples: &[Sample]) {
        if self.open_index(id).is_some() {
            return;
        }
        let Some(at) = samples.iter().find_map(Sample::begins) else { return };
        if self.has_ended(id) {
            self.warn(format!("samples after the end of segment {} were left out", id.0));
            self.miss("samples came after the end of their segment");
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
            self.open[index].ingest(event, &self.system);
            self.collect_stalls(index);
        }
    }

    fn flush(&mut self, index: usize) {
        self.open[index].flush();
        self.collect_stalls(index);
    }

    fn collect_stalls(&mut self, index: usize) {
        let segment = &mut self.open[index];
        let (id, cut) = (segment.id(), segment.cut());
        self.new_stalls.extend(segment.take_stalls(&self.system).map(|stall| (id, stall)));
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
        let mut segment = self.open.remove(index);
        segment.settle(&self.looks);
        let draft = SegmentReport { running: false, ..segment.draft() };
        if draft.unfinished > 0 {
            self.warn(format!(
                "{} in segment {} never finished: the last instant is missing. The percentiles \
                 leave out what is unknown; deadlines and budgets take it for too late.",
                draft.subject.counted(draft.unfinished),
                id.0
            ));
        }
        self.ended.add(self.diagnosed(&segment, draft, &self.drafts()), &self.options);
    }

    fn drafts(&self) -> Vec<SegmentReport> {
        self.open.iter().map(OpenSegment::draft).collect()
    }

    /// `running` are the drafts of the segments that are open.
    fn diagnosed(
        &self,
        segment: &OpenSegment,
        mut draft: SegmentReport,
        running: &[SegmentReport],
    ) -> Arc<SegmentReport> {
        draft.detail.tegrastats = self.system.tegrastats.clone();
        let all = self.ended.all().iter().map(Arc::as_ref).chain(running);
        let others = all.filter(|other| other.id != draft.id).collect();
        let machine = self.system.machine.as_ref();
        let diagnosis = causes::assess(&draft, &segment.evidence, others, machine).worded(&draft);
        Arc::new(segment.with_periods_of_steps(SegmentReport { diagnosis, ..draft }))
    }

    fn open_index(&self, id: SegmentId) -> Option<usize> {
        self.open.iter().position(|segment| segment.id() == id)
    }

    fn has_ended(&self, id: SegmentId) -> bool {
        self.ended.all().iter().any(|segment| segment.id == id)
    }

    fn miss(&mut self, what: &str) {
        if self.missing.len() < MOST_WARNINGS && !self.missing.iter().any(|known| known == what) {
            self.missing.push(what.to_owned());
        }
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
