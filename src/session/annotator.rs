//! Analyses the events of an export, so that its timeline can show the stalls and their causes.

use std::collections::VecDeque;

use itertools::Itertools;

use crate::analysis::{Analyzer, Options};
use crate::formats::export::Annotation;
use crate::model::text::counted;
use crate::model::{Event, Moment, SegmentId};
use crate::report::code::Place;
use crate::report::{Finding, Report, SegmentReport, Stall};

/// The evidence about a stall comes a little after it, and analysis keeps that of only a few hundred.
/// So stalls wait until there are twice this many, and then the older half is described.
const BATCH: usize = 96;

pub struct Annotator {
    analyzer: Analyzer,
    waiting: VecDeque<(SegmentId, Stall)>,
}

impl Annotator {
    pub fn new(options: Options) -> Self {
        Self { analyzer: Analyzer::new(options), waiting: VecDeque::new() }
    }

    pub fn ingest(&mut self, event: &Event) -> Vec<Annotation> {
        self.analyzer.ingest(event);
        self.waiting.extend(self.analyzer.new_stalls());
        if self.waiting.len() < 2 * BATCH {
            return Vec::new();
        }
        self.stalls(&self.analyzer.report(), BATCH)
    }

    /// The last stalls, and what is known only of the whole run.
    pub fn finish(mut self) -> Vec<Annotation> {
        self.analyzer.finish();
        self.waiting.extend(self.analyzer.new_stalls());
        let report = self.analyzer.report();
        let mut annotations = self.stalls(&report, 0);
        annotations.extend(report.segments.iter().flat_map(|segment| of_segment(segment)));
        annotations
    }

    /// The latest `left` go on waiting.
    fn stalls(&mut self, report: &Report, left: usize) -> Vec<Annotation> {
        let described =
            self.waiting.drain(..self.waiting.len() - left).filter_map(|(id, stall)| {
                Some(of_stall(report.segments.iter().find(|segment| segment.id == id)?, &stall))
            });
        described.collect()
    }
}

fn of_stall(segment: &SegmentReport, stall: &Stall) -> Annotation {
    let name = segment.stall_in_words(stall).map(|why| format!("stall: {why}"));
    let stack = segment.code_in(stall).map(|code| code.stack_to_blame()).unwrap_or_default();
    let stack = stack
        .iter()
        .enumerate()
        .map(|(depth, frame)| (format!("stack {depth:02}"), Place::from(frame).to_string()));
    let excess = ("longer than usual by".to_owned(), stall.excess.to_string());
    Annotation {
        segment: segment.id,
        row: "stalls",
        name: name.unwrap_or("stall".to_owned()),
        from: stall.at,
        to: stall.at + stall.length,
        details: [excess].into_iter().chain(stack).collect(),
    }
}

fn of_segment(segment: &SegmentReport) -> Vec<Annotation> {
    let annotation = |row, name: String, (from, to): (Moment, Moment), details| Annotation {
        segment: segment.id,
        row,
        name,
        from,
        to,
        details,
    };
    let whole = (segment.start, segment.start + segment.duration);
    let mut all = Vec::new();
    for finding in &segment.diagnosis.findings {
        let name = format!("{}: {}", finding.cause, finding.summary);
        all.push(annotation("findings", name, whole, details(finding)));
    }
    if !segment.kernels.is_empty() {
        let costs = segment.kernels.iter().enumerate().map(|(rank, kernel)| {
            let launches = counted(kernel.launches.into(), "launch", "launches");
            (format!("{:02} {}", rank + 1, kernel.name), format!("{} in {launches}", kernel.time))
        });
        let names = segment.kernels.iter().map(|kernel| &kernel.name).join(", ");
        all.push(annotation("kernels of a usual frame", names, whole, costs.collect()));
    }
    for step in segment.steps.iter() {
        let span = (step.start, step.start + step.activities.duration);
        all.push(annotation("frames", step.name.to_string(), span, Vec::new()));
    }
    let worst = segment.trace.iter().flat_map(|trace| &trace.worst_launches);
    for launch in worst.sorted_by_key(|launch| launch.at) {
        let details = vec![("thread".to_owned(), launch.tid.to_string())];
        let span = (launch.at, launch.at + launch.idle_wait);
        all.push(annotation("kernels that waited longest", launch.kernel.clone(), span, details));
    }
    all
}

fn details(finding: &Finding) -> Vec<(String, String)> {
    let culprits = finding.culprits().map(|(kind, names)| (kind, names.join("; ")));
    let others = [("Confidence", finding.confidence.to_string()), ("Fix", finding.fix.clone())];
    let known = culprits.into_iter().chain(others).filter(|(_, text)| !text.is_empty());
    known.map(|(label, text)| (label.to_owned(), text)).collect()
}
