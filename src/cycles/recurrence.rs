//! How one call recurs in a stretch of a thread's calls.

use std::ops::Range;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::step::{Key, Step};
use crate::model::facts::Action;
use crate::model::quantiles::median;
use crate::model::{Moment, Nanos};

/// Only so many of a call's latest intervals are examined.
const EXAMINED: usize = 256;
/// A call that has come so often may belong to a loop.
const FEWEST: usize = 3;

/// The calls of a thread in one window of time, with running totals.
pub struct Stretch<'a> {
    pub steps: &'a [Step],
    /// When the window begins. Without it, places in the window go by the count of calls.
    from: Option<Moment>,
    totals: Vec<Totals>,
}

#[derive(Clone, Copy, Default)]
struct Totals {
    rest: Nanos,
    uploads: u32,
    waits: u32,
}

/// Shares are of the intervals between one occurrence and the next.
pub struct Recurrence {
    pub key: Key,
    /// Its places among the steps.
    pub at: Vec<usize>,
    /// The median interval.
    pub interval: Nanos,
    /// The share that are alike: in time, or in the number of calls or of waits.
    pub even: f64,
    /// The share that are within a twentieth of the median.
    pub exact: f64,
    /// The share of the time that lies in intervals of about the usual length.
    pub steady_time: f64,
    /// The share in which the thread rests for a tenth of the time or more.
    pub resting: f64,
    /// The share that either rest so, or have the usual length.
    pub resting_or_usual: f64,
    pub uploading: f64,
    pub waiting: f64,
}

impl<'a> Stretch<'a> {
    pub fn new(steps: &'a [Step], from: Option<Moment>) -> Self {
        let steps = &steps[steps.partition_point(|step| Some(step.began) < from)..];
        let add = |sum: &mut Totals, step: &Step| {
            sum.rest += step.rest();
            sum.uploads += u32::from(step.uploads_input());
            sum.waits += u32::from(step.action.is_wait());
            Some(*sum)
        };
        Self { steps, from, totals: steps.iter().scan(Totals::default(), add).collect() }
    }

    /// The calls that recur from one end of the window to the other, the most frequent first.
    /// Start-up and autotuning drop out here.
    pub fn recurrences(&self) -> Vec<Recurrence> {
        let mut places = FxHashMap::<Key, Vec<usize>>::default();
        for (index, step) in self.steps.iter().enumerate() {
            step.keys().for_each(|key| places.entry(key).or_default().push(index));
        }
        places.retain(|key, _| !key.0.is_told_only_if_slow());
        let all = places.into_iter().filter_map(|(key, at)| self.recurrence(key, at));
        let mut all = all.collect_vec();
        // Start-up makes copies and waits too, so those count only where the launches recur.
        let is_kernel = |one: &&Recurrence| one.key.0.is_launch() && !one.key.is_one_graph();
        let recurring: usize = all.iter().filter(is_kernel).map(|one| one.at.len()).sum();
        let launches = self.steps.iter().filter(|step| step.action.is_launch()).count();
        all.retain(|one| one.key.0.is_launch() || recurring * 20 >= launches * 19);
        // That another thread now and then learns of the end of its work shows no turn of this one.
        all.retain(|one| one.key.0 != Action::WaitForDevice || one.waiting >= 0.5);
        all.sort_by_key(|one| (std::cmp::Reverse(one.at.len()), one.at[0], one.key));
        all
    }

    pub fn recurrence(&self, key: Key, at: Vec<usize>) -> Option<Recurrence> {
        let time = |index: usize| self.steps[index].began;
        let place =
            |index: usize| if self.from.is_some() { time(index) } else { Moment(index as i64) };
        let end = place(self.steps.len().checked_sub(1)?);
        if !fills(&at, |&index| place(index), self.from.unwrap_or_default(), end) {
            return None;
        }
        let pairs = || at.windows(2).rev().take(EXAMINED).map(|pair| (pair[0], pair[1]));
        let share = |test: &dyn Fn(usize, usize) -> bool| {
            pairs().filter(|&(a, b)| test(a, b)).count() as f64 / pairs().count() as f64
        };
        let length = |a, b| time(b) - time(a);
        let waits = |a: usize, b: usize| self.totals[b].waits - self.totals[a].waits;
        let interval = median(pairs().map(|(a, b)| length(a, b)))?;
        let usual_calls = median(pairs().map(|(a, b)| b - a))?;
        let usual_waits = median(pairs().map(|(a, b)| waits(a, b)))?;
        let is_usual = |a, b| is_about(length(a, b), interval);
        let rests = |a, b| self.has_a_rest(a, b);
        // There is one wait from any wait to the next, so only launches show something by this.
        let has_waits = usual_waits > 0 && self.steps[at[0]].action.is_launch();
        let same_waits = share(&|a, b| has_waits && waits(a, b) == usual_waits);
        let time_in = |usual: bool| {
            let chosen = pairs().filter(|&(a, b)| !usual || is_usual(a, b));
            chosen.map(|(a, b)| length(a, b).as_f64()).sum::<f64>()
        };
        Some(Recurrence {
            key,
            interval,
            even: share(&is_usual).max(share(&|a, b| b - a == usual_calls)).max(same_waits - 0.1),
            exact: share(&|a, b| (length(a, b) - interval).0.abs() * 20 <= interval.0),
            steady_time: time_in(true) / time_in(false),
            resting: share(&rests),
            resting_or_usual: share(&|a, b| rests(a, b) || is_usual(a, b)),
            uploading: share(&|a, b| self.totals[b].uploads > self.totals[a].uploads),
            waiting: share(&|a, b| waits(a, b) > 0),
            at,
        })
    }

    /// Whether the thread rests between these two steps, for a tenth of the time or more.
    pub fn has_a_rest(&self, from: usize, to: usize) -> bool {
        let rest = self.totals[to].rest - self.totals[from].rest;
        rest > Nanos::ZERO && rest * 10 >= self.steps[to].began - self.steps[from].began
    }

    /// Whether a loop with rests has clearly more turns in the window's first quarter than later.
    pub fn begins_in_a_warm_up(&self, one: &Recurrence) -> bool {
        let (first, last) = (self.steps[0].began, self.steps[self.steps.len() - 1].began);
        let early = one.at.partition_point(|&at| self.steps[at].began < first + (last - first) / 4);
        one.resting >= 0.65 && early > 2 + (one.at.len() - early) * 2 / 5
    }

    /// Whether nearly all its intervals have the same number of uploads.
    pub fn has_even_uploads(&self, one: &Recurrence) -> bool {
        let uploads =
            |range: Range<usize>| self.totals[range.end].uploads - self.totals[range.start].uploads;
        let alike = one.intervals().map(uploads).counts().into_values().max();
        alike.unwrap_or_default() * 10 >= one.intervals().count() * 9
    }

    /// How many different kernels a usual interval launches.
    pub fn kernels_in(&self, one: &Recurrence) -> usize {
        let kernels = |range: Range<usize>| {
            let launches = self.steps[range].iter().filter(|step| step.action == Action::Launch);
            launches.map(Step::key).collect::<FxHashSet<_>>().len()
        };
        median(one.intervals().take(5).map(kernels)).unwrap_or_default()
    }
}

impl Recurrence {
    /// From each occurrence up to the next, the latest first.
    pub fn intervals(&self) -> impl Iterator<Item = Range<usize>> {
        self.at.windows(2).rev().take(EXAMINED).map(|pair| pair[0]..pair[1])
    }

    /// How often this comes for each time that `slower` does.
    pub fn times(&self, slower: &Self) -> f64 {
        (self.at.len() - 1) as f64 / (slower.at.len() - 1) as f64
    }

    pub fn is_even(&self) -> bool {
        self.even >= 0.7
    }

    pub fn count_in(&self, range: &Range<usize>) -> usize {
        let before = |step: usize| self.at.partition_point(|&at| at < step);
        before(range.end) - before(range.start)
    }
}

/// Whether something recurs from one end of a window to the other. A warm-up makes the loop's calls
/// too, but far more or far fewer of them in the same time.
pub fn fills<T>(all: &[T], time: impl Fn(&T) -> Moment, from: Moment, to: Moment) -> bool {
    let (Some(first), Some(last)) = (all.first().map(&time), all.last().map(&time)) else {
        return false;
    };
    let slack = ((last - first) * 3 / (2 * all.len() as i64 - 2).max(1)).max((to - from) / 10);
    let before = |third: i64| all.partition_point(|one| time(one) < from + (to - from) * third / 3);
    let thirds = [before(1), before(2) - before(1), all.len() - before(2)];
    all.len() >= FEWEST
        && (first - from).max(to - last) <= slack
        && thirds.iter().all(|&count| (count + 1) * 7 >= all.len())
}

/// Whether a time is between 0.6 and 1.5 times the usual one.
pub fn is_about(time: Nanos, usual: Nanos) -> bool {
    time * 5 >= usual * 3 && time * 2 <= usual * 3
}
