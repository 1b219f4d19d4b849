//! What every form of the report begins with: the verdicts, and all that puts them in doubt.

use std::cmp::Reverse;

use itertools::Itertools;

use super::room::Room;
use super::{overview, stalls, tegrastats};
use crate::model::text::{counted, grouped, listed};
use crate::report::budget::{self, BudgetResult};
use crate::report::document::Document;
use crate::report::{Report, SegmentReport, Status};

/// Those in trouble first, and otherwise in the report's order.
pub fn by_urgency(report: &Report) -> Vec<&SegmentReport> {
    let segments = report.segments.iter().map(AsRef::as_ref);
    segments.sorted_by_key(|segment| Reverse(segment.diagnosis.status == Status::Trouble)).collect()
}

/// The segments whose verdicts are given. Where some are in trouble, the others' can wait
/// for the full report.
pub fn judged<'a>(report: &'a Report, room: &Room) -> Vec<&'a SegmentReport> {
    let mut segments = by_urgency(report);
    segments.retain(|segment| overview::is_major(segment, &report.segments));
    let troubled = segments.iter().filter(|it| it.diagnosis.status == Status::Trouble).count();
    if troubled > 0 && room.verdicts < Room::FULL.verdicts {
        segments.truncate(troubled);
    }
    segments.truncate(room.verdicts);
    segments
}

pub fn write(document: &mut Document, report: &Report, budgets: &[BudgetResult], room: &Room) {
    overview::say_if_simulated(document, report);
    let judged = judged(report, room);
    verdicts(document, report, &judged);
    for segment in &judged {
        stalls::stopped_by(document, &report.source, segment);
    }
    let warnings = &report.warnings[..report.warnings.len().min(room.warnings)];
    let more_warnings = (report.warnings.len() - warnings.len()) as u64;
    // A warning tells of each missing part, so those are listed only when warnings are left out.
    let missing = report.missing.iter().filter(|_| more_warnings > 0).cloned();
    document.bullets("In doubt", doubts(report, &judged).into_iter().chain(missing));
    document.bullets("Budgets", budget_lines(report, budgets, room));
    let more = (more_warnings > 0).then(|| {
        format!("{} left out here.", counted(more_warnings, "warning is", "warnings are"))
    });
    document.warnings(&warnings.iter().cloned().chain(more).collect::<Vec<_>>());
}

fn verdicts(document: &mut Document, report: &Report, judged: &[&SegmentReport]) {
    if report.segments.is_empty() {
        let readings = report.tegrastats.as_deref().map(tegrastats::in_words);
        document.verdict(Status::Undecided, None, readings.as_deref().unwrap_or(overview::NOTHING));
    }
    for segment in judged {
        let about = (report.segments.len() > 1).then(|| overview::title(segment, report));
        document.verdict(segment.diagnosis.status, about, &segment.diagnosis.verdict);
    }
    let is_trouble = |segment: &SegmentReport| segment.diagnosis.status == Status::Trouble;
    let troubled = report.segments.iter().filter(|it| is_trouble(it)).count();
    let unsaid = troubled - judged.iter().filter(|it| is_trouble(it)).count();
    if unsaid > 0 {
        document.paragraph(&format!(
            "{} trouble too.",
            counted(unsaid as u64, "more has", "more have")
        ));
    }
}

/// The doubts that no verdict above has given, each once, with the segments that it concerns.
pub fn doubts(report: &Report, judged: &[&SegmentReport]) -> Vec<String> {
    let of_segment = |segment: &SegmentReport| {
        let is_judged = judged.iter().any(|other| other.id == segment.id);
        let doubts = if is_judged { segment.doubts_beyond_verdict() } else { segment.all_doubts() };
        doubts.into_iter().map(|doubt| (doubt, segment.id.0)).collect::<Vec<_>>()
    };
    let all = report.segments.iter().flat_map(|segment| of_segment(segment)).into_group_map();
    let line = |(doubt, ids): (String, Vec<u32>)| match ids.len() {
        _ if report.segments.len() == 1 => doubt,
        1 => format!("Segment {}: {doubt}", listed(ids)),
        _ => format!("Segments {}: {doubt}", listed(ids)),
    };
    all.into_iter().sorted_by(|a, b| (&a.1, &a.0).cmp(&(&b.1, &b.0))).map(line).collect()
}

fn budget_lines(report: &Report, budgets: &[BudgetResult], room: &Room) -> Vec<String> {
    let is_met = |result: &&BudgetResult| result.status == budget::Status::Met;
    let met = budgets.iter().filter(is_met).count();
    let lists_met = met <= room.met_budgets.max(1);
    let lines = budgets.iter().filter(|result| lists_met || !is_met(result));
    let lines = lines.map(|result| result.in_words(report.segments.len() > 1));
    let sum = format!("met: {} of {}", grouped(met as u64), grouped(budgets.len() as u64));
    lines.chain((!lists_met).then_some(sum)).collect()
}
