//! Groups series into sources, since one source can stall launches several times a cycle.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::f64::consts::LN_10;

use super::checks::InStepWith;
use super::episode::{Axis, Kind};
use super::launches::Spacing;
use super::series::Series;
use crate::analysis::statistics::median;
use crate::model::{BEHIND_A_RIVAL, Moment, Nanos, Phase};
use crate::report::{Period, Stall};

/// The periods of Linux's timer tick, at 1000, 300, 250 and 100 Hz.
const TICKS: [Nanos; 4] = [Nanos::millis(1), Nanos(3_333_333), Nanos::millis(4), Nanos::millis(10)];

/// Describes each source, worst first. `trials` is the logarithm of the number of chains tried.
pub fn periods<'a>(
    all: impl Iterator<Item = &'a Series>,
    recent: &VecDeque<Stall>,
    trials: f64,
    spacing: Spacing,
) -> Vec<Period> {
    let mut all: Vec<_> = all.filter(|series| series.in_step_with != InStepWith::Program).collect();
    all.sort_by_key(|series| (is_harmless(series), Reverse(series.time_lost())));
    let mut sources: Vec<(&Series, Period)> = Vec::new();
    let fundamental = |beat: &Series| all.iter().copied().find(|one| is_a_beat(beat, one, spacing));
    for &series in all.iter().filter(|series| fundamental(series).is_none()) {
        let Some((main, period)) = sources.iter_mut().find(|(main, _)| belongs(series, main))
        else {
            let mut period = describe(series, recent, trials);
            if all.iter().any(|other| is_doubled(series, other)) {
                period.period = period.period / 2;
            }
            if let Some((size, beat)) =
                beat_within(series).filter(|_| has_only_switches(series, spacing))
            {
                (period.stall, period.beat) = (size, Some(beat));
            }
            sources.push((series, period));
            continue;
        };
        if !overlap(series, main) {
            period.count += series.count;
        }
        if series.last() > period.last && !overlap(series, main) {
            period.folded = folded(series, recent);
        }
        period.time_lost += series.time_lost();
        period.first = period.first.min(series.first);
        period.last = period.last.max(series.last());
    }
    for (beat, own) in all.iter().filter_map(|beat| Some((beat, fundamental(beat)?))) {
        let of_it =
            |(main, _): &&mut (&Series, Period)| std::ptr::eq(own, *main) || belongs(own, main);
        if let Some((_, period)) = sources.iter_mut().find(of_it) {
            (period.time_lost, period.harmless) = (period.time_lost + beat.time_lost(), false);
            if beat.size > period.stall {
                (period.stall, period.beat) = (beat.size, Some(beat.period()));
            }
        }
    }
    let mut periods: Vec<_> = sources.into_iter().map(|(_, period)| period).collect();
    periods.sort_by_key(|period| (period.harmless, Reverse(period.time_lost)));
    periods
}

/// Whether two series are the same stall of one source, before and after a pause.
pub fn continues(later: &Series, earlier: &Series) -> bool {
    let alike = later.size <= earlier.size * 4 && earlier.size <= later.size * 4;
    let in_step = match later.in_step_with {
        InStepWith::Launches(_) => true,
        _ => near(later.period(), earlier.period(), 0.02),
    };
    let same_kind = later.in_step_with == earlier.in_step_with && later.kind() == earlier.kind();
    same_kind && in_step && alike && !overlap(later, earlier)
}

/// Whether a series that loses less time comes from the same source as `main`.
fn belongs(lesser: &Series, main: &Series) -> bool {
    let multiple = (lesser.period().as_f64() / main.period().as_f64()).round() as i64;
    let in_step = near(lesser.period(), main.period() * multiple, 0.005);
    if continues(lesser, main) {
        return true;
    }
    if !in_step || !overlap(lesser, main) {
        return false;
    }
    let echo = lesser.size < main.size / 5;
    let same_kind = lesser.kind() == main.kind();
    let moments = || lesser.recent.iter().map(|hit| main.axis.moment(&hit.episode));
    match multiple {
        1 => echo || same_kind || mostly_beside(moments(), main, 0.1),
        _ => echo && multiple <= 3 || mostly_beside(moments(), main, 0.03),
    }
}

/// Whether `series` is a beat of the same rival (another process on the GPU) as `of`: one of the
/// two holds the short context switches, and the other the long collisions.
fn is_a_beat(series: &Series, of: &Series, spacing: Spacing) -> bool {
    let multiple = (series.period().as_f64() / of.period().as_f64()).round() as i64;
    let moments = series.recent.iter().map(|hit| of.axis.moment(&hit.episode));
    let within = (1.5 * spacing.median / of.period().as_f64()).min(0.3);
    (has_only_switches(of, spacing) || has_only_switches(series, spacing))
        && series.kind() == of.kind()
        && multiple > 1
        && near(series.period(), of.period() * multiple, 0.01)
        && mostly_beside(moments, of, within)
}

/// Whether the series' stalls are only context switches. A loop at a fixed rate collides with a
/// periodic rival only when the two line up, which happens at their beat period. In the rival's
/// other cycles, the loop waits only for the GPU to switch back to it.
fn has_only_switches(series: &Series, spacing: Spacing) -> bool {
    spacing.fixed && series.kind() == Kind::Gpu && series.size < BEHIND_A_RIVAL
}

/// The size and the period of the long collisions among a series' stalls, if they come regularly.
fn beat_within(series: &Series) -> Option<(Nanos, Nanos)> {
    let least = BEHIND_A_RIVAL.max(series.size * 3);
    let long: Vec<_> = series.recent.iter().filter(|hit| hit.episode.size > least).collect();
    let gaps: Vec<i64> = long.windows(2).map(|pair| pair[1].cycle - pair[0].cycle).collect();
    let cycles = median(gaps.iter().copied()).filter(|&cycles| cycles > 1 && gaps.len() >= 4)?;
    let regular = gaps.iter().filter(|&&one| one % cycles == 0).count() * 4 >= gaps.len() * 3;
    let size = median(long.iter().map(|hit| hit.episode.size))?;
    regular.then(|| (size, series.period() * cycles))
}

/// Whether `series` shows twice its true period because of the faster series `by`. A stall that two
/// sources share is given to the faster one, and every second stall may be shared, as with a source
/// at 100 ms beside one at 40 ms.
fn is_doubled(series: &Series, by: &Series) -> bool {
    let half = series.period() / 2;
    let ratio = half.as_f64() / by.period().as_f64();
    let halfway = series.recent.iter().map(|hit| by.axis.moment(&hit.episode) + half);
    let could_share =
        ratio > 1.0 && (ratio.fract() - 0.5).abs() < 0.01 && series.size < by.size * 4;
    could_share && mostly_beside(halfway, by, 0.015)
}

/// Whether most of the moments lie within a share of a cycle from a stall of the series.
fn mostly_beside(moments: impl Iterator<Item = Moment>, series: &Series, within: f64) -> bool {
    let known =
        series.recent.front().map_or(series.first, |hit| hit.episode.begins)..=series.last();
    let offsets = moments.filter(|at| known.contains(at)).filter_map(|at| series.offset(at));
    let beside: Vec<bool> =
        offsets.map(|offset| (offset - offset.round()).abs() < within).collect();
    beside.len() >= 3 && beside.iter().filter(|&&is| is).count() * 4 >= beside.len() * 3
}

fn overlap(one: &Series, other: &Series) -> bool {
    let shared = one.last().min(other.last()) - one.first.max(other.first);
    shared > (one.last() - one.first).min(other.last() - other.first) / 4
}

fn near(one: Nanos, other: Nanos, share: f64) -> bool {
    (one - other).as_f64().abs() <= share * other.as_f64()
}

/// Whether the stalls are too short to matter. The limit is higher for Linux's timer tick.
fn is_harmless(series: &Series) -> bool {
    let limit = match TICKS.iter().position(|&tick| near(series.period(), tick, 0.005)) {
        Some(0) => Nanos::micros(250),
        Some(_) => Nanos::micros(120),
        None => Nanos::micros(60),
    };
    series.phase() != Some(Phase::Queue) && series.size < limit
}

fn describe(series: &Series, recent: &VecDeque<Stall>, trials: f64) -> Period {
    Period {
        may_beat_with: None,
        beat: None,
        period: series.period(),
        every_launches: match series.in_step_with {
            InStepWith::Launches(count) => Some(count),
            _ => None,
        },
        phase: series.phase(),
        stall: series.size,
        count: series.count,
        time_lost: series.time_lost(),
        significance: ((series.score - trials).max(0.0) / LN_10 * 10.0).round() / 10.0,
        first: series.first,
        last: series.last(),
        harmless: is_harmless(series),
        folded: folded(series, recent),
    }
}

/// Each recent stall's length and its position in the series' cycle, with the series' own at 0.5.
fn folded(series: &Series, recent: &VecDeque<Stall>) -> Vec<(f32, Nanos)> {
    let place = |stall: &Stall| {
        let at = if series.axis == Axis::Ends { stall.at + stall.length } else { stall.at };
        Some(((series.offset(at)? + 0.5).rem_euclid(1.0) as f32, stall.length))
    };
    recent.iter().filter_map(place).collect()
}
