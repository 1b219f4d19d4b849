//! Groups strands into sources, since one source can stall launches several times a cycle.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::f64::consts::LN_10;

use super::episode::Axis;
use super::strand::Strand;
use super::vetting::Rhythm;
use crate::model::{Moment, Nanos, Phase};
use crate::report::{Period, Stall};

/// The periods of Linux's timer tick, at 1000, 300, 250 and 100 Hz.
const TICKS: [Nanos; 4] = [Nanos::millis(1), Nanos(3_333_333), Nanos::millis(4), Nanos::millis(10)];

/// Worst first. `trials` is the logarithm of the number of chains that were tried.
pub fn periods<'a>(
    strands: impl Iterator<Item = &'a Strand>,
    recent: &VecDeque<Stall>,
    trials: f64,
) -> Vec<Period> {
    let mut strands: Vec<_> = strands.filter(|strand| strand.rhythm != Rhythm::Program).collect();
    strands.sort_by_key(|strand| (is_harmless(strand), Reverse(strand.time_lost())));
    let mut sources: Vec<(&Strand, Period)> = Vec::new();
    for &strand in &strands {
        let Some((main, period)) = sources.iter_mut().find(|(main, _)| belongs(strand, main))
        else {
            let mut period = describe(strand, recent, trials);
            if strands.iter().any(|other| is_doubled(strand, other)) {
                period.period = period.period / 2;
            }
            sources.push((strand, period));
            continue;
        };
        if !overlap(strand, main) {
            period.count += strand.count;
        }
        if strand.last() > period.last && !overlap(strand, main) {
            period.folded = folded(strand, recent);
        }
        period.time_lost += strand.time_lost();
        period.first = period.first.min(strand.first);
        period.last = period.last.max(strand.last());
    }
    let mut periods: Vec<_> = sources.into_iter().map(|(_, period)| period).collect();
    periods.sort_by_key(|period| (period.harmless, Reverse(period.time_lost)));
    periods
}

/// Whether two strands are the same stall of one source, before and after a pause.
pub fn continues(later: &Strand, earlier: &Strand) -> bool {
    let alike = later.size <= earlier.size * 4 && earlier.size <= later.size * 4;
    let in_step = match later.rhythm {
        Rhythm::Launches(_) => true,
        _ => near(later.period(), earlier.period(), 0.02),
    };
    let same_kind = later.rhythm == earlier.rhythm && later.phase() == earlier.phase();
    same_kind && in_step && alike && !overlap(later, earlier)
}

fn belongs(lesser: &Strand, main: &Strand) -> bool {
    let multiple = (lesser.period().as_f64() / main.period().as_f64()).round() as i64;
    let in_step = near(lesser.period(), main.period() * multiple, 0.005);
    if continues(lesser, main) {
        return true;
    }
    if !in_step || !overlap(lesser, main) {
        return false;
    }
    let echo = lesser.size < main.size / 5;
    let same_phase = lesser.phase() == main.phase();
    let moments = || lesser.recent.iter().map(|hit| main.axis.moment(&hit.episode));
    match multiple {
        1 => echo || same_phase || mostly_beside(moments(), main, 0.1),
        _ => echo && multiple <= 3 || mostly_beside(moments(), main, 0.03),
    }
}

/// A stall that two sources share goes to the faster one. So the slower shows twice its period
/// when every second of its stalls coincides, as with 100 ms beside 40 ms.
fn is_doubled(strand: &Strand, by: &Strand) -> bool {
    let half = strand.period() / 2;
    let ratio = half.as_f64() / by.period().as_f64();
    let halfway = strand.recent.iter().map(|hit| by.axis.moment(&hit.episode) + half);
    let could_share =
        ratio > 1.0 && (ratio.fract() - 0.5).abs() < 0.01 && strand.size < by.size * 4;
    could_share && mostly_beside(halfway, by, 0.015)
}

/// Whether most of the moments lie within a share of a cycle from a stall of the strand.
fn mostly_beside(moments: impl Iterator<Item = Moment>, strand: &Strand, within: f64) -> bool {
    let known =
        strand.recent.front().map_or(strand.first, |hit| hit.episode.begins)..=strand.last();
    let offsets = moments.filter(|at| known.contains(at)).filter_map(|at| strand.offset(at));
    let beside: Vec<bool> =
        offsets.map(|offset| (offset - offset.round()).abs() < within).collect();
    beside.len() >= 3 && beside.iter().filter(|&&is| is).count() * 4 >= beside.len() * 3
}

fn overlap(one: &Strand, other: &Strand) -> bool {
    let shared = one.last().min(other.last()) - one.first.max(other.first);
    shared > (one.last() - one.first).min(other.last() - other.first) / 4
}

fn near(one: Nanos, other: Nanos, share: f64) -> bool {
    (one - other).as_f64().abs() <= share * other.as_f64()
}

fn is_harmless(strand: &Strand) -> bool {
    let limit = match TICKS.iter().position(|&tick| near(strand.period(), tick, 0.005)) {
        Some(0) => Nanos::micros(250),
        Some(_) => Nanos::micros(120),
        None => Nanos::micros(60),
    };
    strand.phase() != Some(Phase::Queue) && strand.size < limit
}

fn describe(strand: &Strand, recent: &VecDeque<Stall>, trials: f64) -> Period {
    Period {
        may_beat_with: None,
        period: strand.period(),
        every_launches: match strand.rhythm {
            Rhythm::Launches(count) => Some(count),
            _ => None,
        },
        phase: strand.phase(),
        stall: strand.size,
        count: strand.count,
        time_lost: strand.time_lost(),
        significance: ((strand.score - trials).max(0.0) / LN_10 * 10.0).round() / 10.0,
        first: strand.first,
        last: strand.last(),
        harmless: is_harmless(strand),
        folded: folded(strand, recent),
    }
}

fn folded(strand: &Strand, recent: &VecDeque<Stall>) -> Vec<(f32, Nanos)> {
    let place = |stall: &Stall| {
        let at = if strand.axis == Axis::Ends { stall.at + stall.length } else { stall.at };
        Some(((strand.offset(at)? + 0.5).rem_euclid(1.0) as f32, stall.length))
    };
    recent.iter().filter_map(place).collect()
}
