//! What is gathered about one segment, in memory that does not grow with its length.

mod clocks;
mod counters;
mod sampling_trigger;
mod stall_totals;
mod warm_up;

use std::collections::{BTreeMap, VecDeque};

use strum::VariantArray;

use self::clocks::Clocks;
use self::counters::Counters;
use self::sampling_trigger::SamplingTrigger;
pub use self::stall_totals::StallTotals;
use self::warm_up::WarmUp;
use super::attribution::{Attribution, History};
use crate::analysis::ring::push_bounded;
use crate::model::system::{Machine, Reading, Window};
use crate::model::trace::TraceFacts;
use crate::model::{
    BEHIND_A_RIVAL, Event, Load, Metric, Moment, Nanos, Point, Sample, SegmentStart, Side, Subject,
};
use crate::report::Stall;
use crate::report::cycle::DifferenceKind;

/// More than a batch of samples holds, so that a stall is confirmed before its sample is dropped.
const OVERLAPS_KEPT: usize = 4_096;

#[derive(Clone, Default)]
pub struct Evidence {
    pub running: bool,
    /// Indexed by `Side`.
    pub stalls: [StallTotals; Side::COUNT],
    /// The stalls during which the process was seen stopped by a signal.
    pub stopped: StallTotals,
    /// For a watched program: the stalls by what was different in them.
    pub differences: BTreeMap<DifferenceKind, StallTotals>,
    pub warm_up: WarmUp,
    /// The samples whose call returned while an earlier one still ran on the GPU.
    pub overlapping: u64,
    /// The stalls on the GPU's side that befell such a sample.
    pub overlapping_stalls: u64,
    pub counters: Counters,
    pub clocks: Clocks,
    pub attribution: Attribution,
    pub trace: Option<Box<TraceFacts>>,
    /// Indexed by `Point`: whether any sample has that instant.
    points: [bool; Point::VARIANTS.len()],
    /// The probe keeps other streams busy, so a long wait is no sign of a rival.
    own_load: bool,
    triggers: [SamplingTrigger; Side::COUNT],
    gpu_busy_until: Option<Moment>,
    /// When the latest overlapping samples began.
    overlaps: VecDeque<Moment>,
    now: Moment,
}

impl Evidence {
    pub fn new(start: &SegmentStart, machine: Option<&Machine>, reading: Option<&Reading>) -> Self {
        let mut evidence = Self {
            running: true,
            // The probe warms up before its segment starts.
            warm_up: WarmUp::new(start.subject != Subject::Probe),
            counters: Counters::after(reading.filter(|r| start.at - r.at < Nanos::secs(2))),
            attribution: Attribution::new(start.program.as_ref().map(|program| program.pid)),
            own_load: start.knobs.as_ref().is_some_and(|knobs| knobs.load == Load::Streams),
            now: start.at,
            ..Self::default()
        };
        if let Some(machine) = machine {
            evidence.add_machine(machine);
        }
        evidence
    }

    pub fn add_machine(&mut self, machine: &Machine) {
        self.attribution.add_clients(&machine.clients, self.now);
    }

    pub fn add_reading(&mut self, reading: &Reading) {
        self.counters.add(reading);
        self.clocks.add_reading(reading);
    }

    /// Takes the events of this segment.
    pub fn add_event(&mut self, event: &Event, history: &History) {
        match event {
            Event::SegmentEnd { .. } => self.running = false,
            Event::Samples { samples, .. } => self.add_samples(samples, history),
            Event::Blocked { at, phase, .. } => {
                self.triggers[Side::of(Some(*phase)) as usize].fire(*at);
            }
            Event::Trace { facts, .. } => self.trace = Some(facts.clone()),
            _ => {}
        }
    }

    fn add_samples(&mut self, samples: &[Sample], history: &History) {
        self.warm_up.add_samples(samples);
        self.clocks.add_samples(samples);
        for (seen, &point) in self.points.iter_mut().zip(Point::VARIANTS) {
            *seen = *seen || samples.iter().any(|sample| sample.at(point).is_some());
        }
        // Thread activity is reported in batches, so the samples run ahead of it.
        let sampled_until = history.span().map(|span| span.to + Nanos::secs(2));
        for sample in samples {
            let Some(start) = sample.at(Point::Start) else { continue };
            self.now = self.now.max(start);
            let returned = sample.at(Point::Return).or(sample.at(Point::Submit));
            if returned.is_some() && returned < self.gpu_busy_until {
                self.overlapping += 1;
                push_bounded(&mut self.overlaps, sample.begins().unwrap_or(start), OVERLAPS_KEPT);
            }
            self.gpu_busy_until = self.gpu_busy_until.max(sample.at(Point::End));
            if let Some(exec) = sample.metric(Metric::Exec) {
                self.counters.add_exec(exec);
            }
            if sampled_until.is_some_and(|until| start < until) {
                self.attribution.add_start(start);
            }
        }
        // A rival that never rests causes no stalls, so a long wait triggers the sampling too.
        let first_of_a_round = samples.iter().rfind(|sample| sample.slot == 0);
        let wait = first_of_a_round.and_then(|sample| sample.metric(Metric::Queue));
        if !self.own_load && wait >= Some(BEHIND_A_RIVAL) {
            self.triggers[Side::Gpu as usize].fire(self.now);
        }
    }

    pub fn has(&self, point: Point) -> bool {
        self.points[point as usize]
    }

    pub fn add_stall(&mut self, stall: &Stall, history: &History) {
        if self.warm_up.takes(stall) || stall.excess < Stall::NOTABLE {
            return;
        }
        // A stopped process stalls in whichever phase it happened to be.
        let stopped = history.saw_stopped(Window { from: stall.at, to: stall.at + stall.length });
        let side = if stopped { Side::Host } else { stall.side() };
        if stopped {
            self.stopped.add(stall);
        } else if let Some(difference) = stall.difference {
            self.differences.entry(difference.kind).or_default().add(stall);
        }
        self.overlapping_stalls +=
            u64::from(side == Side::Gpu && self.overlaps.contains(&stall.at));
        self.stalls[side as usize].add(stall);
        self.triggers[side as usize].add_stall(side, stall);
        self.attribution.add_stall(side, stall);
    }

    pub fn test_suspects(&mut self, history: &History) {
        self.attribution.update(history, self.now);
    }

    /// Whether the threads of other processes should be sampled now.
    pub fn wants_sampling(&self) -> bool {
        let wants = |side: Side| {
            self.triggers[side as usize].is_active(self.now)
                && !self.attribution.rests(side, self.now)
        };
        self.running && Side::ALL.into_iter().any(wants)
    }
}
