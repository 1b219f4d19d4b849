//! Where the time of a usual cycle goes.

use crate::analysis::statistics::median;
use crate::model::program::{Cycle, ThreadUsage};
use crate::model::{Metric, Nanos};
use crate::report::SegmentReport;
use crate::report::cycle::UsualCycle;

/// So many cycles, or up to twice as many, stand for all of a segment.
const SAMPLED: usize = 256;

/// The figures of one cycle, or the median of each over several.
#[derive(Clone, Copy)]
pub struct Costs {
    pub launches: u32,
    pub graph_launches: u32,
    pub own_code: Nanos,
    pub driver: Nanos,
    pub waiting: Nanos,
    pub slowest_call: Nanos,
    pub call_before: Nanos,
    pub usage: Option<ThreadUsage>,
}

impl Costs {
    pub fn of(cycle: &Cycle) -> Self {
        Self {
            launches: cycle.launches,
            graph_launches: cycle.graph_launches,
            own_code: (cycle.lead + cycle.length - cycle.driver - cycle.waiting).max(Nanos::ZERO),
            driver: cycle.driver,
            waiting: cycle.waiting,
            slowest_call: cycle.slowest.as_ref().map_or(Nanos::ZERO, |call| call.took),
            call_before: cycle.before.as_ref().map_or(Nanos::ZERO, |call| call.took),
            usage: cycle.usage,
        }
    }

    /// Whether the thread stays on its core while it waits for the GPU.
    pub fn spins(&self) -> bool {
        self.usage.is_some_and(|usage| usage.cpu >= self.own_code + self.driver + self.waiting / 2)
    }

    pub fn median(all: &[Self]) -> Option<Self> {
        let usages = || all.iter().filter_map(|one| one.usage);
        let usage = || {
            Some(ThreadUsage {
                over: median(usages().map(|one| one.over))?,
                cpu: median(usages().map(|one| one.cpu))?,
                preemptions: median(usages().map(|one| one.preemptions))?,
                sleeps: median(usages().map(|one| one.sleeps))?,
            })
        };
        let time = |field: fn(&Self) -> Nanos| median(all.iter().map(field));
        Some(Self {
            launches: median(all.iter().map(|one| one.launches))?,
            graph_launches: median(all.iter().map(|one| one.graph_launches))?,
            own_code: time(|one| one.own_code)?,
            driver: time(|one| one.driver)?,
            waiting: time(|one| one.waiting)?,
            slowest_call: time(|one| one.slowest_call)?,
            call_before: time(|one| one.call_before)?,
            usage: usage(),
        })
    }
}

/// Cycles taken evenly from all of a segment, however long it runs.
#[derive(Clone, Default)]
pub struct CostSample {
    costs: Vec<Costs>,
    seen: u64,
    /// One cycle in two to this power is kept.
    thinning: u32,
}

impl CostSample {
    pub fn add(&mut self, cycle: &Cycle) {
        if self.seen.trailing_zeros() >= self.thinning {
            self.costs.push(Costs::of(cycle));
        }
        self.seen += 1;
        if self.costs.len() == 2 * SAMPLED {
            self.costs = self.costs.iter().copied().step_by(2).collect();
            self.thinning += 1;
        }
    }

    pub fn usual_cycle(
        &self,
        period: Option<Nanos>,
        segment: &SegmentReport,
    ) -> Option<UsualCycle> {
        let Costs { launches, graph_launches, own_code, driver, waiting, .. } =
            Costs::median(&self.costs)?;
        let is_awaited = segment.metrics.contains_key(&Metric::Total) && waiting > Nanos::ZERO;
        let gpu = segment.metrics.get(&Metric::Exec).map(|exec| exec.p50);
        let waiting = is_awaited.then_some(waiting);
        Some(UsualCycle { period, launches, graph_launches, own_code, driver, waiting, gpu })
    }
}
