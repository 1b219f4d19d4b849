//! Picks, from all the calls that recur in a thread, one that comes once in each turn of the loop.
//!
//! Calls recur at several levels: each layer, each token, each frame, each hundredth frame. A loop
//! that rests shows its level by that: it is the fastest at which every turn has a rest. In a loop
//! that runs flat out, it is the level at which input is uploaded, or else the outermost one that
//! has work of its own.

use std::ops::Range;

use itertools::Itertools;

use super::recurrence::{Recurrence, Stretch};
use super::step::{Key, Step};
use super::timers;
use crate::model::Nanos;
use crate::model::quantiles::{median, most_common, quantile};

/// A frame may hold so many like turns that each look like a frame, as for several cameras.
const MOST_INNER_TURNS: f64 = 32.0;
/// Calls whose counts differ by less than this factor are of one level.
const LEVEL: f64 = 1.4;
/// A turn with so many different kernels is a whole step, even if nothing waits for it.
const RICH: usize = 8;

/// The calls that mark the turns.
pub struct Marks {
    /// It has only the first occurrence of each turn.
    pub recurrence: Recurrence,
    /// How often the key comes in a turn. Absent when that varies.
    pub repeats: Option<usize>,
}

/// The thread's loop, or its several timers.
pub fn loops(stretch: &Stretch, period: Option<Nanos>) -> Vec<Marks> {
    let mut all = stretch.recurrences();
    let timers = timers::find(stretch, &all);
    let chosen = at_period(&all, period).or_else(|| resting(&all));
    let has_every_rest = |timer: &Marks| {
        let rests = |one: &Recurrence| one.resting * (one.at.len() - 1) as f64;
        chosen.is_some_and(|chosen| rests(&timer.recurrence) + 1.0 >= rests(&all[chosen]))
    };
    // Some ticks may bring a second callback, with some of the same kernels.
    let is_clearer = |timer: &Marks| {
        let times = chosen.map(|chosen| all[chosen].times(&timer.recurrence));
        times.is_some_and(|times| times > 1.0 && times < 1.6)
            && timer.recurrence.resting >= 0.9
            && has_every_rest(timer)
    };
    if timers.len() > 1 || timers.first().is_some_and(is_clearer) {
        return timers;
    }
    let once = |recurrence| Marks { recurrence, repeats: Some(1) };
    let by_rests = between_rests(stretch).filter(|marks| {
        let matters = |chosen: usize| marks.recurrence.times(&all[chosen]) > LEVEL;
        at_period(&all, period).is_none() && chosen.is_none_or(matters)
    });
    let outer = by_rests.as_ref().map(|marks| &marks.recurrence).or(chosen.map(|at| &all[at]));
    // A loop that blocks now and then, to save or to load, does not have those pauses for its rests.
    let inner = uploading(stretch, &all).filter(|&inner| {
        let is_a_tick = |outer: &Recurrence| {
            let times = all[inner].times(outer);
            times < LEVEL
                || times < 2.0 && outer.resting >= 0.9
                || times <= MOST_INNER_TURNS && outer.exact >= 0.7
        };
        at_period(&all, period).is_none() && !outer.is_some_and(is_a_tick)
    });
    let only = match (inner, by_rests, chosen) {
        (None, Some(marks), _) => Some(marks),
        (Some(index), ..) | (None, None, Some(index)) => Some(once(all.remove(index))),
        (None, None, None) => outermost(stretch, &all).map(|index| once(all.remove(index))),
    };
    only.into_iter().collect()
}

/// Of calls that are equally good, a kernel is the best mark, and one graph's handle the worst.
pub fn preference(key: Key) -> f64 {
    match (key.is_one_graph(), key.0.is_launch()) {
        (false, true) => 1.0,
        (true, _) => 0.97,
        (false, false) => 0.94,
    }
}

fn best(all: &[Recurrence], score: impl Fn(&Recurrence) -> Option<f64>) -> Option<usize> {
    let scored = all.iter().enumerate().rev();
    let scored = scored.filter_map(|(at, one)| Some((at, score(one)? * preference(one.key))));
    scored.max_by(|one, other| one.1.total_cmp(&other.1)).map(|(at, _)| at)
}

/// The intervals that look like a turn, less those that do not.
fn net_count(one: &Recurrence, good: f64) -> f64 {
    (one.at.len() - 1) as f64 * (2.0 * good - 1.0)
}

/// The level that `--period` names, unless only a part of each turn happens to take that long.
fn at_period(all: &[Recurrence], period: Option<Nanos>) -> Option<usize> {
    let fits = |one: &Recurrence| {
        let near = period.is_some_and(|period| (one.interval - period).0.abs() * 10 <= period.0);
        near && one.is_even() && one.steady_time >= 0.7 && !alternates(one, all)
    };
    best(all, |one| fits(one).then(|| net_count(one, one.even)))
}

fn resting(all: &[Recurrence]) -> Option<usize> {
    let fits = |one: &Recurrence| one.resting >= 0.65 && !alternates(one, all);
    let chosen = best(all, |one| fits(one).then(|| net_count(one, one.resting_or_usual)))?;
    // A busy server often goes without a rest, and so a kernel for rare input seems to mark it.
    let is_busy = |one: &Recurrence| {
        let has_more_rests = one.times(&all[chosen]) * one.resting >= 2.0;
        one.resting >= 0.3 && has_more_rests && all[chosen].exact < 0.5 && !alternates(one, all)
    };
    best(all, |one| is_busy(one).then_some(one.at.len() as f64 * (one.resting - 0.2)))
        .or(Some(chosen))
}

fn uploading(stretch: &Stretch, all: &[Recurrence]) -> Option<usize> {
    let uploads = |one: &Recurrence| one.key.0.is_launch() && one.uploading >= 0.9;
    let fits = |one: &Recurrence| uploads(one) && one.steady_time >= 0.4 && !alternates(one, all);
    // The work on each input may vary widely, as when a solver iterates until it converges.
    let evenness =
        |one: &Recurrence| one.even.max(if stretch.has_even_uploads(one) { 0.9 } else { 0.0 });
    let score = |one: &Recurrence| {
        Some(evenness(one)).filter(|&even| even >= 0.85).map(|even| net_count(one, even))
    };
    let steady = best(all, |one| fits(one).then(|| score(one))?);
    let inner = steady
        .or_else(|| best(all, |one| (uploads(one) && !one.is_even()).then(|| score(one))?))?;
    let is_cascade =
        |one: &Recurrence| uploads(one) && is_first_of_a_cascade(stretch, one, &all[inner]);
    best(all, |one| is_cascade(one).then_some(one.at.len() as f64)).or(Some(inner))
}

/// Whether `outer` takes a whole picture, and `inner` the varying number of parts that it finds.
fn is_first_of_a_cascade(stretch: &Stretch, outer: &Recurrence, inner: &Recurrence) -> bool {
    if !(LEVEL..MOST_INNER_TURNS).contains(&inner.times(outer)) {
        return false;
    }
    let largest = |range: Range<usize>| stretch.steps[range].iter().map(Step::uploaded).max();
    let whole = quantile(outer.intervals().filter_map(largest), 0.1);
    let part = quantile(inner.intervals().filter_map(largest), 0.25);
    let counts = outer.intervals().map(|range| inner.count_in(&range)).counts();
    let varies = counts.values().all(|&alike| alike * 10 < outer.intervals().count() * 7);
    varies && whole.zip(part).is_some_and(|(whole, part)| whole / 3 > part / 2)
}

/// Whether its intervals are unlike parts of a longer turn, such as a network and its NMS: each
/// holds a kernel that comes less often.
fn alternates(one: &Recurrence, all: &[Recurrence]) -> bool {
    let is_part = |other: &&Recurrence| {
        let is_kernel = other.key.0.is_launch() && !other.key.is_one_graph();
        is_kernel && other.even >= 0.9 && (1.7..8.5).contains(&one.times(other))
    };
    let slower = all.iter().filter(is_part).collect_vec();
    let has_part = |range: &_| slower.iter().any(|other| other.count_in(range) > 0);
    let is_on_a_timer = one.exact >= 0.7 && one.resting >= 0.65;
    !is_on_a_timer && one.intervals().filter(has_part).count() * 10 >= one.intervals().count() * 9
}

/// For a loop that repeats the same calls within each turn, so that only its rests show the turns.
fn between_rests(stretch: &Stretch) -> Option<Marks> {
    let steps = stretch.steps;
    // The longest rests may be stalls. Of the others, those that hold most of the time count.
    let rests = steps.iter().map(|step| step.rest()).filter(|&rest| rest > Nanos::ZERO);
    let rests = rests.sorted().collect_vec();
    let rests = &rests[..rests.len() - (rests.len() / 10).max(rests.len().min(1))];
    let (half, mut sum) = (rests.iter().copied().sum::<Nanos>() / 2, Nanos::ZERO);
    let &usual = rests.iter().find(|&&rest| (sum += rest, sum >= half).1)?;
    let starts = steps.iter().positions(|step| step.rest() * 3 >= usual).collect_vec();
    let pieces = || starts.windows(2).map(|pair| pair[0]..pair[1]);
    let first_launch = |at: &usize| steps[*at].action.is_launch();
    let firsts = pieces().filter_map(|mut piece| piece.find(first_launch));
    let key = most_common(firsts.map(|at| steps[at].key()))?;
    let places = |piece: Range<usize>| piece.filter(|&at| steps[at].is(key));
    let counts = pieces().map(|piece| places(piece).count()).collect_vec();
    let repeats = median(counts.iter().copied())?;
    let at = pieces().filter_map(|piece| places(piece).next()).collect_vec();
    let complete = at.len() * 10 >= counts.len() * 9;
    let recurrence = stretch.recurrence(key, at).filter(|one| one.resting >= 0.65)?;
    let waits = |range: Range<usize>| steps[range].iter().filter(|it| it.action.is_wait());
    let inner_waits = median(recurrence.intervals().map(|range| waits(range).count()))?;
    let fixed = counts.iter().filter(|&&count| count == repeats).count() * 10 >= counts.len() * 7;
    let is_a_turn = repeats > 1 && repeats.min(inner_waits) as f64 <= MOST_INNER_TURNS;
    (complete && is_a_turn && (fixed || recurrence.exact >= 0.7))
        .then_some(Marks { recurrence, repeats: fixed.then_some(repeats) })
}

/// For a loop without rests or uploads. It goes outwards from the fastest level.
fn outermost(stretch: &Stretch, all: &[Recurrence]) -> Option<usize> {
    let mut levels: Vec<Vec<usize>> = Vec::new();
    for index in (0..all.len()).filter(|&index| all[index].is_even()) {
        match levels.last_mut().filter(|level| all[level[0]].times(&all[index]) < LEVEL) {
            Some(level) => level.push(index),
            None => levels.push(vec![index]),
        }
    }
    let score =
        |&index: &usize| net_count(&all[index], all[index].even) * preference(all[index].key);
    let mark = |level: &[usize]| {
        level.iter().rev().copied().max_by(|one, other| score(one).total_cmp(&score(other)))
    };
    let mut chosen = mark(levels.first()?)?;
    for level in &levels[1..] {
        let (inner, outer) = (&all[chosen], mark(level)?);
        let is_own_work = |key: Key| key.0.is_launch() && !key.is_one_graph();
        let own_kernels = level.iter().filter(|&&index| is_own_work(all[index].key)).count();
        let times = inner.times(&all[outer]);
        let encloses = if inner.steady_time < 0.5 || alternates(inner, all) {
            times <= MOST_INNER_TURNS || inner.waiting < 0.75
        } else if inner.waiting < 0.75 {
            own_kernels >= 2 || stretch.kernels_in(inner) < RICH
        } else {
            own_kernels >= 2 && times <= 8.0 * own_kernels as f64
        };
        chosen = if encloses { outer } else { chosen };
    }
    let is_a_loop = |one: &Recurrence| one.steady_time >= 0.3 || one.waiting >= 0.9;
    Some(chosen).filter(|&chosen| is_a_loop(&all[chosen]))
}
