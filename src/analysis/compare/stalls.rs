//! Compares stalls in three ways: a period came or went, the time lost to them changed, or they
//! became more or less frequent. The few that any host has now and then decide nothing.

use super::noise::{HOST_STALLS, OTHER_STALLS};
use super::sensitivity::{Contrast, FEWEST_MEETINGS, margin};
use super::{Change, direction};
use crate::analysis::statistics::{is_more_frequent, quantile};
use crate::model::{Nanos, Phase};
use crate::report::compare::{PeriodChanges, Reason, Unproven, Verdict, Which};
use crate::report::{Occasions, Period, SegmentReport, Stall};

/// Shares of the time: below the first a loss is nothing, and from the second it can decide.
const NEGLIGIBLE: f64 = 0.001;
const SUBSTANTIAL: f64 = 0.003;
/// Runs are only the same if they had a like chance to meet a stall of this size.
const TYPICAL: Nanos = Nanos::millis(1);

#[derive(Default)]
pub struct StallChanges {
    proven: Vec<Change>,
    /// What would have changed, had the run without the stalls been able to show them.
    pub unproven: Vec<Change>,
    pub periods: PeriodChanges,
}

/// The verdict on the stalls, and what it stands on.
pub fn judge(a: &SegmentReport, b: &SegmentReport) -> (Change, StallChanges) {
    let mut changes = StallChanges::default();
    changes.periods.stayed = harmful(b).filter(|period| recurs_in(period, a)).cloned().collect();
    let (before, after) = (a.share_lost(), b.share_lost());
    let (net, lost) = (direction(after > before), Reason::TimeLost([before, after]));
    let both = Contrast::both_ways(a, b);
    both.into_iter().for_each(|contrast| changes.in_periods(contrast));
    changes.in_time_lost(both[usize::from(after > before)], &lost);
    changes.proven.extend(both.into_iter().filter_map(in_frequency));

    let open = |reason| Change { verdict: Verdict::Inconclusive, reason, size: Nanos::ZERO };
    let StallChanges { proven, unproven, periods } = &mut changes;
    let (low, high) = (before.min(after), before.max(after));
    let opposed = proven.iter().any(|other| other.verdict != proven[0].verdict);
    let one_sided = periods.went.iter().chain(&periods.came).chain(&periods.undecided).next();
    let long = TYPICAL.max(a.median().min(b.median()).unwrap_or_default());
    let has_a_long_one = |run| occasions(run, long, false) > 0;
    let negligible = high < NEGLIGIBLE && has_a_long_one(a) == has_a_long_one(b);
    let mut change = match (proven.iter().find(|one| !opposed || one.verdict == net), one_sided) {
        _ if a.stalls.threshold.is_none() || b.stalls.threshold.is_none() => open(lost),
        _ if opposed && high < 2.0 * low => open(Reason::StallsReplaced([before, after])),
        (Some(change), _) => change.clone(),
        (_, Some(period)) => open(Reason::PeriodInOneRun(period.clone())),
        _ if high < OTHER_STALLS * low || negligible => {
            Change { verdict: Verdict::Same, ..open(lost) }
        }
        _ => open(lost),
    };
    if !change.is_decisive() {
        let unequal = both.into_iter().find(|contrast| contrast.meeting_ratio(TYPICAL) < 0.4);
        let doubt =
            |contrast: Contrast| open(contrast.unproven(Unproven::Any, TYPICAL, None).reason);
        unproven.extend(unequal.map(doubt));
        if !unproven.is_empty() {
            change.verdict = Verdict::Inconclusive;
        }
    }
    (change, changes)
}

impl StallChanges {
    fn in_periods(&mut self, contrast: Contrast) {
        let Contrast { with, without, came } = contrast;
        for period in harmful(with).filter(|period| !recurs_in(period, without)) {
            let (size, phase) = (period.stall, period.phase);
            let expected = period.count as f64
                * match period.every_launches {
                    Some(_) => without.samples as f64 / with.samples as f64,
                    None => contrast.duration_ratio() * contrast.meeting_ratio(size).min(1.0),
                };
            // Stalls like its own may be the same source, met too seldom to show its period.
            let alike = occasions(without, size / 2, phase == Some(Phase::Queue)) as f64;
            let most = without.measured.as_f64() / Occasions::APART.as_f64() / 2.0;
            let absent = alike < expected.min(most) / 2.0;
            let replaced = expected >= 2.0 * FEWEST_MEETINGS && contrast.meeting_ratio(size) >= 0.5;
            let visible = expected >= FEWEST_MEETINGS && size > margin(without, phase);
            if !(visible && (absent || replaced)) {
                self.periods.undecided.push(period.clone());
                self.unproven.extend(
                    (size >= Stall::NOTABLE)
                        .then(|| contrast.unproven(Unproven::Period(period.clone()), size, phase)),
                );
                continue;
            }
            let list = if came { &mut self.periods.came } else { &mut self.periods.went };
            list.push(period.clone());
            if absent && size >= Stall::NOTABLE {
                let reason = Reason::Period(period.clone(), if came { Which::B } else { Which::A });
                self.proven.push(contrast.change(reason, size));
            }
        }
    }

    fn in_time_lost(&mut self, contrast: Contrast, reason: &Reason) {
        let stalls = &contrast.with.stalls;
        let size = stalls.time_lost / stalls.count.max(1) as i64;
        if size < Stall::NOTABLE || !loses_steadily(contrast, 1.0) {
            return;
        }
        let phase = stalls.by_phase.iter().max_by_key(|(_, share)| share.time_lost);
        let (phase, met) = (phase.map(|(&phase, _)| phase), contrast.meeting_ratio(size));
        let expected = stalls.count as f64 * met * contrast.duration_ratio();
        let visible = expected >= FEWEST_MEETINGS && size > margin(contrast.without, phase);
        if visible && loses_steadily(contrast, met.min(1.0)) {
            self.proven.push(contrast.change(reason.clone(), size));
        } else {
            let stalls = Unproven::ShareLost(contrast.with.share_lost());
            self.unproven.push(contrast.unproven(stalls, size, phase));
        }
    }
}

/// Whether stalls of some size come on clearly more occasions in one run.
fn in_frequency(contrast: Contrast) -> Option<Change> {
    let Contrast { with, without, came } = contrast;
    let kinds = Occasions::SIZES.into_iter().rev().flat_map(|size| [(size, true), (size, false)]);
    let (size, in_queue) = kinds.into_iter().find(|&(size, in_queue)| {
        let visible = |run| size > margin(run, in_queue.then_some(Phase::Queue));
        let [many, few] = [with, without].map(|run| occasions(run, size, in_queue));
        let noise = if in_queue { OTHER_STALLS } else { HOST_STALLS };
        let odds = noise / (contrast.meeting_ratio(size) * contrast.duration_ratio());
        visible(with) && visible(without) && is_more_frequent(many, few, odds)
    })?;
    let a_minute = if came { [without, with] } else { [with, without] }
        .map(|run| 60.0 * occasions(run, size, in_queue) as f64 / run.measured.as_secs_f64());
    Some(contrast.change(Reason::Frequency { size, in_queue, a_minute }, size))
}

/// Whether one run loses more time throughout, even if only the part `seen` of its loss counts.
fn loses_steadily(Contrast { with, without, .. }: Contrast, seen: f64) -> bool {
    let share = |run: &SegmentReport, rank: f64| {
        let measured = run.detail.bins.iter().filter(|bin| bin.usual.is_some());
        let bins = measured.clone().count();
        let lost = quantile(measured.map(|bin| bin.time_lost), rank).filter(|_| bins >= 4)?;
        Some(lost.as_f64() / (run.measured.as_f64() / bins as f64))
    };
    let periodic = harmful(with).map(|period| period.time_lost).sum::<Nanos>();
    let noise = if periodic > with.stalls.time_lost / 2 { OTHER_STALLS } else { HOST_STALLS };
    let shares = share(with, 0.25).zip(share(without, 0.75));
    with.share_lost() >= SUBSTANTIAL
        && with.share_lost() * seen >= noise * without.share_lost()
        && shares.is_some_and(|(more, less)| more * seen > less)
}

fn harmful(run: &SegmentReport) -> impl Iterator<Item = &Period> {
    run.periods.iter().filter(|period| !period.harmless)
}

fn recurs_in(period: &Period, run: &SegmentReport) -> bool {
    run.periods.iter().any(|other| match (period.every_launches, other.every_launches) {
        (Some(one), Some(other)) => one == other,
        _ => period.matches(other.period) && !other.harmless,
    })
}

/// For the largest of the counted sizes that is not above `size`.
fn occasions(run: &SegmentReport, size: Nanos, in_queue: bool) -> u64 {
    let class = Occasions::SIZES.iter().rposition(|&least| least <= size).unwrap_or(0);
    let occasions = &run.detail.occasions;
    if in_queue { occasions.in_queue[class] } else { occasions.all[class] }
}
