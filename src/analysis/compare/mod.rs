//! Judges one run against another. `docs/compare.md` gives the rules.
//!
//! Two quiet runs differ by far more than their sample counts would allow, because the machine
//! differs from minute to minute. So a change counts only beyond that noise, and only when it
//! holds through the run.

pub mod devices;
mod differences;
mod figures;
mod sensitivity;
mod stalls;

use crate::model::text::grouped;
use crate::model::{Nanos, SourceKind, Subject};
use crate::report::compare::{Comparison, Judgement, Side, Verdict};
use crate::report::{Report, SCHEMA, SegmentReport};

/// With less than this, two runs cannot be called the same.
const ENOUGH_SAMPLES: u64 = 200;
const ENOUGH_TIME: Nanos = Nanos::millis(900);

/// The verdict on one aspect.
#[derive(Clone)]
struct Change {
    verdict: Verdict,
    reason: String,
    /// How much longer a launch that it affects takes.
    size: Nanos,
}

impl Change {
    fn is_decisive(&self) -> bool {
        matches!(self.verdict, Verdict::Better | Verdict::Worse)
    }
}

/// One side of a comparison.
pub struct Run<'a> {
    pub name: &'a str,
    pub report: &'a Report,
    pub segment: &'a SegmentReport,
}

pub fn compare(a: &Run, b: &Run) -> Comparison {
    let mut warnings = Vec::new();
    for (letter, run) in [("A", a), ("B", b)] {
        warnings.extend(run.report.warnings.iter().map(|text| format!("{letter}: {text}")));
    }
    let simulated = |run: &Run| run.report.source.kind == SourceKind::Simulated;
    if simulated(a) != simulated(b) {
        warnings.push("one run is simulated and the other is not".to_owned());
    }
    if (a.segment.subject == Subject::Trace) != (b.segment.subject == Subject::Trace) {
        warnings.push("only one run is a profiler's trace, and profilers slow launches".to_owned());
    }
    Comparison {
        schema: SCHEMA,
        judgement: judge(a.segment, b.segment),
        a: side(a),
        b: side(b),
        devices: Vec::new(),
        differences: differences::between(a, b),
        warnings,
    }
}

pub fn judge(a: &SegmentReport, b: &SegmentReport) -> Judgement {
    let (figures, medians, tails) = figures::judge(a, b);
    if medians.is_empty() {
        let (verdict, reason) = (Verdict::Inconclusive, "the two have no metric in common".into());
        return Judgement {
            verdict,
            reason,
            figures,
            stalls: verdict,
            periods: Default::default(),
        };
    }
    let (stalls, stalls::StallChanges { unproven, periods, .. }) = stalls::judge(a, b);
    let enough = |run: &SegmentReport| run.samples >= ENOUGH_SAMPLES && run.measured >= ENOUGH_TIME;
    let (mut verdict, mut reason) = weigh(&medians, &tails, &stalls, enough(a) && enough(b));
    let decisive = medians.iter().chain([&stalls]).filter(|change| change.verdict == verdict);
    let largest = decisive.map(|change| change.size).max().unwrap_or_default();
    // A stall that the seemingly worse run could not show may outweigh what it does show.
    let hidden = unproven.into_iter().next().filter(|unseen| {
        verdict == Verdict::Inconclusive || unseen.verdict != verdict && largest < unseen.size / 2
    });
    if let Some(doubt) = hidden.map(|unseen| unseen.reason).or_else(|| unfinished(a, b, verdict)) {
        let decided = matches!(verdict, Verdict::Better | Verdict::Worse);
        reason = if decided { format!("{reason}, but {doubt}") } else { doubt };
        verdict = Verdict::Inconclusive;
    }
    Judgement { verdict, reason, figures, stalls: stalls.verdict, periods }
}

/// Launches without an end are in no figure, so a run that has more of them only seems as good.
fn unfinished(a: &SegmentReport, b: &SegmentReport, verdict: Verdict) -> Option<String> {
    let share = |run: &SegmentReport| run.unfinished as f64 / run.samples.max(1) as f64;
    let (low, high) = (share(a).min(share(b)), share(a).max(share(b)));
    (high > 1.5 * low && verdict != direction(share(b) > share(a)).0).then(|| {
        let (a, b) = (grouped(a.unfinished), grouped(b.unfinished));
        format!("launches that never finished number {a} in A and {b} in B")
    })
}

fn weigh(medians: &[Change], tails: &[Change], stalls: &Change, enough: bool) -> (Verdict, String) {
    let all = || [stalls].into_iter().chain(medians).chain(tails);
    let mut decisive: Vec<&Change> = all().filter(|change| change.is_decisive()).collect();
    let shift = medians.iter().filter(|one| one.is_decisive()).map(|one| one.size).max();
    let opposed = |change: &Change| decisive.iter().any(|other| other.verdict != change.verdict);
    if stalls.is_decisive() && opposed(stalls) {
        let others = decisive[1..].iter().map(|change| change.size).max().unwrap_or_default();
        if shift.is_some_and(|shift| shift >= stalls.size / 2) {
            // Where every launch is as slow as a stall was, none stands out any more.
            decisive.remove(0);
        } else if stalls.size >= others * 20 {
            decisive.truncate(1);
        }
    }
    if let Some(first) = decisive.first() {
        return match decisive.iter().find(|other| other.verdict != first.verdict) {
            Some(other) => {
                (Verdict::Inconclusive, format!("{}, but {}", first.reason, other.reason))
            }
            None => (first.verdict, first.reason.clone()),
        };
    }
    match all().find(|change| change.verdict == Verdict::Inconclusive) {
        _ if !enough => {
            (Verdict::Inconclusive, "a run is too short; measure for longer".to_owned())
        }
        Some(open) => {
            let advice = "which two runs of the same thing can do; repeat both, for longer";
            (Verdict::Inconclusive, format!("{}, {advice}", open.reason))
        }
        None => (Verdict::Same, "they differ no more than two runs of the same thing".to_owned()),
    }
}

fn side(run: &Run) -> Side {
    let segment = run.segment;
    Side {
        name: run.name.to_owned(),
        source: run.report.source.clone(),
        segment: segment.id,
        samples: segment.samples,
        measured: segment.measured,
        stalls: segment.stalls.count,
        time_lost: segment.stalls.time_lost,
        share_lost: segment.share_lost(),
    }
}

/// The verdict on B, and the verb for it.
fn direction(b_is_higher: bool) -> (Verdict, &'static str) {
    if b_is_higher { (Verdict::Worse, "rose") } else { (Verdict::Better, "fell") }
}
