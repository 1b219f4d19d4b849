//! A few lines, left in the terminal when the dashboard closes.

use std::sync::Arc;

use super::{answer, overview};
use crate::model::{Metric, SegmentId};
use crate::report::document::Document;
use crate::report::{Report, SegmentReport, Status};

/// How many of the latest segments are listed.
const LISTED: usize = 8;

/// What was on screen, and so must be in the summary.
#[derive(Default)]
pub struct Emphasis {
    pub metric: Option<Metric>,
    pub segment: Option<SegmentId>,
    /// With the name of its file, unless it is a segment of this run.
    pub baseline: Option<(Option<String>, Arc<SegmentReport>)>,
}

pub fn summary(report: &Report, emphasis: &Emphasis) -> Document {
    let mut document = Document::default();
    overview::say_if_simulated(&mut document, report);
    let measured = || report.segments.iter().filter(|segment| segment.samples > 0);
    let shown = measured().find(|segment| Some(segment.id) == emphasis.segment);
    match shown.or(measured().next_back()) {
        None => document.paragraph(overview::NOTHING),
        Some(shown) => {
            // A program's other loops run at the same time, so their trouble is news too.
            let others = measured().filter(|it| it.program.is_some() && it.id != shown.id);
            let others =
                others.filter(|it| matches!(it.diagnosis.status, Status::Trouble | Status::Stalls));
            let judged: Vec<_> = others.take(LISTED).chain([shown]).map(Arc::as_ref).collect();
            for segment in &judged {
                let kind = segment.program.as_ref().filter(|_| report.segments.len() > 1);
                let name = kind.map(|it| format!("{} (PID {}), {}", it.name, it.pid, it.label));
                document.verdict(segment.diagnosis.status, name, &segment.diagnosis.verdict);
            }
            if let Some(finding) = shown.diagnosis.findings.first() {
                document.paragraph(&format!("Fix: {}", finding.fix));
            }
            overview::named_side_by_side(&mut document, &rows(report, emphasis), emphasis.metric);
            document.bullets("In doubt", answer::doubts(report, &judged));
        }
    }
    document.warnings(&report.warnings[report.warnings.len().saturating_sub(3)..]);
    document
}

fn rows<'a>(report: &'a Report, emphasis: &'a Emphasis) -> Vec<(String, &'a SegmentReport)> {
    let (mut rows, mut pinned) = (Vec::new(), None);
    match &emphasis.baseline {
        Some((Some(file), segment)) => rows.push((format!("{file} (baseline)"), segment.as_ref())),
        Some((None, segment)) => pinned = Some(segment.id),
        None => {}
    }
    let first_listed = report.segments.len().saturating_sub(LISTED);
    for (index, segment) in report.segments.iter().enumerate() {
        let id = Some(segment.id);
        // The most important loops come first, and the latest of other segments last.
        let listed = if segment.program.is_some() { index < LISTED } else { index >= first_listed };
        if listed || id == pinned || id == emphasis.segment {
            let remark = if id == pinned { " (baseline)" } else { "" };
            rows.push((format!("{}{remark}", segment.id.0), segment.as_ref()));
        }
    }
    rows
}
