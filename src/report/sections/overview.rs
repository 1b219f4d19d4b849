//! All segments at a glance.

use std::sync::Arc;

use itertools::Itertools;

use super::program;
use crate::model::text::grouped;
use crate::model::{Knobs, LoopName, Metric, SourceKind, Subject};
use crate::report::cycle::importance;
use crate::report::document::Document;
use crate::report::words::{self, UNKNOWN};
use crate::report::{Figure, Report, SegmentReport, Status};

pub const NOTHING: &str = "Nothing was measured.";

pub fn say_if_simulated(document: &mut Document, report: &Report) {
    if report.source.kind == SourceKind::Simulated {
        document.notice(&format!("{}: no GPU was measured.", words::source(&report.source)));
    }
}

/// What tells a segment from the others of its report: its loop, or else its GPU and its knobs.
pub fn name(segment: &SegmentReport, report: &Report) -> Option<String> {
    if let Some(own) = &segment.program {
        return if has_namesake(own, report) {
            program::kind(segment)
        } else {
            Some(own.to_string())
        };
    }
    let process = segment.trace.as_ref().map(|trace| format!("PID {}", trace.pid));
    let device = segment.device.as_ref().map(|device| format!("GPU {}", device.index));
    let knobs = segment.knobs.as_ref().map(|it| words::knobs_unlike(it, &Knobs::default(), &[]));
    let parts = [segment.name.clone(), process, device, knobs].into_iter().flatten();
    Some(parts.filter(|part| !part.is_empty()).join(", ")).filter(|name| !name.is_empty())
}

/// Whether another process has the same name.
pub fn has_namesake(own: &LoopName, report: &Report) -> bool {
    let mut others = report.segments.iter().filter_map(|other| other.program.as_ref());
    others.any(|other| other.pid != own.pid && other.name == own.name)
}

/// The name, with the number where only that is sure to tell two segments apart.
pub fn title(segment: &SegmentReport, report: &Report) -> String {
    let (id, has_own_name) = (segment.id.0, segment.program.is_some() || segment.name.is_some());
    match name(segment, report) {
        Some(name) if has_own_name => name,
        Some(name) => format!("Segment {id} ({name})"),
        None => format!("Segment {id}"),
    }
}

/// A loop that takes little of the program's time, and has no trouble, gets only its row
/// in the table.
pub fn is_major(segment: &SegmentReport, all: &[Arc<SegmentReport>]) -> bool {
    let main = all.first().map(|main| importance(main)).unwrap_or_default();
    importance(segment) >= main / 50 || segment.diagnosis.status == Status::Trouble
}

pub fn side_by_side(document: &mut Document, segments: &[Arc<SegmentReport>]) {
    let numbered = segments.iter().map(|segment| (segment.id.0.to_string(), segment.as_ref()));
    named_side_by_side(document, &numbered.collect::<Vec<_>>(), None);
}

pub fn named_side_by_side(
    document: &mut Document,
    segments: &[(String, &SegmentReport)],
    metric: Option<Metric>,
) {
    let has = |metric: &Metric| segments.iter().any(|(_, one)| one.metrics.contains_key(metric));
    let subject = segments.first().map(|(_, first)| first.subject).unwrap_or_default();
    let headlines = match subject {
        Subject::Probe | Subject::Trace => [Metric::Launch, Metric::Total],
        Subject::Program | Subject::Log => [Metric::Total, Metric::Call],
    };
    let metric = metric.into_iter().chain(headlines).find(has).unwrap_or(Metric::Launch);
    let counted = segments.last().map_or("", |(_, segment)| segment.subject.plural());
    let heads = ["#", counted, &format!("{metric} p50"), "p99", "max", "stalls", "lost", "every"];
    let mut rows = vec![heads.map(String::from).to_vec()];
    for (name, segment) in segments {
        let figure = |figure: Figure| words::time(segment.figure(metric, figure));
        let stalls = &segment.stalls;
        let period = segment.periods.iter().find(|period| !period.harmless);
        rows.push(vec![
            name.clone(),
            grouped(segment.samples),
            figure(Figure::P50),
            figure(Figure::P99),
            figure(Figure::Max),
            stalls.threshold.map_or(UNKNOWN.to_owned(), |_| grouped(stalls.count)),
            words::time(stalls.threshold.map(|_| stalls.time_lost)),
            words::time(period.map(|period| period.period)),
        ]);
    }
    document.space();
    document.headed_table(rows, &[]);
    if segments.len() > 1 {
        document.space();
        for (name, segment) in segments {
            document.remark(&format!("{name}: {}", setting(segment)));
        }
    }
}

fn setting(segment: &SegmentReport) -> String {
    let knobs = segment.knobs.as_ref().map(|knobs| {
        let turned = words::knobs_unlike(knobs, &Knobs::default(), &[]);
        if turned.is_empty() { "default knobs".to_owned() } else { turned }
    });
    let from = Some(format!("from {}", words::moment(segment.start)));
    let parts = [program::kind(segment), segment.device.as_ref().map(words::device), knobs, from];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}
