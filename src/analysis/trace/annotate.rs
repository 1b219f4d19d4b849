//! Adds what only a trace can show to a segment's report.

use std::cmp::Reverse;

use super::findings::{self, Case, periodic};
use crate::analysis::causes::missed_deadline;
use crate::model::text::counted;
use crate::model::trace::{Culprit, Format, TraceFacts};
use crate::model::{Nanos, Phase};
use crate::report::trace::TraceSummary;
use crate::report::{Cause, Period, SegmentReport, StallPattern};

/// The segment already has the diagnosis that its samples alone give.
pub fn annotate(segment: &mut SegmentReport, facts: &TraceFacts) {
    segment.trace = Some(TraceSummary(facts.overview.clone()));
    drop_own_rhythms(segment, facts);
    add_interruptions(segment, facts);
    segment.notes.extend(notes(facts));

    let mut found = findings::all(&Case { segment, facts });
    let diagnosis = &mut segment.diagnosis;
    found.extend(diagnosis.findings.drain(..).filter(|one| !findings::CAUSES.contains(&one.cause)));
    found.sort_by_key(|finding| Reverse((finding.time_lost, finding.confidence)));
    diagnosis.findings = found;
    let open = [Culprit::Queue, Culprit::Call, Culprit::Ioctl, Culprit::Interruption];
    if !facts.clues.iter().any(|clue| open.contains(&clue.culprit)) {
        (diagnosis.ruled_out, diagnosis.next_steps) = (Vec::new(), Vec::new());
    }
    let misses = missed_deadline(segment);
    segment.diagnosis.alarming = misses.is_some();
    let parts: Vec<_> = [verdict(segment, facts)].into_iter().chain(misses).collect();
    segment.diagnosis.verdict = parts.join("; ");
}

/// A period that equals the program's own step says nothing about the world outside it.
fn drop_own_rhythms(segment: &mut SegmentReport, facts: &TraceFacts) {
    let has =
        |culprit| facts.clues.iter().any(|clue| clue.culprit == culprit && clue.launches >= 4);
    let is_own = |period: &mut Period| {
        let evident = period.phase == Some(Phase::Call)
            && (has(Culprit::Allocation) || has(Culprit::Profiler));
        !evident && facts.rhythms.iter().any(|&rhythm| alike(rhythm, period.period, 0.01))
    };
    for period in segment.periods.extract_if(.., is_own).filter(|period| !period.harmless) {
        segment.notes.push(format!(
            "{}. That is the rhythm of the program's own loop, so it is not listed as a period.",
            periodic(&period)
        ));
    }
    if segment.stalls.pattern == StallPattern::Periodic
        && segment.periods.iter().all(|period| period.harmless)
    {
        segment.stalls.pattern = StallPattern::Irregular;
    }
}

/// An interrupted kernel makes no stall when no launch is waiting behind it.
fn add_interruptions(segment: &mut SegmentReport, facts: &TraceFacts) {
    let Some(found) = facts.interruptions else { return };
    let is_multiple =
        |period: &Period| (1..=4).any(|times| alike(found.period * times, period.period, 0.03));
    let known = |period: &Period| alike(found.period, period.period, 0.03) && !period.harmless;
    if segment.periods.iter().any(known) {
        return;
    }
    // The few turns of the rival that did make a stall may have suggested a multiple.
    segment.periods.retain(|period| period.phase != Some(Phase::Queue) || !is_multiple(period));
    segment.periods.push(Period {
        period: found.period,
        phase: Some(Phase::Exec),
        stall: found.typical,
        count: found.count,
        time_lost: found.time_lost,
        significance: found.significance,
        first: found.first,
        last: found.last,
        ..Period::default()
    });
    segment.periods.sort_by_key(|period| Reverse(period.time_lost));
    segment.stalls.pattern = StallPattern::Periodic;
}

fn alike(one: Nanos, other: Nanos, tolerance: f64) -> bool {
    (one - other).max(other - one) <= other.scaled(tolerance)
}

fn notes(facts: &TraceFacts) -> impl Iterator<Item = String> {
    let blind = (facts.format == Format::NsysCsv).then(|| {
        "This CSV has no streams, copies or other calls, so a wait behind a copy looks like one on \
         an idle GPU. The SQLite export has them."
            .to_owned()
    });
    let skewed = (facts.before_their_call > 0).then(|| {
        format!(
            "The profiler's clocks disagree: it has {} starting before the call does. Those count \
             as zero, and the others may be too short.",
            counted(facts.before_their_call, "kernel", "kernels")
        )
    });
    blind.into_iter().chain(skewed)
}

fn verdict(segment: &SegmentReport, facts: &TraceFacts) -> String {
    let findings = &segment.diagnosis.findings;
    let backlog = findings.iter().find(|finding| finding.cause == Cause::Backlog);
    let period = segment.periods.iter().find(|period| !period.harmless);
    // Beside a long queue, a slow first launch is no news.
    let worth_saying = Nanos::millis(1).max(segment.duration / 200);
    let loss = findings.first().filter(|first| {
        first.cause != Cause::Backlog
            && (backlog.is_none() || first.time_lost >= Some(worth_saying))
    });
    match (loss, period, backlog) {
        (Some(loss), _, _)
            if period.is_none_or(|period| loss.time_lost >= Some(period.time_lost)) =>
        {
            loss.summary.clone()
        }
        (_, Some(period), _) => periodic(period),
        (_, _, Some(backlog)) => backlog.summary.clone(),
        _ => quiet(segment, facts),
    }
}

fn quiet(segment: &SegmentReport, facts: &TraceFacts) -> String {
    let launches = counted(facts.overview.launches, "launch", "launches");
    match (segment.stalls.threshold, segment.stalls.worst.first()) {
        (None, _) => {
            format!("Too few launches to look for stalls: {launches}, first uses included")
        }
        (_, None) => format!("The trace shows no stalls in {launches}"),
        (_, Some(worst)) => format!(
            "The trace shows {} in {launches}, the longest {}",
            counted(segment.stalls.count, "scattered stall", "scattered stalls"),
            worst.length.with_digits(2)
        ),
    }
}
