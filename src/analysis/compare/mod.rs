//! Judges one run against another. `docs/compare.md` gives the rules.
//!
//! Two quiet runs differ by far more than their sample counts would allow, because the machine
//! differs from minute to minute. So a change counts only beyond that noise, and only when it
//! holds through the run.

pub mod devices;
mod differences;
mod figures;
mod loops;
mod misses;
mod noise;
pub mod odd_one_out;
mod parts;
mod sensitivity;
mod stalls;

use self::figures::FigureChanges;
use crate::model::{Nanos, SourceKind, Subject};
use crate::report::compare::{Comparison, Judgement, Reason, RunSummary, Verdict, Which};
use crate::report::{Report, SCHEMA, SegmentReport};

/// With less than this, two runs cannot be called the same.
const ENOUGH_SAMPLES: u64 = 200;
const ENOUGH_TIME: Nanos = Nanos::millis(900);

/// The verdict on one aspect.
#[derive(Clone)]
struct Change {
    verdict: Verdict,
    reason: Reason,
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
        a: summary(a),
        b: summary(b),
        devices: Vec::new(),
        parts: parts::between(a.segment, b.segment),
        differences: differences::between(a, b),
        doubts: [doubts("A", a.segment), doubts("B", b.segment)].concat(),
        warnings,
    }
}

fn doubts(name: &str, segment: &SegmentReport) -> Vec<String> {
    segment.all_doubts().iter().map(|doubt| format!("{name}: {doubt}")).collect()
}

pub fn judge(a: &SegmentReport, b: &SegmentReport) -> Judgement {
    let FigureChanges { pairs: figures, medians, tails } = figures::judge(a, b);
    if medians.is_empty() {
        let (verdict, reason, periods) =
            (Verdict::Inconclusive, Reason::NothingInCommon, Default::default());
        return Judgement { verdict, reason, figures, stalls: verdict, misses: None, periods };
    }
    let (stalls, stalls::StallChanges { unproven, periods, .. }) = stalls::judge(a, b);
    let misses = misses::judge(a, b);
    let aspects: Vec<&Change> =
        misses.iter().chain([&stalls]).chain(&medians).chain(&tails).collect();
    let enough = |run: &SegmentReport| run.samples >= ENOUGH_SAMPLES && run.measured >= ENOUGH_TIME;
    let decided = match misses.as_ref().filter(|misses| misses.is_decisive()) {
        Some(misses) => Some(by_misses(misses, &aspects)),
        None => by_weight(&medians, &tails, &stalls),
    };
    let open = aspects.iter().find(|change| change.verdict == Verdict::Inconclusive);
    let (mut verdict, mut reason) = decided.unwrap_or_else(|| match open {
        _ if !(enough(a) && enough(b)) => (Verdict::Inconclusive, Reason::TooShort),
        Some(open) => (Verdict::Inconclusive, Reason::WithinNoise(open.reason.clone().into())),
        None => (Verdict::Same, Reason::NoDifference),
    });
    let decisive = aspects.iter().filter(|change| change.verdict == verdict);
    let largest = decisive.map(|change| change.size).max().unwrap_or_default();
    // A stall that the seemingly worse run could not show may outweigh what it does show.
    let hidden = unproven.into_iter().next().filter(|unseen| {
        verdict == Verdict::Inconclusive || unseen.verdict != verdict && largest < unseen.size / 2
    });
    let doubted =
        [(a, Which::A), (b, Which::B)].into_iter().find(|(run, _)| !run.doubts.is_empty());
    let doubt = doubted.map(|(_, which)| Reason::Doubtful(which));
    let doubt = doubt.or(hidden.map(|unseen| unseen.reason)).or_else(|| unfinished(a, b, verdict));
    if let Some(doubt) = doubt {
        let decided = matches!(verdict, Verdict::Better | Verdict::Worse);
        (verdict, reason) =
            (Verdict::Inconclusive, if decided { reason.but(doubt) } else { doubt });
    }
    let (stalls, misses) = (stalls.verdict, misses.map(|misses| misses.verdict));
    Judgement { verdict, reason, figures, stalls, misses, periods }
}

/// Launches without an end are in no figure, so a run that has more of them only seems as good.
fn unfinished(a: &SegmentReport, b: &SegmentReport, verdict: Verdict) -> Option<Reason> {
    let share = |run: &SegmentReport| run.unfinished as f64 / run.samples.max(1) as f64;
    let (low, high) = (share(a).min(share(b)), share(a).max(share(b)));
    (high > noise::OTHER_STALLS * low && verdict != direction(share(b) > share(a)))
        .then_some(Reason::Unfinished([a.unfinished, b.unfinished]))
}

/// Whoever gives a deadline has said what matters most.
fn by_misses(misses: &Change, aspects: &[&Change]) -> (Verdict, Reason) {
    let opposed = aspects.iter().find(|one| one.is_decisive() && one.verdict != misses.verdict);
    let though =
        |other: &&Change| Reason::Though([misses, other].map(|it| it.reason.clone()).into());
    (misses.verdict, opposed.map_or_else(|| misses.reason.clone(), though))
}

/// `None` if no aspect is decisive.
fn by_weight(medians: &[Change], tails: &[Change], stalls: &Change) -> Option<(Verdict, Reason)> {
    let all = [stalls].into_iter().chain(medians).chain(tails);
    let mut decisive: Vec<&Change> = all.filter(|change| change.is_decisive()).collect();
    if stalls.is_decisive() && decisive.iter().any(|other| other.verdict != stalls.verdict) {
        let opposed = decisive.iter().filter(|other| other.verdict != stalls.verdict);
        let largest = opposed.map(|change| change.size).max().unwrap_or_default();
        let shift = medians.iter().filter(|one| one.is_decisive()).map(|one| one.size).max();
        if shift >= Some(stalls.size / 2) {
            // Where every launch is as slow as a stall was, none stands out any more.
            decisive.remove(0);
        } else if stalls.size >= largest * 20 {
            decisive.truncate(1);
        }
    }
    let first = decisive.first()?;
    Some(match decisive.iter().find(|other| other.verdict != first.verdict) {
        Some(other) => (Verdict::Inconclusive, first.reason.clone().but(other.reason.clone())),
        None => {
            // A tail that moved far more than the median is the better reason.
            let tail =
                tails.first().filter(|tail| tail.is_decisive() && tail.size > first.size * 2);
            let tail = tail.filter(|_| !stalls.is_decisive());
            (first.verdict, tail.unwrap_or(first).reason.clone())
        }
    })
}

fn summary(run: &Run) -> RunSummary {
    let segment = run.segment;
    RunSummary {
        name: run.name.to_owned(),
        source: run.report.source.clone(),
        segment: segment.id,
        subject: segment.subject,
        samples: segment.samples,
        measured: segment.measured,
        stalls: segment.stalls.count,
        time_lost: segment.stalls.time_lost,
        share_lost: segment.share_lost(),
        deadline: segment.deadline,
    }
}

/// The verdict on B.
fn direction(b_is_higher: bool) -> Verdict {
    if b_is_higher { Verdict::Worse } else { Verdict::Better }
}
