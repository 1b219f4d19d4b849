//! The one sentence that says what the probe saw.

use super::case::Case;
use super::evidence::{NOTABLE, Side};
use super::{baseline, words};
use crate::model::Nanos;
use crate::model::text::{counted, grouped};
use crate::report::{Confidence, Finding, SegmentReport};

/// A launch that has been out for this long is the news, whatever came before it.
const BLOCKED: Nanos = Nanos::millis(200);
/// Fewer launches cannot show that even one in a hundred is late.
const ENOUGH_SAMPLES: u64 = 100;

/// Absent when nothing is wrong.
pub fn alarm(case: &Case, findings: &[Finding]) -> Option<String> {
    let segment = case.segment;
    if let Some(blocked) = segment.blocked.filter(|blocked| blocked.so_far >= BLOCKED) {
        let (so_far, place) = (blocked.so_far.with_digits(2), words::place(Some(blocked.phase)));
        return Some(format!("A launch has been blocked for {so_far}{place}"));
    }
    // A loop can fail without a single stall, so each of these is said whatever the others say.
    let news = [
        stalls(case, findings).or_else(|| stop(case)),
        missed_deadline(segment),
        segment.shift.map(clause),
        segment.hole.map(clause),
        baseline::far_above(case, findings),
    ];
    let news = news.into_iter().flatten();
    news.reduce(|said, more| format!("{said}; {}", words::continuing(&more)))
}

fn stalls(case: &Case, findings: &[Finding]) -> Option<String> {
    let troubles = Side::ALL.into_iter().filter_map(|side| case.trouble(side));
    let trouble = troubles.max_by_key(|trouble| trouble.lost);
    let outweighs = |finding: &&Finding| trouble.is_none_or(|t| finding.time_lost >= Some(t.lost));
    if let Some(finding) = findings.first().filter(outweighs) {
        let partly = trouble.is_some_and(|trouble| case.is_partly_explained(trouble.side));
        return Some(format!("{}{}", finding.summary, culprits(finding, partly)));
    }
    let period = case.segment.periods.iter().find(|period| !period.harmless);
    trouble.map(|trouble| words::stalls(&trouble)).or_else(|| period.map(words::periodic))
}

fn stop(case: &Case) -> Option<String> {
    let stall = case.segment.stopped_by?;
    Some(format!("Stopped by a launch that took {}{}", stall.length, words::place(stall.phase)))
}

pub fn missed_deadline(segment: &SegmentReport) -> Option<String> {
    let deadline = segment.deadline.filter(|deadline| deadline.misses > 0)?;
    let (misses, cycles) = (grouped(deadline.misses), counted(deadline.cycles, "cycle", "cycles"));
    Some(format!("{misses} of {cycles} missed the deadline of {}", deadline.limit))
}

fn clause(note: impl ToString) -> String {
    note.to_string().trim_end_matches('.').to_owned()
}

fn culprits(finding: &Finding, partly: bool) -> String {
    if finding.confidence != Confidence::Confirmed || finding.processes.is_empty() {
        return String::new();
    }
    let names: Vec<_> = finding.processes.iter().map(|p| words::named(&p.name, p.pid)).collect();
    format!(", {}caused by {}", if partly { "partly " } else { "" }, names.join(" and "))
}

pub fn quiet(case: &Case) -> String {
    let segment = case.segment;
    if segment.stalls.threshold.is_none() || segment.samples < ENOUGH_SAMPLES {
        return format!("Too few samples to judge: {}", grouped(segment.samples));
    }
    let seen = seen(case);
    if case.knobs().is_none() {
        return format!("The file shows {seen}");
    }
    let saw = match case.sparse_rate() {
        Some(rate) => format!("The rate is too low to judge: at {rate:.1} Hz, the probe met"),
        None => "The probe saw".to_owned(),
    };
    format!("{saw} {seen}; that does not clear your application")
}

/// The stalls that make no finding. The count is the report's own, so the two cannot disagree.
fn seen(case: &Case) -> String {
    let stalls = &case.segment.stalls;
    let Some(worst) = stalls.worst.first() else { return "no stalls".to_owned() };
    let (count, longest) = (grouped(stalls.count), worst.length.with_digits(2));
    let place = words::place(worst.phase);
    match stalls.threshold {
        _ if stalls.count == 1 => format!("one stall of {longest}{place}"),
        Some(threshold) if stalls.count > case.segment.samples / 100 => {
            format!("{count} stalls over {threshold}, the longest {longest}{place}")
        }
        _ if worst.excess < NOTABLE => format!("{count} brief stalls of up to {longest}"),
        _ => format!("{count} scattered stalls, the longest {longest}{place}"),
    }
}
