//! Compares stalls. A rare one can decide, but not the few that any host has now and then.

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

pub fn judge(a: &SegmentReport, b: &SegmentReport) -> (Change, PeriodChanges) {
    let periods = PeriodChanges {
        came: harmful(b).filter(|period| !recurs_in(period, a)).cloned().collect(),
        went: harmful(a).filter(|period| !recurs_in(period, b)).cloned().collect(),
        stayed: harmful(b).filter(|period| recurs_in(period, a)).cloned().collect(),
    };
    let b_is_worse = b.share_lost() > a.share_lost();
    let (low, high) = (a.share_lost().min(b.share_lost()), a.share_lost().max(b.share_lost()));
    let (before, after) = (words::percent(a.share_lost()), words::percent(b.share_lost()));
    let lost = format!("time lost to stalls {} from {before} to {after}", direction(b_is_worse).1);
    let steady = steady_loss(a, b, b_is_worse).map(|size| Change {
        verdict: direction(b_is_worse).0,
        reason: lost.clone(),
        size,
    });
    let went = periods.went.iter().filter_map(|period| period_change(period, a, b, false));
    let came = periods.came.iter().filter_map(|period| period_change(period, b, a, true));
    let mut changes: Vec<Change> = went.chain(came).chain(steady).collect();
    changes.extend([false, true].into_iter().filter_map(|worse| frequency(a, b, worse)));

    let opposed = changes.iter().position(|other| other.verdict != changes[0].verdict);
    let open = |reason| Change { verdict: Verdict::Inconclusive, reason, size: Nanos::ZERO };
    let unproven = periods.went.first().or(periods.came.first());
    let change = match (opposed, unproven) {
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
    (change, periods)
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

/// A period counts as absent only from a run that would have shown its stalls.
fn period_change(
    period: &Period,
    own: &SegmentReport,
    other: &SegmentReport,
    came: bool,
) -> Option<Change> {
    let chances =
        (other.measured.as_f64() / own.measured.as_f64()).min(reach(own, other, period.stall));
    let expected = period.count as f64 * chances;
    let alike = occasions(other, period.stall / 2, period.phase == Some(Phase::Queue)) as f64;
    let could_be = expected.min(other.measured.as_f64() / Occasions::APART.as_f64() / 2.0);
    let absent = expected >= 5.0 && alike < could_be / 2.0;
    let verb = if came { "has appeared" } else { "is gone" };
    (absent && period.stall >= NOTABLE && period.stall > margin(other)).then(|| Change {
        verdict: direction(came).0,
        reason: format!("the stall of {} {verb}", words::period(period)),
        size: period.stall,
    })
}

/// How many stalls of this size `other` would meet for each one that `own` meets.
fn reach(own: &SegmentReport, other: &SegmentReport, size: Nanos) -> f64 {
    let met = |run: &SegmentReport| {
        (run.rate_hz.unwrap_or(0.0) * size.as_secs_f64()).min(1.0) * run.measured.as_f64()
    };
    met(other) / met(own).max(1.0)
}

/// Whether stalls of some size come on clearly more occasions in one run.
fn frequency(a: &SegmentReport, b: &SegmentReport, b_is_worse: bool) -> Option<Change> {
    let (worse, better) = if b_is_worse { (b, a) } else { (a, b) };
    let visible =
        Occasions::SIZES.into_iter().rev().filter(|&size| size > margin(a).max(margin(b)));
    visible.flat_map(|size| [(size, true), (size, false)]).find_map(|(size, on_gpu)| {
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
                "stalls of over {size}{place} {verb} from {:.0} to {:.0} times a minute",
                rate(a),
                rate(b)
            ),
            size,
        })
    })
}

/// The typical stall of the run that loses more time throughout, if one does.
fn steady_loss(a: &SegmentReport, b: &SegmentReport, b_is_worse: bool) -> Option<Nanos> {
    let (worse, better) = if b_is_worse { (b, a) } else { (a, b) };
    let share = |run: &SegmentReport, rank: f64| {
        let measured = run.stalls.stretches.iter().filter(|stretch| stretch.usual.is_some());
        let mut lost: Vec<Nanos> = measured.map(|stretch| stretch.time_lost).collect();
        let stretch = run.measured.as_f64() / lost.len() as f64;
        Some(quantile(&mut lost, rank).filter(|_| lost.len() >= 4)?.as_f64() / stretch)
    };
    let size = worse.stalls.time_lost / worse.stalls.count.max(1) as i64;
    let periodic = harmful(worse).map(|period| period.time_lost).sum::<Nanos>();
    let noise = if periodic > worse.stalls.time_lost / 2 { 1.5 } else { HOST_NOISE };
    let clear = worse.share_lost() >= SUBSTANTIAL.max(noise * better.share_lost());
    (clear && size >= NOTABLE && share(worse, 0.25)? > share(better, 0.75)?).then_some(size)
}

fn only_one_has_a_long_stall(a: &SegmentReport, b: &SegmentReport) -> bool {
    let has = |run| occasions(run, Nanos::micros(500), false) > 0;
    has(a) != has(b)
}

/// How far above the usual a launch must be for this run to call it a stall.
fn margin(run: &SegmentReport) -> Nanos {
    run.stalls.threshold.unwrap_or_default() - run.stalls.usual.unwrap_or_default()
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
