//! Pools the late cycles by the GPU work that accounts for them: their own, or a neighbour's.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use itertools::Itertools;

use super::StallTotals;
use crate::analysis::code::Histories;
use crate::analysis::parts::{accounts_for, addition_behind};
use crate::analysis::statistics::{divergence, median, push_bounded};
use crate::model::gpu_work::{
    Compilation, Compiler, GpuUser, GrownKernel, MoreWork, Neighbour, Streams, UnusualWork,
};
use crate::model::program::{Cycle, CycleRole};
use crate::model::trace::StepWork;
use crate::model::{Moment, Nanos, Reason, Side};
use crate::report::{Confidence, Stall};

/// A stall is confirmed well within so many cycles of its own.
const CYCLES_KEPT: usize = 1_536;
/// A third party that slows both makes a neighbour's work last about twice as long, and so late
/// cycles meet it twice as often as others do. A culprit must be met this much more often.
const LEAST_CONTRAST: f64 = 3.0;
const MOST_POOLS: usize = 256;
/// One in a hundred, and one in ten thousand.
const UNLIKELY: f64 = 4.6;
const SURPRISING: f64 = 9.2;

/// Late cycles with one cause, and the evidence of the one that lost the most.
#[derive(Clone)]
pub struct Pooled<T> {
    pub totals: StallTotals,
    pub worst: T,
    /// The thread of that cycle.
    pub tid: u32,
}

/// A thread, or all of a process's, whose work the loop's cycles have met on the GPU.
#[derive(Clone, Default)]
pub struct Met {
    /// The one that was met last in a late cycle.
    pub user: Arc<GpuUser>,
    pub streams: Streams,
    /// How many of the routine cycles met it.
    pub cycles: u64,
    /// The late cycles that it accounts for.
    pub totals: StallTotals,
    /// In how many of those its own work took far longer than usual.
    pub stretched: u64,
    /// The loss behind each kernel, with whether that was found by its time.
    kernels: BTreeMap<(bool, Arc<str>), Nanos>,
}

impl Met {
    /// Whether it may be a fellow victim. It may as well have had more to do.
    pub fn may_be_held_up(&self) -> bool {
        self.stretched * 2 > self.totals.count
    }

    /// With their shares of the loss, the largest first.
    pub fn kernels(&self) -> Vec<(Arc<str>, f64)> {
        let any_timed = self.kernels.keys().any(|&(is_timed, _)| is_timed);
        let best = self.kernels.iter().filter(|((is_timed, _), _)| *is_timed == any_timed);
        let all: Nanos = best.clone().map(|(_, &lost)| lost).sum();
        let by_loss = best.sorted_by_key(|&(_, lost)| std::cmp::Reverse(lost));
        by_loss.map(|((_, name), lost)| (name.clone(), lost.as_f64() / all.as_f64())).collect()
    }
}

#[derive(Clone, Default)]
pub struct GpuWork {
    pub compiled: BTreeMap<Compiler, Pooled<Compilation>>,
    pub more: Option<Pooled<MoreWork>>,
    /// With how many cycles had waited for the GPU before the first in which the kernel grew.
    pub grown: BTreeMap<Arc<str>, (Pooled<GrownKernel>, u64)>,
    /// The late cycles that lost their time on the GPU's side or in a call, with their usual work.
    pub waits: StallTotals,
    pub cycles: u64,
    /// By process and thread. Without a thread it stands for them all, since a program may start
    /// one for each job.
    met: BTreeMap<(u32, Option<u32>), Met>,
    /// Python's names for threads, which the kernel does not know.
    names: BTreeMap<u32, Arc<str>>,
    /// Only those with evidence.
    recent: VecDeque<Evidenced>,
}

#[derive(Clone)]
struct Evidenced {
    submit: Moment,
    tid: u32,
    unusual: Option<Arc<UnusualWork>>,
    neighbours: Vec<Neighbour>,
}

impl GpuWork {
    pub fn add_cycles(&mut self, cycles: &[Cycle]) {
        for Cycle { submit, tid, role, unusual, neighbours, .. } in cycles {
            if *role == CycleRole::Routine {
                self.count_cycle(neighbours);
            }
            if unusual.is_some() || !neighbours.is_empty() {
                let (unusual, neighbours) = (unusual.clone(), neighbours.clone());
                let cycle = Evidenced { submit: *submit, tid: *tid, unusual, neighbours };
                push_bounded(&mut self.recent, cycle, CYCLES_KEPT);
            }
        }
    }

    pub fn add_steps(&mut self, steps: &[StepWork]) {
        for StepWork { late, neighbours } in steps {
            self.count_cycle(neighbours);
            if let Some((lost, unusual)) = late {
                self.add_late(*lost, Some((0, unusual)), neighbours);
            }
        }
    }

    /// For a cycle that was not chosen for its length.
    fn count_cycle(&mut self, neighbours: &[Neighbour]) {
        self.cycles += 1;
        if self.met.len() > MOST_POOLS {
            let times_met = |met: &Met| met.cycles.max(met.totals.count);
            let middle = median(self.met.values().map(times_met));
            self.met.retain(|_, met| Some(times_met(met)) > middle);
        }
        for key in neighbours.iter().flat_map(keys).unique() {
            self.met.entry(key).or_default().cycles += 1;
        }
    }

    pub fn add_stall(&mut self, stall: &Stall) {
        // One delay can hold up several cycles, and then counts as one stall.
        let during = stall.at..=stall.at + stall.length;
        let cycles = self.recent.iter().filter(|cycle| during.contains(&cycle.submit));
        let cycles = cycles.cloned().collect_vec();
        let unusual = cycles.iter().find_map(|cycle| Some((cycle.tid, cycle.unusual.as_deref()?)));
        let neighbours = cycles.iter().flat_map(|cycle| cycle.neighbours.clone()).collect_vec();
        let is_added = stall.difference.is_some_and(|it| it.kind.is_added_work());
        if is_added || matches!(stall.side(), Side::Gpu | Side::Call) {
            self.add_late(stall.excess, unusual, &neighbours);
        }
    }

    /// For a late cycle whose work was unusual, or that waited for the GPU. `unusual` comes with
    /// the cycle's thread.
    fn add_late(
        &mut self,
        lost: Nanos,
        unusual: Option<(u32, &UnusualWork)>,
        neighbours: &[Neighbour],
    ) {
        let plain = UnusualWork::default();
        let (tid, unusual) = unusual.unwrap_or((0, &plain));
        match (addition_behind(unusual.additions(), lost), &unusual.compiled, &unusual.more) {
            (Some(Reason::Compiling), Some(compiled), _) => {
                let pool = Pooled::add(self.compiled.remove(&compiled.by), lost, compiled, tid);
                self.compiled.insert(compiled.by, pool);
            }
            (Some(_), _, Some(more)) => {
                self.more = Some(Pooled::add(self.more.take(), lost, more, tid))
            }
            _ => self.add_wait(lost, unusual.grown.as_ref(), neighbours),
        }
    }

    fn add_wait(&mut self, lost: Nanos, grown: Option<&GrownKernel>, neighbours: &[Neighbour]) {
        let by_key =
            neighbours.iter().flat_map(|it| keys(it).map(|key| (key, it))).into_group_map();
        for (key, met) in by_key {
            let Some(main) = met.iter().max_by_key(|it| it.overlap) else { continue };
            if accounts_for(met.iter().map(|it| it.overlap).sum(), lost) {
                let pool = self.met.entry(key).or_default();
                (pool.user, pool.streams) = (main.user.clone(), main.streams);
                pool.totals.add_loss(lost);
                pool.stretched += u64::from(main.is_stretched);
                if pool.kernels.len() < MOST_POOLS {
                    *pool.kernels.entry((main.is_timed, main.kernel.clone())).or_default() += lost;
                }
            }
        }
        if let Some(grown) = grown.filter(|it| accounts_for(it.took - it.usual, lost)) {
            let (earlier, since) = self.grown.remove(&grown.name).unzip();
            let pool = Pooled::add(earlier, lost, grown, grown.tid);
            if self.grown.len() < MOST_POOLS {
                self.grown.insert(grown.name.clone(), (pool, since.unwrap_or(self.waits.count)));
            }
        }
        self.waits.add_loss(lost);
    }

    /// Of the neighbours in these processes, the one that cost the most, if the late cycles met it
    /// more often than chance would have it.
    pub fn behind(&self, is_wanted: impl Fn(u32) -> bool) -> Option<(&Met, Confidence)> {
        let wanted = self.met.iter().filter(|((pid, _), _)| is_wanted(*pid));
        let judged = wanted.filter_map(|((_, tid), met)| {
            let (late, all) = (met.totals.count as f64, self.waits.count.max(1) as f64);
            let by_chance = self.share_of_cycles(met);
            let surprise = all * divergence(late / all, by_chance);
            let confidence = match met.totals.count {
                _ if late / all < by_chance * LEAST_CONTRAST => return None,
                3.. if surprise >= SURPRISING && !met.may_be_held_up() => Confidence::Confirmed,
                2.. if surprise >= UNLIKELY => Confidence::Likely,
                _ => return None,
            };
            // One thread is the better answer, unless the whole process accounts for far more.
            Some((met.totals.lost * if tid.is_some() { 3 } else { 2 }, met, confidence))
        });
        judged.max_by_key(|&(rank, ..)| rank).map(|(_, met, confidence)| (met, confidence))
    }

    pub fn share_of_cycles(&self, met: &Met) -> f64 {
        (met.cycles.max(met.totals.count) as f64 / self.cycles.max(1) as f64).min(1.0)
    }

    pub fn thread_name(&self, tid: u32) -> Option<&Arc<str>> {
        self.names.get(&tid)
    }

    /// Looks up the threads that a finding may name. `pid` is the loop's own process.
    pub fn name_threads(&mut self, pid: u32, histories: &Histories) {
        let own = self.compiled.values().map(|it| it.tid).chain(self.more.iter().map(|it| it.tid));
        let own = own.chain(self.grown.values().map(|(it, _)| it.tid)).map(|tid| (pid, tid));
        let late = self.met.values().filter(|met| met.totals.count > 0);
        for (pid, tid) in own.chain(late.map(|met| (met.user.pid, met.user.tid))) {
            // The latest name counts, since Python's is learnt only some time after the kernel's.
            if self.names.contains_key(&tid) || self.names.len() < MOST_POOLS {
                let name = histories.of(pid).and_then(|history| history.thread_name(tid));
                self.names.extend(name.map(|name| (tid, name)));
            }
        }
    }
}

fn keys(neighbour: &Neighbour) -> [(u32, Option<u32>); 2] {
    [(neighbour.user.pid, Some(neighbour.user.tid)), (neighbour.user.pid, None)]
}

impl<T: Clone> Pooled<T> {
    fn add(earlier: Option<Self>, lost: Nanos, evidence: &T, tid: u32) -> Self {
        let mut totals = earlier.as_ref().map(|pool| pool.totals).unwrap_or_default();
        let worse = earlier.filter(|pool| pool.totals.longest >= lost);
        let (worst, tid) = worse.map_or_else(|| (evidence.clone(), tid), |it| (it.worst, it.tid));
        totals.add_loss(lost);
        Self { totals, worst, tid }
    }
}
