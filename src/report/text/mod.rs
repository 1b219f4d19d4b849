//! The report as text: the answer first, then the figures behind it.

mod chart;
mod findings;
mod overview;
pub(super) mod page;
mod program;
mod setup;
mod stalls;
mod summary;
mod tegrastats;
mod timing;
pub mod words;

use self::page::Page;
pub use self::summary::{Emphasis, summary};
use super::budget::BudgetResult;
use super::{Report, SegmentReport};

#[cfg(test)]
pub fn report(report: &Report) -> String {
    with_budgets(report, &[])
}

pub fn with_budgets(report: &Report, budgets: &[BudgetResult]) -> String {
    let mut page = Page::default();
    let several = report.segments.len() > 1;
    overview::say_if_simulated(&mut page, report);
    match report.tegrastats.as_ref().filter(|_| report.segments.is_empty()) {
        Some(alone) => page.paragraph("", &tegrastats::in_words(alone)),
        None => overview::verdicts(&mut page, &report.segments),
    }
    for segment in &report.segments {
        stalls::stopped_by(&mut page, &report.source, segment);
    }
    page.bullets("Budgets", &budgets.iter().map(|one| one.in_words(several)).collect::<Vec<_>>());
    page.warnings(&report.warnings);
    if let [only] = &report.segments[..] {
        findings::findings(&mut page, &only.diagnosis);
    }
    page.space();
    setup::run(&mut page, report);
    program::processes(&mut page, &report.programs);
    if several {
        overview::side_by_side(&mut page, &report.segments);
    }
    for segment in report.segments.iter().filter(|one| overview::is_major(one, &report.segments)) {
        if several {
            page.heading(&format!("=== Segment {} ===", segment.id.0));
            findings::findings(&mut page, &segment.diagnosis);
            page.space();
        }
        details(&mut page, report, segment);
    }
    report.tegrastats.iter().for_each(|board| tegrastats::table(&mut page, board));
    page.finish()
}

fn details(page: &mut Page, report: &Report, segment: &SegmentReport) {
    setup::segment(page, segment);
    timing::metrics(page, segment);
    chart::cycles(page, segment);
    program::usual_cycle(page, segment);
    stalls::deadline(page, segment);
    stalls::stalls(page, &report.source, segment);
    stalls::periods(page, segment);
    super::steps::write(page, segment);
    findings::is_it_normal(page, &segment.diagnosis);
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
