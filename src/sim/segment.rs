//! One device's simulated segment: its threads, calibrations and limits.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::launch::Conditions;
use super::noise::Noise;
use super::thread::SubmitThread;
use crate::model::pacing::{Governor, REST_REPORTED_EVERY};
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
    threads: Vec<SubmitThread>,
    /// The end of the latest round that was handed over.
    latest: Moment,
    next_calibration: Moment,
    blocked_reported_at: Moment,
    governor: Governor,
    /// The start of the part of a rest that has not been reported yet.
    resting_since: Option<Moment>,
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
            threads: threads
                .map(|thread| SubmitThread::new(thread, at, &conditions, noise.fork()))
                .collect(),
            conditions,
            began: at,
            deadline: plan.duration.map(|duration| at + duration),
            rounds: plan.rounds,
            latest: at,
            next_calibration: at,
            blocked_reported_at: at,
            governor: Governor::default(),
            resting_since: None,
            noise,
        }
    }

    /// Returns when the segment ended, once it has.
    pub fn advance(&mut self, until: Moment, events: &mut Vec<Event>) -> Option<Moment> {
        let (segment, mut samples) = (self.id, Vec::new());
        // In order of time, since the threads share the governor.
        let mut next: BinaryHeap<_> = self
            .threads
            .iter()
            .enumerate()
            .map(|(index, thread)| Reverse((thread.done, index)))
            .collect();
        while let Some(Reverse((mut free, index))) = next.pop().filter(|next| next.0.0 <= until) {
            if !self.has_work(&self.threads[index]) {
                continue;
            }
            self.report_rest(free, events);
            let (first, was_backing_off) = (samples.len(), self.governor.backing_off());
            self.threads[index].take_round(&mut samples);
            let knobs = &self.conditions.knobs;
            samples[first..].iter().for_each(|sample| self.governor.observe(sample, knobs));
            self.latest = self.latest.max(free);
            let calibrates = index == 0 && free >= self.next_calibration;
            let active = self.governor.backing_off();

            let rests = self.governor.rest_until() > free;
            if calibrates || rests || active != was_backing_off {
                events.push(Event::Samples { segment, samples: std::mem::take(&mut samples) });
            }
            if active != was_backing_off {
                events.push(Event::Backoff { segment, at: free, active });
            }
            if calibrates {
                free = self.calibrate(free, self.threads[index].idle, events);
            }
            if rests {
                self.resting_since = self.resting_since.max(Some(free));
            }
            self.threads[index].draw(&self.conditions, free, &self.governor);
            next.push(Reverse((self.threads[index].done, index)));
        }
        if !samples.is_empty() {
            events.push(Event::Samples { segment, samples });
        }
        self.report_rest(until, events);
        self.report_blocked(until, events);

        let out_of_rounds = self.threads.iter().all(|thread| Some(thread.rounds) == self.rounds);
        let end = self.deadline.filter(|_| !out_of_rounds).unwrap_or(self.latest).max(self.latest);
        (end <= until && !self.threads.iter().any(|thread| self.has_work(thread))).then_some(end)
    }

    /// The events that close the segment.
    pub fn end(&self, at: Moment) -> impl Iterator<Item = Event> + use<> {
        let (segment, Conditions { knobs, world, .. }) = (self.id, &self.conditions);
        let launches = self.threads.iter().map(|thread| thread.rounds).sum();
        let kernels = |bulk| super::bulk::kernels(bulk, &world.platform, at - self.began, launches);
        let work =
            knobs.experiment.bulk.map(|bulk| Event::BulkWork { segment, kernels: kernels(bulk) });
        work.into_iter().chain([Event::SegmentEnd { segment, at }])
    }

    pub fn resume(&mut self, halted: Moment, now: Moment, events: &mut Vec<Event>) {
        events.push(Event::Gap {
            segment: self.id,
            from: halted,
            to: now,
            reason: GapReason::Halt,
        });
        self.resting_since = (self.governor.rest_until() > now).then_some(now);
        for thread in &mut self.threads {
            thread.due = now;
            thread.draw(&self.conditions, now, &self.governor);
        }
    }

    fn has_work(&self, thread: &SubmitThread) -> bool {
        self.rounds.is_none_or(|rounds| thread.rounds < rounds)
            && self.deadline.is_none_or(|deadline| thread.due < deadline)
    }

    /// Simulates a calibration, and returns the time at which it ends.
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

    fn report_rest(&mut self, now: Moment, events: &mut Vec<Event>) {
        let end = self.deadline.map_or(self.governor.rest_until(), |deadline| {
            deadline.min(self.governor.rest_until())
        });
        while let Some(from) = self.resting_since {
            let to = (from + REST_REPORTED_EVERY).min(end).max(from);
            if to > now {
                return;
            }
            events.push(Event::Gap { segment: self.id, from, to, reason: GapReason::Rest });
            self.resting_since = (to < end).then_some(to);
        }
    }

    fn report_blocked(&mut self, at: Moment, events: &mut Vec<Event>) {
        let working = self.threads.iter().filter(|thread| self.has_work(thread));
        if let Some((since, phase)) = working.filter_map(|thread| thread.in_flight(at)).min()
            && at - since.max(self.blocked_reported_at) >= BLOCKED_AFTER
        {
            self.blocked_reported_at = at;
            events.push(Event::Blocked { segment: self.id, since, at, phase });
        }
    }
}
