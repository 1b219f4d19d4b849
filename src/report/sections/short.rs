//! The report that fits one screen: what is wrong, and what to do about it.

use itertools::Itertools;

use super::room::{Room, first_that_fits};
use super::{answer, findings, loops, overview, program, setup, tegrastats};
use crate::model::Subject;
use crate::report::Report;
use crate::report::budget::BudgetResult;
use crate::report::document::Document;

const MORE: &str = "More: `--full` for every figure, `--html FILE` for a page with charts.";

/// Only doubts and failed budgets can make it longer than a screen, because they are never cut.
pub fn short(report: &Report, budgets: &[BudgetResult]) -> Document {
    first_that_fits(Room::shrinking().map(|room| within(report, budgets, &room)))
}

fn within(report: &Report, budgets: &[BudgetResult], room: &Room) -> Document {
    let mut document = Document::default();
    answer::write(&mut document, report, budgets, room);
    loops::table(&mut document, report, room);
    findings::of_report(&mut document, report, room);
    findings::advice(&mut document, report, room);
    let judged = answer::judged(report, room);
    for segment in judged.iter().take(room.usual_cycles) {
        let several = report.segments.len() > 1;
        let of = several.then(|| format!(" of {}", overview::title(segment, report)));
        program::usual_cycle(&mut document, segment, &of.unwrap_or_default(), room.costliest);
        if segment.subject == Subject::Probe {
            findings::is_it_normal(&mut document, segment);
        }
    }
    if let Some(alone) = report.tegrastats.as_ref().filter(|_| report.segments.is_empty()) {
        tegrastats::table(&mut document, alone);
    }
    let notes = judged.iter().flat_map(|segment| setup::notes(segment)).unique();
    document.bullets("Notes", notes.take(room.notes));
    document.space();
    setup::source(&mut document, report);
    if let [only] = &report.segments[..] {
        setup::measured(&mut document, only);
    }
    document.paragraph(MORE);
    document
}
