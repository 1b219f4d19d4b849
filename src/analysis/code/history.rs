//! The recent looks at each watched process. A cycle is known only some time after it ran, so they
//! are kept by time until then.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use derive_more::{Add, Sum};
use itertools::Itertools;

use crate::analysis::statistics::push_bounded;
use crate::model::stacks::{Counters, Hidden, Look, Looks, MemoryState, State};
use crate::model::{Moment, Nanos};

/// The first cycles of a slow loop are told this long after they ran.
const KEPT_FOR: Nanos = Nanos::secs(45);
const MOST_LOOKS: usize = 32_768;
const LATEST_LOOKS: usize = 1_024;
const MOST_READINGS: usize = 8_192;
const MOST_THREADS: usize = 32;
const MOST_PROCESSES: usize = 32;

#[derive(Clone, Default)]
pub struct Histories(BTreeMap<u32, History>);

#[derive(Clone, Default)]
pub struct History {
    /// Every look up to this moment has come.
    pub until: Moment,
    pub hidden: Vec<Hidden>,
    pub memory: Option<MemoryState>,
    looks: VecDeque<Seen>,
    counters: BTreeMap<u32, VecDeque<Counters>>,
}

#[derive(Clone)]
pub struct Seen {
    pub at: Moment,
    pub covers: Nanos,
    pub state: Arc<State>,
}

/// How far the counters of some threads rose.
#[derive(Clone, Copy, Debug, Default, Add, Sum)]
pub struct Usage {
    pub ran: Nanos,
    /// The time in the run queue that lay between the two moments for certain.
    pub queued: Nanos,
    /// The rest of it, which may as well have lain just before or after them.
    pub maybe_queued: Nanos,
    pub major_faults: f64,
    /// How many of the threads have scheduler statistics. Without any, the times are unknown.
    pub timed: u32,
}

impl Histories {
    pub fn add(&mut self, looks: &Looks) {
        if self.0.len() >= MOST_PROCESSES && !self.0.contains_key(&looks.pid) {
            let stalest =
                self.0.iter().min_by_key(|(_, history)| history.until).map(|(&pid, _)| pid);
            self.0.retain(|&pid, _| Some(pid) != stalest);
        }
        self.0.entry(looks.pid).or_default().add(looks);
    }

    pub fn of(&self, pid: u32) -> Option<&History> {
        self.0.get(&pid)
    }
}

impl History {
    fn add(&mut self, batch: &Looks) {
        self.until = self.until.max(batch.until);
        self.hidden.clone_from(&batch.hidden);
        self.memory = batch.memory.or(self.memory);
        for &Look(at, covers, index) in &batch.looks {
            let Some(state) = batch.states.get(index).cloned() else { continue };
            let place = self.looks.partition_point(|look| look.at <= at);
            self.looks.insert(place, Seen { at, covers, state });
        }
        for &reading in &batch.counters {
            if self.counters.len() < MOST_THREADS || self.counters.contains_key(&reading.tid) {
                push_bounded(self.counters.entry(reading.tid).or_default(), reading, MOST_READINGS);
            }
        }
        let stale = self.until - KEPT_FOR;
        let old = self.looks.partition_point(|look| look.at < stale);
        self.looks.drain(..old.max(self.looks.len().saturating_sub(MOST_LOOKS)));
        self.counters.retain(|_, readings| {
            readings.drain(..readings.partition_point(|reading| reading.at < stale));
            !readings.is_empty()
        });
    }

    /// When the oldest look that is kept was taken.
    pub fn since(&self) -> Moment {
        self.looks.front().map_or(self.until, |look| look.at)
    }

    /// The commonest name in the latest looks. Python's name for a thread cannot be read while the
    /// interpreter starts or ends, and those looks have the kernel's.
    pub fn thread_name(&self, tid: u32) -> Option<Arc<str>> {
        let threads = self.looks.iter().rev().take(LATEST_LOOKS).map(|look| &look.state.thread);
        let names = threads.filter(|thread| thread.tid == tid).map(|thread| &thread.name).counts();
        names.into_iter().max_by_key(|&(name, count)| (count, name)).map(|(name, _)| name.clone())
    }

    pub fn looks(&self, from: Moment, to: Moment) -> impl Iterator<Item = &Seen> {
        let first = self.looks.partition_point(|look| look.at <= from);
        self.looks.range(first..).take_while(move |look| look.at <= to)
    }

    /// Both moments are ends of cycles. The counters are read only when they have changed.
    pub fn usage(&self, tid: u32, from: Moment, to: Moment) -> Option<Usage> {
        let readings = self.counters.get(&tid)?;
        let around = |at: Moment| {
            let next = readings.partition_point(|reading| reading.at <= at);
            let before = readings.get(next.saturating_sub(1))?;
            Some((before, readings.get(next).unwrap_or(before)))
        };
        // A thread that ends a cycle has been running, so it spent its next CPU time right away.
        let ran_by = |at: Moment| {
            let (before, after) = around(at)?;
            Some(after.ran?.min(before.ran? + (at - before.at).max(Nanos::ZERO)))
        };
        let (first, last) = (around(from)?.0, around(to)?.1);
        let times = || Some((ran_by(to)? - ran_by(from)?, last.queued? - first.queued?));
        let (ran, all_queued) = times().unwrap_or_default();
        // The readings around an end also span time that belongs to the neighbouring cycle.
        let outside = |(before, after): (&Counters, &Counters)| {
            let beyond = (from - before.at).max(Nanos::ZERO) + (after.at - to).max(Nanos::ZERO);
            Some((after.queued? - before.queued?).min(beyond))
        };
        let ends = [around(from)?, around(to)?].into_iter().dedup();
        let maybe_queued: Nanos = ends.filter_map(outside).sum();
        let queued = all_queued - maybe_queued;
        let major_faults = last.major_faults.saturating_sub(first.major_faults) as f64;
        Some(Usage { ran, queued, maybe_queued, major_faults, timed: times().is_some().into() })
    }
}
