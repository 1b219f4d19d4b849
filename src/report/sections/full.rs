//! The whole report: the answer first, and then every figure behind it.

use super::room::Room;
use super::{answer, chart, findings, overview, program, setup, stalls, tegrastats, timing};
use crate::report::budget::BudgetResult;
use crate::report::document::Document;
use crate::report::{Report, SegmentReport, steps, trace};

pub fn full(report: &Report, budgets: &[BudgetResult]) -> Document {
    let mut document = Document::default();
    let several = report.segments.len() > 1;
    answer::write(&mut document, report, budgets, &Room::FULL);
    if let [only] = &report.segments[..] {
        causes(&mut document, only);
    }
    run(&mut document, report);
    if several {
        overview::side_by_side(&mut document, &report.segments);
    }
    for segment in report.segments.iter().filter(|one| overview::is_major(one, &report.segments)) {
        if several {
            document.part(&format!("Segment {}", segment.id.0));
            causes(&mut document, segment);
            document.space();
        }
        setup::segment(&mut document, segment);
        timing::metrics(&mut document, segment);
        chart::cycles(&mut document, segment);
        program::usual_cycle(&mut document, segment, "", usize::MAX);
        stalls_and_steps(&mut document, report, segment);
        document.bullets("Notes", setup::notes(segment));
    }
    report.tegrastats.iter().for_each(|board| tegrastats::table(&mut document, board));
    document
}

fn causes(document: &mut Document, segment: &SegmentReport) {
    findings::of_segment(document, segment);
    findings::ruled_out(document, segment);
    document.bullets("Try next", &segment.diagnosis.next_steps);
}

pub(super) fn run(document: &mut Document, report: &Report) {
    document.space();
    setup::source(document, report);
    setup::machine(document, report);
    program::processes(document, &report.programs);
}

pub(super) fn stalls_and_steps(document: &mut Document, report: &Report, segment: &SegmentReport) {
    stalls::deadline(document, segment);
    stalls::stalls(document, &report.source, segment);
    stalls::periods(document, segment);
    steps::write(document, segment);
    findings::is_it_normal(document, segment);
    segment.trace.iter().for_each(|overview| trace::write(document, overview));
    timing::cold_start(document, segment);
}
