//! What is gathered about one segment for `causes` to judge, in memory that does not grow.

pub mod attribution;
mod clocks;
mod counters;
mod gpu_work;
mod late_cycles;
mod opening_stalls;
mod stall_totals;
mod system;

use std::collections::{BTreeMap, VecDeque};

use strum::VariantArray;

use self::attribution::Attribution;
use self::clocks::Clocks;
pub use self::clocks::{Clock, ClockLink};
use self::counters::Counters;
pub use self::gpu_work::{GpuWork, Met, Pooled};
use self::late_cycles::LateCycles;
use self::opening_stalls::OpeningStalls;
pub use self::stall_totals::StallTotals;
pub use self::system::System;
use super::code::CodeEvidence;
use super::statistics::push_bounded;
use crate::model::Reason;
use crate::model::system::{SystemEvent, Window};
use crate::model::trace::TraceFacts;
use crate::model::{Metric, Moment, Nanos, Point, Sample, SegmentStart, Side, Subject};
use crate::report::Stall;

/// More than a batch of samples holds, so that a stall is confirmed before its sample is dropped.
const OVERLAPS_KEPT: usize = 4_096;

#[derive(Clone, Default)]
pub struct Evidence {
    /// Indexed by `Side`.
    pub stalls: [StallTotals; Side::COUNT],
    /// The stalls during which the process was seen stopped by a signal.
    pub stopped: StallTotals,
    /// For a watched program: the stalls by what was different in them.
    pub differences: BTreeMap<Reason, StallTotals>,
    pub opening: OpeningStalls,
    /// The samples whose call returned while an earlier one still ran on the GPU.
    pub overlapping: u64,
    /// The stalls on the GPU's side of samples whose wait that earlier work can account for.
    pub overlapping_stalls: u64,
    pub counters: Counters,
    pub clocks: Clocks,
    pub attribution: Attribution,
    /// For a watched program: what its threads were doing.
    pub code: CodeEvidence,
    pub gpu_work: GpuWork,
    pub late_cycles: LateCycles,
    pub trace: Option<Box<TraceFacts>>,
    /// Indexed by `Point`: whether any sample has that instant.
    pub points: [bool; Point::VARIANTS.len()],
    gpu_busy_until: Option<Moment>,
    /// The GPU time of the samples since one last found the GPU idle.
    work_ahead: Nanos,
    /// When the latest samples began that may have waited for that work.
    overlaps: VecDeque<Moment>,
}

impl Evidence {
    pub fn new(start: &SegmentStart, system: &System) -> Self {
        let just_before = system.reading.as_ref().filter(|it| start.at - it.at < Nanos::secs(2));
        Self {
            // The probe warms up before its segment starts.
            opening: OpeningStalls::new(start.subject != Subject::Probe),
            counters: Counters::after(just_before),
            attribution: Attribution::new(start, system.machine.as_ref()),
            ..Self::default()
        }
    }

    /// `system` has seen the event already.
    pub fn add_system(&mut self, event: &SystemEvent, system: &System) {
        match event {
            SystemEvent::Machine(machine) => self.attribution.add_clients(&machine.clients),
            SystemEvent::Reading(reading) => {
                self.counters.add(reading);
                self.clocks.add_reading(reading);
            }
            SystemEvent::Activity(_) => self.attribution.update(&system.history),
        }
    }

    pub fn add_samples(&mut self, samples: &[Sample], system: &System) {
        self.opening.add_samples(samples);
        self.clocks.add_samples(samples);
        self.code.add_samples(samples);
        self.late_cycles.add_samples(samples);
        for (seen, &point) in self.points.iter_mut().zip(Point::VARIANTS) {
            *seen = *seen || samples.iter().any(|sample| sample.at(point).is_some());
        }
        self.attribution.add_samples(samples, &system.history);
        for sample in samples {
            let Some(start) = sample.at(Point::Start) else {
                sample.metric(Metric::Total).inspect(|&length| self.counters.add_cycle(length));
                continue;
            };
            let returned = sample.at(Point::Return).or(sample.at(Point::Submit));
            match returned.filter(|&returned| Some(returned) < self.gpu_busy_until) {
                None => self.work_ahead = Nanos::ZERO,
                Some(returned) => {
                    self.overlapping += 1;
                    if self.work_ahead * 2 > start - returned {
                        push_bounded(
                            &mut self.overlaps,
                            sample.begins().unwrap_or(start),
                            OVERLAPS_KEPT,
                        );
                    }
                }
            }
            self.gpu_busy_until = self.gpu_busy_until.max(sample.at(Point::End));
            if let Some(exec) = sample.metric(Metric::Exec) {
                self.work_ahead += exec;
                self.counters.add_exec(exec);
            }
        }
    }

    pub fn add_stall(&mut self, stall: &Stall, system: &System) {
        self.late_cycles.add_stall(stall);
        if self.opening.takes(stall) || stall.excess < Stall::NOTABLE {
            return;
        }
        // A stopped process stalls in whichever phase it happened to be.
        let stopped =
            system.history.saw_stopped(Window { from: stall.at, to: stall.at + stall.length });
        let side = if stopped { Side::Host } else { stall.side() };
        // A trace's stalls are single launches, and its work is judged by whole steps.
        if !stopped && self.trace.is_none() {
            self.gpu_work.add_stall(stall);
        }
        // Work that a cycle added explains it by itself. The other stalls are judged without it.
        if !stopped && stall.difference.is_some_and(|it| it.kind.is_added_work()) {
            return self.code.add_stall(stall);
        }
        if stopped {
            self.stopped.add(stall);
        } else if let Some(difference) = stall.difference {
            self.differences.entry(difference.kind).or_default().add(stall);
        }
        self.overlapping_stalls +=
            u64::from(side == Side::Gpu && self.overlaps.contains(&stall.at));
        self.stalls[side as usize].add(stall);
        self.attribution.add_stall(side, stall);
        if side == Side::Host && !stopped {
            self.code.add_stall(stall);
        }
    }
}
