//! One device's simulated segment: its threads, calibrations and limits.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::lane::Lane;
use super::launch::Conditions;
use super::noise::Noise;
use crate::model::pacing::Governor;
use crate::model::{ClockFit, Event, GapReason, Moment, Nanos, Plan, SegmentId};

const CALIBRATION: Nanos = Nanos::micros(600);
/// A launch that has been in flight this long is reported, and again as often.
const BLOCKED_AFTER: Nanos = Nanos::millis(100);

pub struct Segment {
    pub id: SegmentId,
    pub conditions: Conditions,
    began: Moment,
    deadline: Option<Moment>,
    rounds: Option<u64>,
    lanes: Vec<Lane>,
    /// The end of the latest round that was handed over.
    latest: Moment,
    next_calibration: Moment,
    blocked_told: Moment,
    governor: Governor,
    noise: Noise,
}

impl Segment {
    pub fn new(
        id: SegmentId,
        at: Moment,
        plan: &Plan,
        conditions: Conditions,
        mut noise: Noise,
    ) -> Self {
        let threads = 0..conditions.knobs.threads.max(1);
        Self {
            id,
            lanes: threads.map(|thread| Lane::new(thread, at, &conditions, noise.fork())).collect(),
            conditions,
            began: at,
            deadline: plan.duration.map(|duration| at + duration),
            rounds: plan.rounds,
            latest: at,
            next_calibration: at,
            blocked_told: at,
            governor: Governor::default(),
            noise,
        }
    }

    /// Returns when the segment ended, once it has.
    pub fn advance(&mut self, until: Moment, events: &mut Vec<Event>) -> Option<Moment> {
        let (segment, mut samples) = (self.id, Vec::new());
        // In order of time, since the lanes share the governor.
        let mut next: BinaryHeap<_> = self
            .lanes
            .iter()
            .enumerate()
            .map(|(index, lane)| Reverse((lane.done, index)))
            .collect();
        while let Some(Reverse((mut free, index))) = next.pop().filter(|next| next.0.0 <= until) {
            if !self.has_work(&self.lanes[index]) {
                continue;
            }
            let (first, was_backing_off) = (samples.len(), self.governor.backing_off);
            self.lanes[index].hand_over(&mut samples);
            let knobs = &self.conditions.knobs;
            samples[first..].iter().for_each(|sample| self.governor.observe(sample, knobs));
            self.latest = self.latest.max(free);
            let calibrates = index == 0 && free >= self.next_calibration;
            let active = self.governor.backing_off;
            if calibrates || active != was_backing_off {
                events.push(Event::Samples { segment, samples: std::mem::take(&mut samples) });
            }
            if active != was_backing_off {
                events.push(Event::Backoff { segment, at: free, active });
            }
            if calibrates {
                free = self.calibrate(free, self.lanes[index].idle, events);
            }
            self.lanes[index].draw(&self.conditions, free, &self.governor);
            next.push(Reverse((self.lanes[index].done, index)));
        }
        if !samples.is_empty() {
            events.push(Event::Samples { segment, samples });
        }
        self.tell_blocked(until, events);

        let out_of_rounds = self.lanes.iter().all(|lane| Some(lane.rounds) == self.rounds);
        let end = self.deadline.filter(|_| !out_of_rounds).unwrap_or(self.latest).max(self.latest);
        (end <= until && !self.lanes.iter().any(|lane| self.has_work(lane))).then_some(end)
    }

    pub fn resume(&mut self, halted: Moment, now: Moment, events: &mut Vec<Event>) {
        events.push(Event::Gap {
            segment: self.id,
            from: halted,
            to: now,
            reason: GapReason::Halt,
        });
        for lane in &mut self.lanes {
            lane.due = now;
            lane.draw(&self.conditions, now, &self.governor);
        }
    }

    fn has_work(&self, lane: &Lane) -> bool {
        self.rounds.is_none_or(|rounds| lane.rounds < rounds)
            && self.deadline.is_none_or(|deadline| lane.due < deadline)
    }

    /// Returns when it is over.
    fn calibrate(&mut self, from: Moment, idle: Nanos, events: &mut Vec<Event>) -> Moment {
        let (segment, world) = (self.id, &self.conditions.world);
        let to = from + self.noise.cost(CALIBRATION);
        let drift = world.platform.drift_ppm + self.noise.between(-0.1, 0.1);
        let fit = ClockFit {
            error_bound: self.noise.cost(Nanos(1_000).scaled(world.platform.slowness)),
            tick: Nanos(32),
            drift_ppm: (from - self.began > Nanos::millis(400)).then_some(drift),
            gpu_mhz: Some(world.gpu_mhz(from, self.conditions.gpu_idle(idle))),
        };
        events.push(Event::Gap { segment, from, to, reason: GapReason::Calibration });
        events.push(Event::Clock { segment, at: to, fit });
        let gap = self.conditions.knobs.experiment.idle_gap;
        if gap.is_none_or(|gap| gap < Nanos::millis(10)) {
            self.next_calibration = to + self.noise.around(Nanos::secs(1), 0.5);
        }
        self.latest = self.latest.max(to);
        to
    }

    fn tell_blocked(&mut self, at: Moment, events: &mut Vec<Event>) {
        let working = self.lanes.iter().filter(|lane| self.has_work(lane));
        if let Some((since, phase)) = working.filter_map(|lane| lane.in_flight(at)).min()
            && at - since.max(self.blocked_told) >= BLOCKED_AFTER
        {
            self.blocked_told = at;
            events.push(Event::Blocked { segment: self.id, since, at, phase });
        }
    }
}
