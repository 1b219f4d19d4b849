//! The report as text: the answer first, then the figures behind it.

mod findings;
mod overview;
pub(super) mod page;
mod setup;
mod stalls;
mod timing;
pub mod words;

use self::page::Page;
use super::budget::BudgetResult;
use super::{Report, SegmentReport};
use crate::model::SourceKind;

/// How many of the latest segments the summary lists.
const SUMMARISED: usize = 8;

#[cfg(test)]
pub fn report(report: &Report) -> String {
    with_budgets(report, &[])
}

pub fn with_budgets(report: &Report, budgets: &[BudgetResult]) -> String {
    let mut page = Page::default();
    let several = report.segments.len() > 1;
    say_if_simulated(&mut page, report);
    overview::verdicts(&mut page, &report.segments);
    for segment in &report.segments {
        stalls::stopped_by(&mut page, &report.source, segment);
    }
    page.bullets("Budgets", &budgets.iter().map(|one| one.in_words(several)).collect::<Vec<_>>());
    page.warnings(&report.warnings);
    page.space();
    setup::run(&mut page, report);
    if several {
        overview::side_by_side(&mut page, &report.segments);
    }
    for segment in &report.segments {
        if several {
            page.heading(&format!("=== Segment {} ===", segment.id.0));
        }
        details(&mut page, report, segment);
    }
    page.finish()
}

/// A few lines, left in the terminal when the dashboard closes.
pub fn summary(report: &Report) -> String {
    let mut page = Page::default();
    say_if_simulated(&mut page, report);
    let segments = &report.segments[report.segments.len().saturating_sub(SUMMARISED)..];
    let measured = segments.iter().rev().find(|segment| segment.samples > 0);
    match measured {
        None => overview::verdicts(&mut page, &[]),
        Some(latest) => {
            page.paragraph("", &latest.diagnosis.verdict);
            if let Some(finding) = latest.diagnosis.findings.first() {
                page.paragraph("Fix: ", &finding.fix);
            }
            overview::side_by_side(&mut page, segments);
        }
    }
    page.warnings(&report.warnings[report.warnings.len().saturating_sub(3)..]);
    page.finish()
}

fn say_if_simulated(page: &mut Page, report: &Report) {
    if report.source.kind == SourceKind::Simulated {
        page.paragraph("", &format!("{}: no GPU was measured.", words::source(&report.source)));
        page.space();
    }
}

fn details(page: &mut Page, report: &Report, segment: &SegmentReport) {
    setup::segment(page, segment);
    timing::metrics(page, segment);
    stalls::deadline(page, segment);
    stalls::stalls(page, &report.source, segment);
    stalls::periods(page, segment);
    findings::findings(page, &segment.diagnosis);
    if let Some(trace) = &segment.trace {
        page.space();
        for line in super::trace::lines(trace) {
            let text = line.trim_start();
            page.paragraph(&line[..line.len() - text.len()], text);
        }
    }
    timing::cold_start(page, segment);
    setup::notes(page, segment);
}
