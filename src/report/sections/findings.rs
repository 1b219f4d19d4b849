//! Causes, with their culprits, their evidence and their fixes.

use itertools::Itertools;

use super::room::Room;
use super::{answer, overview};
use crate::model::Nanos;
use crate::model::text::counted;
use crate::report::document::Document;
use crate::report::{Finding, Report, SegmentReport};

/// In a list of names, the rest are only counted.
const MOST_NAMED: usize = 4;

/// The findings of all segments. One that several segments share is given once.
pub fn of_report(document: &mut Document, report: &Report, room: &Room) {
    let (all, judged) = (merged(report), answer::judged(report, room));
    for (index, Merged { finding, segments, time_lost }) in
        all.iter().enumerate().take(room.findings)
    {
        let mut card = Document::default();
        let is_said = judged.iter().any(|segment| {
            segment.id == segments[0].id
                && segment
                    .diagnosis
                    .verdict
                    .to_lowercase()
                    .contains(&finding.summary.to_lowercase())
        });
        let titles: Vec<_> = segments.iter().map(|it| overview::title(it, report)).collect();
        let is_shared = segments.len() > 1;
        if room.repeats || !is_said {
            let whose = if is_shared { format!("{}: ", titles[0]) } else { String::new() };
            card.remark(&(whose + &finding.summary));
        }
        if report.segments.len() > 1 {
            card.field("In", &titles[0]);
            card.list_field("Also in", Some(some_of(&titles[1..])).filter(|it| !it.is_empty()));
        }
        let small_print = index < room.small_print;
        let earlier = all[..index].iter().map(|it| it.finding).find(|it| it.fix == finding.fix);
        fields(&mut card, finding, room, earlier, small_print);
        document.card(&title(finding, *time_lost, is_shared), card);
    }
    if let Some(rest @ [_, ..]) = all.get(room.findings..) {
        let causes = rest.iter().map(|it| it.finding.cause).unique().join(", ");
        let more = counted(rest.len() as u64, "more finding", "more findings");
        document.space();
        document.paragraph(&format!("{more}, left out here: {causes}."));
    }
}

/// The findings of one segment, each in whole.
pub fn of_segment(document: &mut Document, segment: &SegmentReport) {
    for finding in &segment.diagnosis.findings {
        let mut card = Document::default();
        card.remark(&finding.summary);
        fields(&mut card, finding, &Room::FULL, None, true);
        document.card(&title(finding, finding.time_lost, false), card);
    }
}

/// What to try for trouble whose cause is open. Among several segments it names those that it is
/// for, since it may follow the finding of another.
pub fn advice(document: &mut Document, report: &Report, room: &Room) {
    let mut open = answer::judged(report, room);
    open.retain(|segment| !segment.diagnosis.next_steps.is_empty());
    let titles: Vec<_> = open.iter().map(|it| overview::title(it, report)).collect();
    let whose = (report.segments.len() > 1).then(|| format!(" for {}", some_of(&titles)));
    let steps = open.iter().flat_map(|segment| &segment.diagnosis.next_steps);
    let heading = format!("Try next{}", whose.unwrap_or_default());
    document.bullets(&heading, steps.unique().take(room.advice));
}

pub fn ruled_out(document: &mut Document, segment: &SegmentReport) {
    document.bullets("Ruled out", &segment.diagnosis.ruled_out);
}

pub fn is_it_normal(document: &mut Document, segment: &SegmentReport) {
    if let Some(reference) = segment.reference() {
        document.heading("Is this normal?");
        document.remark(reference);
    }
}

/// A finding with the segments that have it.
struct Merged<'a> {
    /// That of the first segment.
    finding: &'a Finding,
    segments: Vec<&'a SegmentReport>,
    /// The sum over the segments.
    time_lost: Option<Nanos>,
}

/// The worst finding of each segment comes before the second of any.
fn merged(report: &Report) -> Vec<Merged<'_>> {
    let ranked = answer::by_urgency(report).into_iter().flat_map(|segment| {
        segment.diagnosis.findings.iter().enumerate().map(move |(rank, it)| (rank, it, segment))
    });
    let mut merged: Vec<Merged> = Vec::new();
    for (_, finding, segment) in ranked.sorted_by_key(|&(rank, ..)| rank) {
        let time_lost = finding.time_lost;
        match merged.iter_mut().find(|other| are_one(finding, other.finding)) {
            Some(other) => {
                other.segments.push(segment);
                other.time_lost = other.time_lost.zip(time_lost).map(|(sum, more)| sum + more);
            }
            None => merged.push(Merged { finding, segments: vec![segment], time_lost }),
        }
    }
    merged
}

/// Whether they have the same cause, confidence, culprit and fix.
fn are_one(one: &Finding, other: &Finding) -> bool {
    let code = |finding: &Finding| finding.code.first().map(|code| code.place.clone());
    let kernel = |finding: &Finding| finding.kernels.first().map(|kernel| kernel.name.clone());
    (one.cause, &one.fix, &one.processes) == (other.cause, &other.fix, &other.processes)
        && one.confidence == other.confidence
        && (code(one), kernel(one)) == (code(other), kernel(other))
}

fn title(finding: &Finding, time_lost: Option<Nanos>, is_a_sum: bool) -> String {
    let in_all = if is_a_sum { " in all" } else { "" };
    let lost = time_lost.map(|lost| format!(", {lost} lost{in_all}")).unwrap_or_default();
    format!("Finding: {} ({}{lost})", finding.cause, finding.confidence)
}

/// `earlier` is a finding above with the same fix.
fn fields(
    card: &mut Document,
    finding: &Finding,
    room: &Room,
    earlier: Option<&Finding>,
    small_print: bool,
) {
    let culprits = finding.culprits();
    for (label, names) in &culprits {
        card.list_field(label, names.iter().take(room.culprits));
    }
    // In the short report, a culprit stands in for the evidence.
    if room.repeats || culprits.iter().all(|(_, names)| names.is_empty()) && finding.code.is_empty()
    {
        card.list_field("Evidence", finding.evidence.iter().take(room.evidence));
    }
    if let Some(earlier) = earlier {
        return card.field("Fix", &format!("The same as for {} above", earlier.cause));
    }
    card.field("Fix", &finding.fix);
    card.list_field("Side effects", finding.side_effects.iter().filter(|_| small_print));
    card.list_field("Undo", finding.undo.iter().filter(|_| small_print));
}

fn some_of(names: &[String]) -> String {
    let rest = names.len().checked_sub(MOST_NAMED).filter(|&rest| rest > 0);
    let more = rest.map(|rest| format!("{rest} more"));
    // The names have commas of their own.
    names.iter().take(MOST_NAMED).cloned().chain(more).join("; ")
}
