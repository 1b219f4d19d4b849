//! Counts the cycles that missed a deadline, those that never ran included.

use std::collections::BTreeMap;

use super::baseline::Cadence;
use super::{Round, grid};
use crate::model::{Knobs, Moment, Nanos, Point, Rate};
use crate::report::Deadline;

/// What the time between two rounds says about cycles that did not run.
#[derive(Clone, Copy, PartialEq)]
pub enum Schedule {
    /// One round follows another, so none is ever skipped.
    FlatOut,
    /// Our pacer leaves out the launches that fall due during a stall.
    Probe,
    /// Somebody's own loop.
    Logged,
}

impl Schedule {
    pub fn of(knobs: Option<&Knobs>) -> Self {
        match knobs {
            Some(knobs) if knobs.rate == Rate::Max => Self::FlatOut,
            Some(_) => Self::Probe,
            None => Self::Logged,
        }
    }
}

#[derive(Clone)]
pub struct Misses {
    schedule: Schedule,
    tally: Deadline,
    threads: BTreeMap<u16, Thread>,
    /// Cycles that ran but whose samples were dropped.
    excused: u64,
    /// The last instant of a cycle that finished.
    finish: Option<Point>,
    /// The step of the latest fixed schedule.
    step: Option<Nanos>,
}

#[derive(Clone, Default)]
struct Thread {
    previous_length: Nanos,
    /// The misses in a row so far, and when the first was due.
    streak: Option<(u64, Moment)>,
    /// Likewise for all of its cycles.
    cycles: Option<(u64, Moment)>,
}

impl Misses {
    pub fn new(limit: Nanos, schedule: Schedule) -> Self {
        let tally = Deadline { limit, ..Deadline::default() };
        Self { schedule, tally, threads: BTreeMap::new(), excused: 0, finish: None, step: None }
    }

    pub fn excuse(&mut self, cycles: u64) {
        self.excused = self.excused.saturating_add(cycles);
    }

    /// `gap` is how long we chose not to measure just before this round.
    pub fn judge(&mut self, round: &Round, cadence: Option<Cadence>, gap: Option<Nanos>) {
        if Some(round.reaches) > self.finish {
            self.finish = Some(round.reaches);
            self.fail_all_so_far();
        }
        let mut thread = self.threads.remove(&round.thread).unwrap_or_default();
        let mut skipped = 0;
        if let (Some(cadence), Some(interval)) = (cadence, round.interval) {
            let cadence = self.under_overload(cadence, thread.previous_length);
            let open = interval - gap.unwrap_or_default();
            skipped = self.skipped(round, open, thread.previous_length, cadence);
            self.tally.skipped = self.tally.skipped.saturating_add(skipped);
            self.miss(&mut thread, skipped, round.begins - interval + cadence.interval);
        }
        let (cycles, _) = thread.cycles.get_or_insert((0, round.begins));
        *cycles = cycles.saturating_add(skipped).saturating_add(1);
        if round.length() > self.tally.limit || Some(round.reaches) < self.finish {
            self.miss(&mut thread, 1, round.begins);
        } else {
            self.tally.cycles = self.tally.cycles.saturating_add(1);
            thread.streak = None;
        }
        thread.previous_length = round.length();
        self.threads.insert(round.thread, thread);
    }

    pub fn report(&self) -> Deadline {
        self.tally
    }

    /// The first cycle to finish shows that none before it did.
    fn fail_all_so_far(&mut self) {
        self.tally.misses = self.tally.cycles;
        self.threads.values_mut().for_each(|thread| thread.streak = thread.cycles);
        if let Some((streak, since)) = self.threads.values().filter_map(|one| one.streak).max() {
            (self.tally.longest_streak, self.tally.longest_streak_at) = (streak, Some(since));
        }
    }

    /// A loop that overruns every cycle for a while looks like a slower one, but keeps its step.
    fn under_overload(&mut self, cadence: Cadence, previous: Nanos) -> Cadence {
        let overrun =
            |&step: &Nanos| previous > step && grid::steps(cadence.interval, step) > Some(1);
        match self.step.filter(overrun) {
            Some(interval) => Cadence { interval, ..cadence },
            None => {
                self.step = cadence.fixed.then_some(cadence.interval).or(self.step);
                cadence
            }
        }
    }

    fn skipped(&mut self, round: &Round, open: Nanos, previous: Nanos, cadence: Cadence) -> u64 {
        let cycles_in = |time: Nanos| time.as_f64() / cadence.interval.as_f64();
        let absent = (cycles_in(open).round() as u64).saturating_sub(1);
        match self.schedule {
            Schedule::FlatOut => 0,
            Schedule::Logged if cadence.fixed && round.scheduled => {
                let excused = absent.min(self.excused);
                self.excused -= excused;
                absent - excused
            }
            // Only those count that could not have been done in time.
            _ => absent.min(cycles_in(previous - self.tally.limit) as u64),
        }
    }

    fn miss(&mut self, thread: &mut Thread, count: u64, first_due: Moment) {
        if count == 0 {
            return;
        }
        let tally = &mut self.tally;
        tally.cycles = tally.cycles.saturating_add(count);
        tally.misses = tally.misses.saturating_add(count);
        let (streak, since) = thread.streak.get_or_insert((0, first_due));
        *streak = streak.saturating_add(count);
        if *streak > tally.longest_streak {
            (tally.longest_streak, tally.longest_streak_at) = (*streak, Some(*since));
        }
    }
}
