//! Keeps where the time of each recent stall of a watched program went, for the dashboard to draw.

use std::collections::VecDeque;

use crate::analysis::statistics::push_bounded;
use crate::model::program::Cycle;
use crate::model::push_sparing_largest;
use crate::model::{Metric, Moment, Nanos, Phase, Point, Sample};
use crate::report::Stall;
use crate::report::code::CycleParts;

/// A stall is confirmed well within so many cycles of its own.
const CYCLES_KEPT: usize = 1_536;
/// As many as the dashboard lists.
const STALLS_KEPT: usize = 256;

#[derive(Clone, Default)]
pub struct LateCycles {
    /// By their `submit`, and counted from it.
    recent: VecDeque<(Moment, CycleParts)>,
    /// By the beginning of their stall.
    pub stalled: VecDeque<(Moment, CycleParts)>,
}

impl LateCycles {
    pub fn add_cycles(&mut self, cycles: &[Cycle]) {
        for cycle in cycles {
            let parts = CycleParts {
                begins: Nanos::ZERO - cycle.lead,
                own_code: (cycle.lead + cycle.length - cycle.driver - cycle.waiting)
                    .max(Nanos::ZERO),
                driver: cycle.driver,
                waiting: cycle.waiting,
                gpu: None,
            };
            push_bounded(&mut self.recent, (cycle.submit, parts), CYCLES_KEPT);
        }
    }

    pub fn add_samples(&mut self, samples: &[Sample]) {
        for sample in if self.recent.is_empty() { &[] } else { samples } {
            let known =
                self.recent.binary_search_by_key(&sample.at(Point::Submit), |it| Some(it.0));
            if let Ok(index) = known {
                self.recent[index].1.gpu =
                    sample.metric(Metric::Launch).zip(sample.metric(Metric::Exec));
            }
        }
    }

    pub fn add_stall(&mut self, stall: &Stall) {
        let submit = stall.at + stall.phases[Phase::Wake as usize].unwrap_or_default();
        if let Some(&(_, parts)) = self.recent.iter().rfind(|(other, _)| *other == submit) {
            let wake = submit - stall.at;
            let gpu = parts.gpu.map(|(begins, takes)| (begins + wake, takes));
            let parts = CycleParts { begins: (parts.begins + wake).max(Nanos::ZERO), gpu, ..parts };
            let kept = (STALLS_KEPT, Stall::WORST_DRAWN);
            push_sparing_largest(&mut self.stalled, (stall.at, parts), kept, |it| it.1.end());
        }
    }
}
