//! Joins stalls into disturbances, and brackets the instants at which each began and ended.
//!
//! Another process whose work outlasts a time slice stalls several launches in a row, yet its
//! thread wakes only before the first and after the last.

use std::collections::VecDeque;

use crate::model::system::Window;
use crate::model::{Moment, Nanos, Phase, SHORTEST_TIME_SLICE, Side};
use crate::report::Stall;

/// The time allowed between a thread's wake-up and its effect: a launch call and a GPU context
/// switch.
const SLACK: Nanos = Nanos::micros(250);
/// Stalls this close are always joined, since a launch or two can get through between two time
/// slices of the other process.
const ALWAYS_JOINED: Nanos = Nanos::millis(1);
/// Launches that are further apart than this say nothing about the time between them.
const LONGEST_UNOBSERVED: Nanos = Nanos::millis(20);
/// The stall finder has reported every stall of this age, so no disturbance that old can grow.
const SETTLED: Nanos = Nanos::millis(150);
const START_RESOLUTION: Nanos = Nanos::micros(50);
const MOST_STARTS: usize = 1 << 17;
const MOST_PENDING: usize = 2_048;

#[derive(Clone, Copy, Debug)]
pub struct Disturbance {
    pub side: Side,
    /// How long launches were delayed.
    pub held: Nanos,
    /// The window in which the cause of the delay began.
    pub onset: Window,
    /// The window in which it ended.
    pub release: Window,
}

#[derive(Clone, Default)]
pub struct Disturbances {
    /// When our kernels started. No other process held the GPU at those times.
    starts: VecDeque<Moment>,
    /// The stalls that have not been joined yet, in order of time.
    pending: VecDeque<HeldUp>,
}

#[derive(Clone, Copy)]
struct HeldUp {
    side: Side,
    window: Window,
    /// How much of the window is longer than usual. The program's own work fills the rest.
    excess: Nanos,
}

impl Disturbance {
    pub fn whole(&self) -> Window {
        Window { from: self.onset.from, to: self.release.to }
    }
}

impl Disturbances {
    pub fn add_start(&mut self, start: Moment) {
        // Threads report out of order, so the place is not always the end.
        let place = match self.starts.back() {
            Some(&last) if start < last => self.starts.partition_point(|&other| other <= start),
            _ => self.starts.len(),
        };
        if place == 0 || start - self.starts[place - 1] >= START_RESOLUTION {
            self.starts.insert(place, start);
            if self.starts.len() > MOST_STARTS {
                self.starts.pop_front();
            }
        }
    }

    pub fn add_stall(&mut self, side: Side, stall: &Stall) {
        let later_phases = stall.phase.map_or(&[][..], |phase| {
            // The launch call of a kernel that waits may return at any time before it starts.
            &stall.phases[phase.max(Phase::Queue) as usize + 1..]
        });
        let afterwards: Nanos = later_phases.iter().flatten().copied().sum();
        let held = Window { from: stall.at, to: stall.at + (stall.length - afterwards) };
        let place = self.pending.partition_point(|other| other.window.from <= held.from);
        self.pending.insert(place, HeldUp { side, window: held, excess: stall.excess });
        if self.pending.len() > MOST_PENDING {
            self.pending.pop_front();
        }
    }

    /// Removes the disturbances that were over by `until`, and returns those that `watched` covers.
    pub fn take(&mut self, watched: Window, until: Moment) -> Vec<Disturbance> {
        let mut disturbances = Vec::new();
        while let Some(&first) = self.pending.front() {
            let (mut held, mut last, mut joined) = (first.window, first, 1);
            for &next in self.pending.iter().skip(1) {
                if next.side != first.side || !self.continues(held, next.window) {
                    break;
                }
                (held.to, last, joined) = (held.to.max(next.window.to), next, joined + 1);
            }
            if held.to + SETTLED > until && held.from > watched.from {
                break;
            }
            self.pending.drain(..joined);
            disturbances.extend(self.bracket(held, first, last).filter(|disturbance| {
                watched.from <= disturbance.onset.from && disturbance.release.to <= watched.to
            }));
        }
        let stale = self.starts.partition_point(|&start| start < watched.from);
        self.starts.drain(..stale);
        disturbances
    }

    fn continues(&self, held: Window, next: Window) -> bool {
        let pause = next.from - held.to;
        let no_launch_between =
            || self.start_after(held.to + SLACK).is_none_or(|at| at > next.from);
        pause < ALWAYS_JOINED || (pause < LONGEST_UNOBSERVED && no_launch_between())
    }

    fn bracket(&self, held: Window, first: HeldUp, last: HeldUp) -> Option<Disturbance> {
        let earlier = self.starts.partition_point(|&start| start < held.from).checked_sub(1)?;
        let last_free = self.starts[earlier].max(held.from - LONGEST_UNOBSERVED);
        // A wait shorter than a time slice ended because the other process's work did. After a
        // longer one that work may have gone on, until our next kernel started.
        let next_free = match self.start_after(held.to + START_RESOLUTION) {
            Some(start) if last.excess + SLACK / 2 >= SHORTEST_TIME_SLICE => {
                start.min(held.to + LONGEST_UNOBSERVED)
            }
            _ => held.to,
        };
        // A long cycle can be held up at any point that leaves room for the delay.
        let latest_onset = (first.window.to - first.excess).max(held.from);
        let earliest_release = (last.window.from + last.excess).min(held.to);
        Some(Disturbance {
            side: first.side,
            held: held.to - held.from,
            onset: Window { from: last_free - SLACK, to: latest_onset + SLACK },
            release: Window {
                from: earliest_release - SLACK * 2,
                to: next_free.max(held.to + SLACK),
            },
        })
    }

    fn start_after(&self, moment: Moment) -> Option<Moment> {
        self.starts.get(self.starts.partition_point(|&start| start <= moment)).copied()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The windows in which a delay of 1 ms began and ended, in microseconds from the start of the
    /// launch or cycle that it held up. The one before started 10 ms earlier.
    fn windows(usual_length: Nanos) -> [(i64, i64); 2] {
        let (at, excess) = (Moment::START + Nanos::secs(1), Nanos::millis(1));
        let window = Window { from: at, to: at + usual_length + excess };
        let mut disturbances = Disturbances::default();
        disturbances.add_start(at - Nanos::millis(10));
        disturbances.pending.push_back(HeldUp { side: Side::Gpu, window, excess });
        let watched = Window { from: Moment::START, to: at + Nanos::secs(1) };
        let Disturbance { onset, release, .. } = disturbances.take(watched, watched.to)[0];
        [onset, release].map(|it| ((it.from - at).0 / 1_000, (it.to - at).0 / 1_000))
    }

    #[test]
    fn a_delay_may_lie_anywhere_in_a_long_cycle() {
        assert_eq!(windows(Nanos::ZERO), [(-10_250, 250), (500, 1_250)]);
        assert_eq!(windows(Nanos::millis(4)), [(-10_250, 4_250), (500, 5_250)]);
    }
}
