//! What a log knows beyond its samples: the stages of each cycle, and the cycles' numbers.

use std::collections::VecDeque;

use super::metrics::Distribution;
use super::order::median;
use crate::model::{Moment, Nanos, SegmentStart, StageName, StageTimes};
use crate::report::{CycleIndex, SegmentReport, Stage, Stall};

/// More cycles than a stall can wait to be found, while rounds are being put in order.
const KEPT: usize = 32_768;
/// A stage's usual time is the median of so many earlier cycles, `STRIDE` apart.
const COMPARED: usize = 32;
const STRIDE: usize = 8;
/// As many as the report keeps of the latest stalls, and more than it keeps of the longest.
const STALLS_KEPT: usize = 256;

#[derive(Clone)]
pub struct CycleLog {
    stages: Vec<(Stage, Option<Distribution>)>,
    /// The beginnings of the latest cycles, and of those whose samples are yet to come.
    begins: VecDeque<Moment>,
    /// For each of `begins` in turn, a time for each stage.
    times: VecDeque<Option<Nanos>>,
    /// The place in `begins` of the cycle whose sample comes next.
    next: usize,
    /// How many cycles came before `begins`.
    forgotten: u64,
    index: Option<CycleIndex>,
    /// The latest stalls and the longest, with their stage and cycle.
    latest: VecDeque<Stall>,
    longest: Vec<Stall>,
}

impl CycleLog {
    /// `None` for a segment that has times of its own and no stages.
    pub fn new(start: &SegmentStart) -> Option<Self> {
        let stage = |name: &String| (Stage::named(StageName::new(name)), Distribution::new());
        (start.untimed || !start.stages.is_empty()).then(|| Self {
            stages: start.stages.iter().map(stage).collect(),
            begins: VecDeque::new(),
            times: VecDeque::new(),
            next: 0,
            forgotten: 0,
            index: start.untimed.then(CycleIndex::default),
            latest: VecDeque::new(),
            longest: Vec::new(),
        })
    }

    pub fn expect(&mut self, batch: &StageTimes) {
        let old = self.begins.len().saturating_sub(KEPT);
        self.forget(old);
        for (begins, times) in batch.cycles().filter(|(_, times)| times.len() == self.stages.len())
        {
            self.begins.push_back(begins);
            self.times.extend(times);
        }
    }

    /// Only the cycles that have a sample count, since filters may drop some after their stages.
    pub fn sample(&mut self, begins: Moment) {
        if self.stages.is_empty() {
            self.forget(self.begins.len().saturating_sub(KEPT));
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
            if let (Some(distribution), Some(time)) = (distribution, time) {
                distribution.record((*time).max(Nanos::ZERO));
            }
        }
        self.next += 1;
        if let Some(index) = &mut self.index {
            index.push(begins);
        }
    }

    /// Gives the stall its stage and its cycle's number, and counts it.
    pub fn explain(&mut self, mut stall: Stall) -> Stall {
        let Some(row) = self.begins.partition_point(|&at| at <= stall.at).checked_sub(1) else {
            return stall;
        };
        stall.cycle = self.index.as_ref().map(|_| self.forgotten + row as u64 + 1);
        if let Some(stage) = self.slow_stage(row, stall.excess) {
            let (stage, _) = &mut self.stages[stage];
            (stage.stalls, stage.time_lost) = (stage.stalls + 1, stage.time_lost + stall.excess);
            stall.stage = Some(stage.name);
        }
        self.latest.push_back(stall);
        self.latest.drain(..self.latest.len().saturating_sub(STALLS_KEPT));
        self.longest.insert(self.longest.partition_point(|it| it.length >= stall.length), stall);
        self.longest.truncate(STALLS_KEPT);
        stall
    }

    pub fn fill(&self, report: &mut SegmentReport) {
        let measured = self.stages.iter().filter_map(|(stage, distribution)| {
            let distribution = distribution.as_ref().filter(|it| it.count() > 0)?;
            Some(Stage { samples: distribution.count(), figures: distribution.figures(), ..*stage })
        });
        report.stages = measured.collect();
        let stalls = report.stalls.worst.iter_mut().chain(&mut report.stalls.recent);
        for stall in stalls.chain(&mut report.stopped_by) {
            if let Some(known) =
                self.latest.iter().chain(&self.longest).find(|it| it.at == stall.at)
            {
                (stall.stage, stall.cycle) = (known.stage, known.cycle);
            }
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
        let (most, stage) = (0..self.stages.len()).filter_map(over).max()?;
        (most > excess / 2).then_some(stage)
    }

    fn forget(&mut self, count: usize) {
        self.begins.drain(..count);
        self.times.drain(..count * self.stages.len());
        self.next = self.next.saturating_sub(count);
        self.forgotten += count as u64;
    }
}
