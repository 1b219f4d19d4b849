//! Finds work that moves between the threads of a pool, so that no one thread shows its loop.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::pattern::{EXAMPLES, Example, Pattern};
use super::recurrence::{fills, is_about};
use super::step::{Key, Step};
use crate::model::quantiles::median;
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
}

/// A call that several threads take turns at, once in each job.
pub struct Shared {
    pub key: Key,
    all: Vec<Occurrence>,
    interval: Nanos,
    /// The shares of its intervals that are about the median, and within a twentieth of it.
    even: f64,
    pub exact: f64,
}

/// One for each kind of job, the clearest first.
pub fn shared(workers: &[Worker], from: Moment, fewest: usize) -> Vec<Shared> {
    let mut places = FxHashMap::<Key, Vec<Occurrence>>::default();
    for (worker, Worker { steps, .. }) in workers.iter().enumerate() {
        let mut woke = 0;
        for (step, call) in steps.iter().enumerate() {
            woke = if call.rest() >= BETWEEN_JOBS { step } else { woke };
            places.entry(call.key()).or_default().push(Occurrence {
                at: call.began,
                worker,
                step,
                woke,
            });
        }
    }
    let to = workers.iter().filter_map(|worker| Some(worker.steps.last()?.began)).max();
    let recurring = places.into_iter().filter(|(_, all)| all.len() >= fewest);
    let mut candidates =
        recurring.filter_map(|(key, all)| Shared::of(key, all, from, to?)).collect_vec();
    let rank = |one: &Shared| {
        let clear = (one.all.len() as f64 * one.even.max(0.1)) as usize;
        (std::cmp::Reverse((one.key.0.is_launch(), clear)), one.key)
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
        let exact =
            share(intervals().filter(|&one| (one - interval).0.abs() * 20 <= interval.0).count());
        let is_regular = even >= 0.7 || key.0.is_launch();
        (spans_window && moves > 1 && jobs * 10 >= all.len() * 8 && is_regular).then_some(Self {
            key,
            all,
            interval,
            even,
            exact,
        })
    }

    /// Whether it is done in the same jobs as `known`, or right after them by the same thread.
    fn is_part_of(&self, known: &Self) -> bool {
        let jobs: FxHashSet<_> = known.all.iter().map(|one| (one.worker, one.woke)).collect();
        let together = self.all.iter().filter(|one| jobs.contains(&(one.worker, one.woke))).count();
        let follows = self.all.iter().filter(|one| {
            let earlier = &known.all[..known.all.partition_point(|other| other.at < one.at)];
            earlier.last().is_some_and(|other| other.worker == one.worker)
        });
        together * 2 >= self.all.len()
            || is_about(self.interval, known.interval)
                && follows.count() * 20 >= self.all.len() * 19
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
        Pattern::learn(&examples, self.key, Some(1), self.interval)
    }
}
