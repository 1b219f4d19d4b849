//! What a log knows beyond its samples: the stages of each cycle, and the cycles' numbers.

use std::collections::VecDeque;

use super::parts;
use super::statistics::{Distribution, median};
use crate::model::{Moment, Nanos, SegmentStart, StageName, StageTimes};
use crate::report::{CycleIndex, SegmentReport, Stage, Stall};

/// More cycles than a stall can wait to be found, while rounds are being put in order.
const KEPT: usize = 32_768;
/// A stage's usual time is the median of so many earlier cycles, `STRIDE` apart.
const COMPARED: usize = 32;
const STRIDE: usize = 8;

#[derive(Clone, Default)]
pub struct Stages {
    stages: Vec<(Stage, Distribution)>,
    /// The beginnings of the latest cycles, and of those whose samples are yet to come.
    begins: VecDeque<Moment>,
    /// For each of `begins` in turn, a time for each stage.
    times: VecDeque<Option<Nanos>>,
    /// The place in `begins` of the cycle whose sample comes next.
    next: usize,
    /// How many cycles came before `begins`.
    forgotten: u64,
    index: Option<CycleIndex>,
}

impl Stages {
    pub fn new(start: &SegmentStart) -> Self {
        let stage = |name: &String| (Stage::named(StageName::new(name)), Distribution::default());
        let stages = start.stages.iter().map(stage).collect();
        Self { stages, index: start.untimed.then(CycleIndex::default), ..Self::default() }
    }

    pub fn expect(&mut self, batch: &StageTimes) {
        self.forget_the_oldest();
        for (begins, times) in batch.cycles().filter(|(_, times)| times.len() == self.stages.len())
        {
            self.begins.push_back(begins);
            self.times.extend(times);
        }
    }

    /// Only the cycles that have a sample count, since filters may drop some after their stages.
    pub fn add_cycle(&mut self, begins: Moment) {
        if self.stages.is_empty() && self.index.is_some() {
            self.forget_the_oldest();
            self.begins.push_back(begins);
        }
        while self.begins.get(self.next).is_some_and(|&expected| expected < begins) {
            self.next += 1;
        }
        if self.begins.get(self.next) != Some(&begins) {
            return;
        }
        let first = self.next * self.stages.len();
        for ((_, distribution), time) in self.stages.iter_mut().zip(self.times.range(first..)) {
            time.iter().for_each(|&time| distribution.record(time));
        }
        self.next += 1;
        if let Some(index) = &mut self.index {
            index.push(begins);
        }
    }

    /// Gives the stall its stage and its cycle's number. Returns the stage's place, since two may
    /// have one name.
    pub fn place(&self, stall: &mut Stall) -> Option<usize> {
        let row = self.begins.partition_point(|&at| at <= stall.at).checked_sub(1)?;
        stall.cycle = self.index.as_ref().map(|_| self.forgotten + row as u64 + 1);
        let stage = self.slow_stage(row, stall.excess)?;
        stall.stage = Some(self.stages[stage].0.name);
        Some(stage)
    }

    pub fn place_and_count(&mut self, stall: &mut Stall) {
        if let Some((stage, _)) = self.place(stall).map(|place| &mut self.stages[place]) {
            (stage.stalls, stage.time_lost) = (stage.stalls + 1, stage.time_lost + stall.excess);
        }
    }

    pub fn fill(&self, report: &mut SegmentReport) {
        for (stage, times) in self.stages.iter().filter(|(_, times)| times.count() > 0) {
            report.stages.push(Stage {
                samples: times.count(),
                figures: times.figures(),
                ..*stage
            });
        }
        let Some(index) = &self.index else { return };
        (report.cycle_index, report.rate_hz) = (Some(index.clone()), None);
        for period in &mut report.periods {
            // The later half of its stalls is counted over, which leaves out a slow warm-up.
            let count = ((period.last - period.first).0 / period.period.0.max(1) / 2).max(1);
            let before = index.cycle_at(period.last - period.period * count);
            let cycles = index.cycle_at(period.last).saturating_sub(before);
            period.every_launches.get_or_insert((cycles as f64 / count as f64).round() as u64);
            period.may_beat_with = None;
        }
    }

    /// The stage that holds most of a stall's `excess`, if one does.
    fn slow_stage(&self, row: usize, excess: Nanos) -> Option<usize> {
        let time = |row: usize, stage: usize| *self.times.get(row * self.stages.len() + stage)?;
        // The first cycles have few before them, so they are compared with those that follow.
        let stride = (self.begins.len() / COMPARED).clamp(1, STRIDE);
        let first = row.saturating_sub(COMPARED * stride);
        let others = (first..).step_by(stride).take(COMPARED).filter(|&other| other != row);
        let over = |stage: usize| {
            let usual = median(others.clone().filter_map(|other| time(other, stage)))?;
            Some((time(row, stage)? - usual, stage))
        };
        parts::grown((0..self.stages.len()).filter_map(over), excess)
    }

    fn forget_the_oldest(&mut self) {
        let count = self.begins.len().saturating_sub(KEPT);
        self.begins.drain(..count);
        self.times.drain(..count * self.stages.len());
        self.next = self.next.saturating_sub(count);
        self.forgotten += count as u64;
    }
}
