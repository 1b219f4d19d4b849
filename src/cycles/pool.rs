//! Finds work that moves between the threads of a pool, so that no one thread shows its loop.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::pattern::{EXAMPLES, Example, Pattern};
use super::recurrence::{fills, is_about};
use super::step::{Key, Step};
use crate::model::quantiles::{median, quantiles};
use crate::model::{Moment, Nanos};

/// A pool's thread sleeps at least this long between two jobs.
const BETWEEN_JOBS: Nanos = Nanos::micros(100);

/// One thread's calls in the window.
pub struct Worker<'a> {
    pub tid: u32,
    pub steps: &'a [Step],
}

#[derive(Clone, Copy)]
struct Occurrence {
    at: Moment,
    worker: usize,
    step: usize,
    /// The step at which the worker last woke.
    woke: usize,
    rest: Nanos,
}

/// A call that several threads take turns at, once in each job.
pub struct Shared {
    pub key: Key,
    all: Vec<Occurrence>,
    interval: Nanos,
    /// The usual rest before its job.
    rest: Nanos,
}

/// One for each kind of job, the clearest first.
pub fn shared(workers: &[Worker], from: Moment, fewest: usize) -> Vec<Shared> {
    let mut places = FxHashMap::<Key, Vec<Occurrence>>::default();
    for (worker, Worker { steps, .. }) in workers.iter().enumerate() {
        let mut woke = 0;
        for (step, call) in steps.iter().enumerate() {
            woke = if call.rest() >= BETWEEN_JOBS { step } else { woke };
            let one = Occurrence { at: call.began, worker, step, woke, rest: steps[woke].rest() };
            places.entry(call.key()).or_default().push(one);
        }
    }
    let to = workers.iter().filter_map(|worker| Some(worker.steps.last()?.began)).max();
    let recurring = places.into_iter().filter(|(_, all)| all.len() >= fewest);
    let mut candidates =
        recurring.filter_map(|(key, all)| Shared::of(key, all, from, to?)).collect_vec();
    // Any loop makes copies and waits, so those mark only the jobs of threads that launch nothing.
    candidates.retain(|one| {
        let launches = |it: &&Occurrence| {
            workers[it.worker].steps[it.woke..it.step].iter().any(|step| step.action.is_launch())
        };
        one.key.0.is_launch() || one.all.iter().filter(launches).count() * 4 < one.all.len()
    });
    let most = candidates.iter().map(|one| one.all.len()).max().unwrap_or(1);
    // Of the calls that every job makes, the one after the longest rest begins it.
    let rank = |one: &Shared| {
        let is_clear = one.all.len() * 10 >= most * 9;
        (std::cmp::Reverse((one.key.0.is_launch(), is_clear, one.rest, one.all.len())), one.key)
    };
    candidates.sort_by_key(rank);
    let mut kinds: Vec<Shared> = Vec::new();
    for candidate in candidates {
        if !kinds.iter().any(|known| candidate.is_part_of(known)) {
            kinds.push(candidate);
        }
    }
    kinds
}

/// Whether these kinds account for most of the latest jobs of the threads that do them.
pub fn covers(kinds: &[Shared], workers: &[Worker]) -> bool {
    let Some(since) = kinds.iter().map(|kind| kind.all[kind.all.len() / 2].at).max() else {
        return true;
    };
    let known = kinds.iter().flat_map(|kind| &kind.all).filter(|one| one.at >= since).collect_vec();
    let members = known.iter().map(|one| one.worker).unique();
    let steps = members.flat_map(|worker| workers[worker].steps).filter(|step| step.began >= since);
    let begins_a_job = |step: &&Step| step.rest() * 4 >= kinds[0].interval;
    known.len() * 10 >= steps.filter(begins_a_job).count() * 7
}

impl Shared {
    fn of(key: Key, mut all: Vec<Occurrence>, from: Moment, to: Moment) -> Option<Self> {
        all.sort_by_key(|one| one.at);
        let intervals = || all.windows(2).map(|pair| pair[1].at - pair[0].at);
        let share = |count: usize| count as f64 / (all.len() - 1) as f64;
        let interval = median(intervals())?;
        let spans_window = fills(&all, |one| one.at, from, to);
        let jobs = all.iter().map(|one| (one.worker, one.woke)).unique().count();
        let moves = all.windows(2).filter(|pair| pair[0].worker != pair[1].worker).count();
        let even = share(intervals().filter(|&one| is_about(one, interval)).count());
        let is_regular = even >= 0.7 || key.0.is_launch();
        let rest = median(all.iter().map(|one| one.rest))?;
        let shared = Self { key, all, interval, rest };
        let is_shared = spans_window && moves > 1 && jobs * 10 >= shared.all.len() * 8;
        Some(shared).filter(|shared| is_shared && is_regular && shared.is_of_one_source())
    }

    /// Threads that each keep a pace are loops of their own, unless they keep one as well together.
    fn is_of_one_source(&self) -> bool {
        let spread = |all: &[Occurrence]| {
            let intervals = all.windows(2).map(|pair| pair[1].at - pair[0].at);
            quantiles(intervals, [0.2, 0.8]).map(|[low, high]| high - low).filter(|_| all.len() > 3)
        };
        let by_worker = self.all.iter().copied().into_group_map_by(|one| one.worker);
        let busiest = by_worker.iter().max_by_key(|&(worker, own)| (own.len(), worker));
        let Some((_, own)) = busiest.filter(|(_, own)| own.len() * 4 <= self.all.len() * 3) else {
            return false;
        };
        spread(own).is_none_or(|own| spread(&self.all) <= Some((own * 3).max(self.interval / 20)))
    }

    /// Whether it is done in the same jobs as `known`, or later in them, after a sleep.
    fn is_part_of(&self, known: &Self) -> bool {
        let jobs: FxHashSet<_> = known.all.iter().map(|one| (one.worker, one.woke)).collect();
        let together = self.all.iter().filter(|one| jobs.contains(&(one.worker, one.woke))).count();
        let counts = |kind: &Self| kind.all.iter().counts_by(|one| one.worker);
        let (own, others) = (counts(self), counts(known));
        let has_its_threads = others
            .iter()
            .all(|(worker, count)| own.get(worker).unwrap_or(&0).abs_diff(*count) <= 1);
        together * 2 >= self.all.len() || self.key.0.is_launch() && has_its_threads
    }

    pub fn threads(&self, workers: &[Worker]) -> Vec<u32> {
        self.all.iter().map(|one| workers[one.worker].tid).sorted().dedup().collect()
    }

    pub fn pattern(&self, workers: &[Worker]) -> Option<Pattern> {
        let example = |one: &Occurrence| {
            let steps = workers[one.worker].steps;
            let sleeps = steps[one.step + 1..].iter().position(|step| step.rest() >= BETWEEN_JOBS);
            let limit = sleeps.map_or(steps.len(), |after| one.step + 1 + after);
            Example { steps, candidates: one.woke..one.step + 1, limit }
        };
        // The latest job may still be under way.
        let examples = self.all.iter().rev().skip(1).take(EXAMPLES).map(example).collect_vec();
        Pattern::learn(&examples, self.key, Some(1), self.interval, |_| true)
    }
}
