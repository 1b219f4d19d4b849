//! Compares stalls. A rare one can decide, but not the few that any host has now and then.

use super::sight::{FEWEST_MEETINGS, handicap, keenness, margin, reach, too_rarely};
use super::{Change, direction};
use crate::analysis::order::quantile;
use crate::model::{Nanos, Phase};
use crate::report::compare::{PeriodChanges, Verdict};
use crate::report::text::words;
use crate::report::{Occasions, Period, SegmentReport};

/// Smaller stalls come and go between quiet runs.
const NOTABLE: Nanos = Nanos::micros(150);
/// How many times as often a host may stall in one quiet run as in another.
const HOST_NOISE: f64 = 2.5;
const CHANCE: f64 = 0.01;
/// Shares of the time: below the first a loss is nothing, and from the second it can decide.
const NEGLIGIBLE: f64 = 0.001;
const SUBSTANTIAL: f64 = 0.003;

/// Runs are only the same if they had a like chance to meet a stall of this size.
const TYPICAL: Nanos = Nanos::millis(1);

pub struct Outcome {
    pub change: Change,
    /// What would seem to have changed, had the run without the stall been able to show it.
    pub unseen: Option<Change>,
    pub periods: PeriodChanges,
}

pub fn judge(a: &SegmentReport, b: &SegmentReport) -> Outcome {
    let stayed = harmful(b).filter(|period| recurs_in(period, a)).cloned().collect();
    let mut periods = PeriodChanges { stayed, ..PeriodChanges::default() };
    let (mut changes, mut unseen) = (Vec::new(), None);
    for (own, other, came) in [(a, b, false), (b, a, true)] {
        for period in harmful(own).filter(|period| !recurs_in(period, other)) {
            let stall = format!("the stall of {}", words::period(period));
            let (notable, size) = (period.stall >= NOTABLE, period.stall);
            let absence = absence(period, own, other);
            let list = match absence {
                Absence::Unproven => &mut periods.undecided,
                _ if came => &mut periods.came,
                _ => &mut periods.went,
            };
            list.push(period.clone());
            if notable && absence == Absence::Clear {
                let reason = format!("{stall} {}", if came { "has appeared" } else { "is gone" });
                changes.push(Change { verdict: direction(came).0, reason, size });
            } else if notable && absence == Absence::Unproven {
                unseen = unseen.or_else(|| Some(one_sided(a, b, came, &stall, size, period.phase)));
            }
        }
    }
    let b_is_worse = b.share_lost() > a.share_lost();
    let (worse, better) = if b_is_worse { (b, a) } else { (a, b) };
    let (low, high) = (better.share_lost(), worse.share_lost());
    let (before, after) = (words::percent(a.share_lost()), words::percent(b.share_lost()));
    let lost = format!("time lost to stalls {} from {before} to {after}", direction(b_is_worse).1);
    let size = worse.stalls.time_lost / worse.stalls.count.max(1) as i64;
    if size >= NOTABLE && loses_steadily(worse, better, 1.0) {
        let met = worse.stalls.count as f64 * reach(worse, better, size) >= FEWEST_MEETINGS;
        let seen = keenness(worse, better, size).min(1.0);
        let phase = worse.stalls.by_phase.iter().max_by_key(|(_, share)| share.time_lost);
        let phase = phase.map(|(&phase, _)| phase);
        if met && size > margin(better, phase) && loses_steadily(worse, better, seen) {
            changes.push(Change { verdict: direction(b_is_worse).0, reason: lost.clone(), size });
        } else {
            let stalls = format!("as much as {} of the time lost to stalls", words::percent(high));
            unseen = unseen.or_else(|| Some(one_sided(a, b, b_is_worse, &stalls, size, phase)));
        }
    }
    changes.extend([false, true].into_iter().filter_map(|worse| frequency(a, b, worse)));

    let opposed = changes.iter().position(|other| other.verdict != changes[0].verdict);
    let open = |reason| Change { verdict: Verdict::Inconclusive, reason, size: Nanos::ZERO };
    let unproven = periods.went.iter().chain(&periods.came).chain(&periods.undecided).next();
    let duller = [(a, b, "B"), (b, a, "A")]
        .into_iter()
        .find(|(own, other, _)| keenness(own, other, TYPICAL) < 0.4);
    let mut change = match (opposed, unproven) {
        _ if a.stalls.threshold.is_none() || b.stalls.threshold.is_none() => open(lost),
        (Some(_), _) if high < 2.0 * low => {
            open(format!("one kind of stall replaced another, and {lost}"))
        }
        (Some(_), _) => {
            let net = direction(b_is_worse).0;
            changes.into_iter().find(|change| change.verdict == net).unwrap_or_else(|| open(lost))
        }
        _ if !changes.is_empty() => changes.swap_remove(0),
        (_, Some(period)) => open(format!("only one run shows {}", words::period(period))),
        _ if high < 1.5 * low || high < NEGLIGIBLE && !only_one_has_a_long_stall(a, b) => {
            Change { verdict: Verdict::Same, ..open(lost) }
        }
        _ => open(lost),
    };
    if let (false, None, Some((own, other, name))) = (change.is_decisive(), &unseen, duller) {
        let why = too_rarely(own, other);
        unseen = Some(open(format!("the stalls may differ: {name} {why}")));
    }
    if unseen.is_some() && !change.is_decisive() {
        change.verdict = Verdict::Inconclusive;
    }
    Outcome { change, unseen, periods }
}

fn one_sided(
    a: &SegmentReport,
    b: &SegmentReport,
    in_b: bool,
    what: &str,
    size: Nanos,
    phase: Option<Phase>,
) -> Change {
    let (own, other, why) = if in_b {
        ("B", "A", handicap(b, a, size, phase))
    } else {
        ("A", "B", handicap(a, b, size, phase))
    };
    let reason = format!("only {own} shows {what}, and {other} {why}");
    Change { verdict: direction(in_b).0, reason, size }
}

fn harmful(run: &SegmentReport) -> impl Iterator<Item = &Period> {
    run.periods.iter().filter(|period| !period.harmless)
}

fn recurs_in(period: &Period, run: &SegmentReport) -> bool {
    run.periods.iter().any(|other| match (period.every_launches, other.every_launches) {
        (Some(one), Some(other)) => one == other,
        _ => (period.period.as_f64() / other.period.as_f64() - 1.0).abs() < 0.03 && !other.harmless,
    })
}

#[derive(PartialEq)]
enum Absence {
    Clear,
    /// The period is absent, but stalls like its own are not.
    Replaced,
    Unproven,
}

/// A period counts as absent only from a run that would have shown its stalls.
fn absence(period: &Period, own: &SegmentReport, other: &SegmentReport) -> Absence {
    let chances = match period.every_launches {
        Some(_) => other.samples as f64 / own.samples as f64,
        None => {
            (other.measured.as_f64() / own.measured.as_f64()).min(reach(own, other, period.stall))
        }
    };
    let expected = period.count as f64 * chances;
    let alike = occasions(other, period.stall / 2, period.phase == Some(Phase::Queue)) as f64;
    let could_be = expected.min(other.measured.as_f64() / Occasions::APART.as_f64() / 2.0);
    if expected < FEWEST_MEETINGS || period.stall <= margin(other, period.phase) {
        Absence::Unproven
    } else if alike < could_be / 2.0 {
        Absence::Clear
    } else if expected >= 2.0 * FEWEST_MEETINGS && keenness(own, other, period.stall) >= 0.5 {
        Absence::Replaced
    } else {
        Absence::Unproven
    }
}

/// Whether stalls of some size come on clearly more occasions in one run.
fn frequency(a: &SegmentReport, b: &SegmentReport, b_is_worse: bool) -> Option<Change> {
    let (worse, better) = if b_is_worse { (b, a) } else { (a, b) };
    let kinds = Occasions::SIZES.into_iter().rev().flat_map(|size| [(size, true), (size, false)]);
    let visible = |&(size, on_gpu): &(Nanos, bool)| {
        [a, b].iter().all(|run| size > margin(run, on_gpu.then_some(Phase::Queue)))
    };
    kinds.filter(visible).find_map(|(size, on_gpu)| {
        let (many, few) = (occasions(worse, size, on_gpu), occasions(better, size, on_gpu));
        let odds = if on_gpu { 1.5 } else { HOST_NOISE } / reach(worse, better, size);
        let (verdict, verb) = direction(b_is_worse);
        let rate = |run: &SegmentReport| {
            60.0 * occasions(run, size, on_gpu) as f64 / run.measured.as_secs_f64()
        };
        let place = if on_gpu { " in queue" } else { "" };
        (binomial_tail(many, few, odds / (1.0 + odds)) < CHANCE).then(|| Change {
            verdict,
            reason: format!(
                "occasions with stalls of over {size}{place} {verb} from {:.0} to {:.0} a minute",
                rate(a),
                rate(b)
            ),
            size,
        })
    })
}

/// Whether one run loses more time throughout, even if only the part `seen` of its loss counts.
fn loses_steadily(worse: &SegmentReport, better: &SegmentReport, seen: f64) -> bool {
    let share = |run: &SegmentReport, rank: f64| {
        let measured = run.stalls.stretches.iter().filter(|stretch| stretch.usual.is_some());
        let mut lost: Vec<Nanos> = measured.map(|stretch| stretch.time_lost).collect();
        let stretch = run.measured.as_f64() / lost.len() as f64;
        Some(quantile(&mut lost, rank).filter(|_| lost.len() >= 4)?.as_f64() / stretch)
    };
    let periodic = harmful(worse).map(|period| period.time_lost).sum::<Nanos>();
    let noise = if periodic > worse.stalls.time_lost / 2 { 1.5 } else { HOST_NOISE };
    let shares = share(worse, 0.25).zip(share(better, 0.75));
    worse.share_lost() >= SUBSTANTIAL
        && worse.share_lost() * seen >= noise * better.share_lost()
        && shares.is_some_and(|(worse, better)| worse * seen > better)
}

fn only_one_has_a_long_stall(a: &SegmentReport, b: &SegmentReport) -> bool {
    let has = |run| occasions(run, Nanos::micros(500), false) > 0;
    has(a) != has(b)
}

/// For the largest of the counted sizes that is not above `size`.
fn occasions(run: &SegmentReport, size: Nanos, on_gpu: bool) -> u64 {
    let level = Occasions::SIZES.iter().rposition(|&level| level <= size).unwrap_or(0);
    let occasions = &run.stalls.occasions;
    if on_gpu { occasions.in_queue[level] } else { occasions.all[level] }
}

/// The chance of `few` or fewer failures among `many + few` trials that succeed with `chance`.
fn binomial_tail(many: u64, few: u64, chance: f64) -> f64 {
    let trials = (many + few) as f64;
    if !(chance > 0.0 && many as f64 > trials * chance) {
        return 1.0;
    }
    let mut log_term = trials * chance.ln();
    let mut sum = log_term.exp();
    for failures in 1..=few {
        let failures = failures as f64;
        log_term += ((trials - failures + 1.0) / failures * (1.0 - chance) / chance).ln();
        sum += log_term.exp();
    }
    sum
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_binomial_tail_is_exact() {
        assert!((binomial_tail(8, 2, 0.5) - 56.0 / 1024.0).abs() < 1e-12);
        assert_eq!(binomial_tail(0, 0, 0.5), 1.0);
        assert_eq!(binomial_tail(5, 0, f64::NAN), 1.0);
    }
}
