//! The report as a page to send: the answer, and then the pictures of each loop.

use itertools::Itertools;

use super::pictures::{self, Charted};
use super::room::Room;
use super::{answer, findings, full, loops, overview, program, setup, tegrastats, timing};
use crate::model::{Moment, Nanos};
use crate::report::budget::BudgetResult;
use crate::report::charts::Charts;
use crate::report::document::Document;
use crate::report::{Report, words};

/// The pictures of a segment take up to about 100 kB, however long it ran.
pub const MOST_CHARTED: usize = 8;

pub fn page(report: &Report, budgets: &[BudgetResult], charts: &Charts) -> Document {
    let mut document = Document::default();
    document.title(&title(report));
    document.append(page_body(report, budgets, charts));
    document
}

/// The page without its title.
pub fn page_body(report: &Report, budgets: &[BudgetResult], charts: &Charts) -> Document {
    let (mut document, room) = (Document::default(), &Room::PAGE);
    answer::write(&mut document, report, budgets, room);
    loops::table(&mut document, report, room);
    findings::of_report(&mut document, report, room);
    findings::advice(&mut document, report, room);
    let mut shown = answer::by_urgency(report);
    shown.retain(|segment| overview::is_major(segment, &report.segments));
    for &segment in shown.iter().take(MOST_CHARTED) {
        if report.segments.len() > 1 {
            document.part(&overview::title(segment, report));
        }
        let charted = Charted { title: String::new(), report, segment, charts };
        details(&mut document, &charted, charted.range());
    }
    document.part("This run");
    if shown.len() > MOST_CHARTED {
        document.paragraph(&format!(
            "Only {MOST_CHARTED} of {} segments are drawn. `gpulat export --format html --segment N` \
             draws another from a recording.",
            shown.len()
        ));
    }
    full::run(&mut document, report);
    report.tegrastats.iter().for_each(|board| tegrastats::table(&mut document, board));
    document
}

/// A part for each, with its verdict and its findings. Their pictures can be compared by eye.
pub fn runs_on_one_scale(document: &mut Document, runs: &[Charted]) {
    let ranges = runs.iter().filter_map(Charted::range);
    let range = ranges.reduce(|one, other| (one.0.min(other.0), one.1.max(other.1)));
    for run in runs {
        document.part(&run.title);
        overview::say_if_simulated(document, run.report);
        document.verdict(run.segment.diagnosis.status, None, &run.segment.diagnosis.verdict);
        findings::of_segment(document, run.segment);
        details(document, run, range);
    }
}

/// `range` is the shortest median and the longest time that the pictures must have room for.
fn details(document: &mut Document, charted: &Charted, range: Option<(Nanos, Nanos)>) {
    let Charted { report, segment, .. } = *charted;
    pictures::all(document, charted, range);
    program::usual_cycle(document, segment, "", Room::PAGE.costliest);
    document.bullets("Notes", setup::notes(segment));
    let mut figures = Document::default();
    setup::segment(&mut figures, segment);
    timing::metrics(&mut figures, segment);
    findings::ruled_out(&mut figures, segment);
    full::stalls_and_steps(&mut figures, report, segment);
    document.folded("All figures", figures);
}

/// "gpulat: detect.py, 2026-01-01 12:00:00.000 UTC".
fn title(report: &Report) -> String {
    let loops = report.segments.iter().filter_map(|segment| segment.program.as_ref());
    let names = loops.map(|program| program.name.clone()).unique().take(3);
    let device = report.segments.iter().find_map(|segment| segment.device.as_ref()?.name.clone());
    let started = words::wall_clock(&report.source, Moment::START);
    let parts = names.chain(device).chain(report.source.detail.clone()).chain(started);
    format!("gpulat report: {}", parts.into_iter().join(", ")).trim_end_matches(": ").to_owned()
}
