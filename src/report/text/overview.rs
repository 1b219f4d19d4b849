//! All segments at a glance.

use std::sync::Arc;

use super::page::Page;
use super::program;
use super::words::{self, UNKNOWN};
use crate::model::text::grouped;
use crate::model::{Knobs, Metric, SourceKind, Subject};
use crate::report::cycle::importance;
use crate::report::{Figure, Report, SegmentReport, Status};

pub fn say_if_simulated(page: &mut Page, report: &Report) {
    if report.source.kind == SourceKind::Simulated {
        page.paragraph("", &format!("{}: no GPU was measured.", words::source(&report.source)));
        page.space();
    }
}

pub fn verdicts(page: &mut Page, segments: &[Arc<SegmentReport>]) {
    match segments {
        [] => page.paragraph("", "Nothing was measured."),
        [only] => page.paragraph("", &only.diagnosis.verdict),
        _ => {
            for segment in segments.iter().filter(|one| is_major(one, segments)) {
                let kind =
                    program::kind(segment).map(|kind| format!("{kind}: ")).unwrap_or_default();
                let lead = format!("Segment {}: ", segment.id.0);
                page.paragraph(&lead, &format!("{kind}{}", segment.diagnosis.verdict));
                if let Some(finding) = segment.diagnosis.findings.first() {
                    page.paragraph(&format!("{:>1$}", "Fix: ", lead.len()), &finding.fix);
                }
            }
        }
    }
}

/// A loop that takes little of the program's time, and has no trouble, gets only its row
/// in the table.
pub fn is_major(segment: &SegmentReport, all: &[Arc<SegmentReport>]) -> bool {
    let main = all.first().map(|main| importance(main)).unwrap_or_default();
    importance(segment) >= main / 50 || segment.diagnosis.status == Status::Trouble
}

pub fn side_by_side(page: &mut Page, segments: &[Arc<SegmentReport>]) {
    let numbered = segments.iter().map(|segment| (segment.id.0.to_string(), segment.as_ref()));
    named_side_by_side(page, &numbered.collect::<Vec<_>>(), None);
}

pub fn named_side_by_side(
    page: &mut Page,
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
    page.space();
    page.table(&rows, &[]);
    if segments.len() > 1 {
        page.space();
        for (name, segment) in segments {
            page.paragraph(&format!("  {name}: "), &setting(segment));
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
