//! Joins stalls into episodes, and brackets the instants at which each began and ended.
//!
//! A rival whose work outlasts a time slice stalls several launches in a row, yet it wakes only
//! before the first and after the last.

use std::collections::VecDeque;

use crate::model::system::Window;
use crate::model::{Moment, Nanos, Phase, SHORTEST_TIME_SLICE, Side};
use crate::report::Stall;

/// Between a thread's wake-up and its effect lie a launch call and a GPU context switch.
const SLACK: Nanos = Nanos::micros(250);
/// A launch or two can slip in between two time slices of a rival.
const SLIP: Nanos = Nanos::millis(1);
/// Launches that are further apart than this say nothing about the time between them.
const BLIND: Nanos = Nanos::millis(20);
/// The stall finder has reported every stall of this age, so no episode that old can grow.
const SETTLED: Nanos = Nanos::millis(150);
const STARTS_APART: Nanos = Nanos::micros(50);
const MOST_STARTS: usize = 1 << 17;
const MOST_PENDING: usize = 2_048;

#[derive(Clone, Copy, Debug)]
pub struct Episode {
    pub side: Side,
    /// For how long launches were held up.
    pub held: Nanos,
    /// Whatever held the launches up began in here.
    pub onset: Window,
    /// And it ended in here.
    pub release: Window,
}

#[derive(Clone, Default)]
pub struct Episodes {
    /// When our kernels started: at those times the GPU was ours.
    starts: VecDeque<Moment>,
    /// In order.
    pending: VecDeque<HeldUp>,
}

#[derive(Clone, Copy)]
struct HeldUp {
    side: Side,
    window: Window,
    /// The part of it that is more than usual. A program's own work fills the rest.
    excess: Nanos,
}

impl Episode {
    pub fn whole(&self) -> Window {
        Window { from: self.onset.from, to: self.release.to }
    }
}

impl Episodes {
    pub fn add_start(&mut self, start: Moment) {
        // Threads report out of order, so the place is not always the end.
        let place = match self.starts.back() {
            Some(&last) if start < last => self.starts.partition_point(|&other| other <= start),
            _ => self.starts.len(),
        };
        if place == 0 || start - self.starts[place - 1] >= STARTS_APART {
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

    /// Removes the episodes that were over by `until`, and returns those that `watched` covers.
    pub fn take(&mut self, watched: Window, until: Moment) -> Vec<Episode> {
        let mut episodes = Vec::new();
        while let Some(&HeldUp { side, window: mut held, excess: mut last_wait }) =
            self.pending.front()
        {
            let mut joined = 1;
            for next in self.pending.iter().skip(1) {
                if next.side != side || !self.continues(held, next.window) {
                    break;
                }
                (held.to, last_wait, joined) =
                    (held.to.max(next.window.to), next.excess, joined + 1);
            }
            if held.to + SETTLED > until && held.from > watched.from {
                break;
            }
            self.pending.drain(..joined);
            episodes.extend(self.bracket(side, held, last_wait).filter(|episode| {
                watched.from <= episode.onset.from && episode.release.to <= watched.to
            }));
        }
        let stale = self.starts.partition_point(|&start| start < watched.from);
        self.starts.drain(..stale);
        episodes
    }

    fn continues(&self, held: Window, next: Window) -> bool {
        let pause = next.from - held.to;
        let no_launch_between =
            || self.start_after(held.to + SLACK).is_none_or(|at| at > next.from);
        pause < SLIP || (pause < BLIND && no_launch_between())
    }

    fn bracket(&self, side: Side, held: Window, last_wait: Nanos) -> Option<Episode> {
        let earlier = self.starts.partition_point(|&start| start < held.from).checked_sub(1)?;
        let last_free = self.starts[earlier].max(held.from - BLIND);
        // A wait shorter than a time slice ended because the rival's work did.
        let next_free = match self.start_after(held.to + STARTS_APART) {
            Some(start) if last_wait + SLACK / 2 >= SHORTEST_TIME_SLICE => {
                start.min(held.to + BLIND)
            }
            _ => held.to,
        };
        Some(Episode {
            side,
            held: held.to - held.from,
            onset: Window { from: last_free - SLACK, to: held.from + SLACK },
            release: Window { from: held.to - SLACK * 2, to: next_free.max(held.to + SLACK) },
        })
    }

    fn start_after(&self, moment: Moment) -> Option<Moment> {
        self.starts.get(self.starts.partition_point(|&start| start <= moment)).copied()
    }
}
