//! What a watched program's calls add to its samples: where a usual cycle goes, and what was
//! different in each stall.

mod difference;
#[cfg(test)]
mod tests;
mod usual;

use std::collections::VecDeque;

use self::usual::{CostSample, Costs};
use super::statistics::push_bounded;
use crate::model::program::{Cycle, CycleRole};
use crate::model::{Nanos, Phase};
use crate::report::cycle::{Difference, WarmUp};
use crate::report::{SegmentReport, Stall};

/// A stall is confirmed well within so many cycles of its own.
const KEPT: usize = 1_536;
/// A stall is compared with so many of the cycles before it, since the usual cycle may drift.
const COMPARED: usize = 64;

#[derive(Clone, Default)]
pub struct Cycles {
    recent: VecDeque<Cycle>,
    sample: CostSample,
    period: Option<Nanos>,
    warm_up: Option<WarmUp>,
}

impl Cycles {
    pub fn add(&mut self, period: Option<Nanos>, cycles: &[Cycle]) {
        self.period = period.or(self.period);
        for cycle in cycles {
            if cycle.role == CycleRole::WarmUp {
                self.warm_up.get_or_insert_with(|| WarmUp::beginning_with(cycle)).add(cycle);
                continue;
            }
            if cycle.role == CycleRole::Routine {
                self.sample.add(cycle);
            }
            push_bounded(&mut self.recent, cycle.clone(), KEPT);
        }
    }

    /// Absent when the stalled cycle's calls were not kept, or no cycle came before it.
    pub fn difference(&self, stall: &Stall) -> Option<Difference> {
        let during = stall.at..=stall.at + stall.length;
        // The cycles of other threads may begin during the stall too.
        let submit = stall.at + stall.phases[Phase::Wake as usize].unwrap_or_default();
        let within =
            self.recent.iter().enumerate().filter(|(_, cycle)| during.contains(&cycle.submit));
        let (index, cycle) = within.min_by_key(|(_, cycle)| (cycle.submit - submit).0.abs())?;
        let earlier = self.recent.range(..index).rev().filter(|one| one.role == CycleRole::Routine);
        let usual = Costs::median(&earlier.take(COMPARED).map(Costs::of).collect::<Vec<_>>())?;
        Some(difference::of(stall, cycle, &usual))
    }

    pub fn fill(&self, report: &mut SegmentReport) {
        report.usual_cycle = self.sample.usual_cycle(self.period, report);
        report.warm_up.clone_from(&self.warm_up);
    }
}
