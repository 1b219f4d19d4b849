//! A turn is a cycle with the rest before it. Turns follow one another without a gap, so each look
//! belongs to exactly one.

use std::collections::VecDeque;

use crate::analysis::statistics::{median, push_bounded};
use crate::model::gpu_work::Additions;
use crate::model::program::Cycle;
use crate::model::{Moment, Nanos, Point, Sample};

/// A second of the fastest loops. The looks come sooner than that.
const MOST_TURNS: usize = 131_072;
/// A stall is confirmed well within so many turns of its own.
const KEPT_BEHIND: usize = 2_048;
const COMPARED: usize = 128;
/// More than one event holds.
const MOST_LEADS: usize = 4_096;

#[derive(Clone, Copy, Debug)]
pub struct Turn {
    /// When the cycle before it ended.
    pub from: Moment,
    /// When its own cycle began, which may be before that.
    pub begins: Moment,
    pub to: Moment,
    /// The time from `begins` to its first launch.
    lead: Nanos,
    /// Outside the driver's calls. Zero where the cycle's calls were not kept.
    own_code: Nanos,
    pub additions: Additions,
}

impl Turn {
    pub fn length(&self) -> Nanos {
        self.to - self.from
    }

    pub fn rest(&self) -> Nanos {
        (self.begins - self.from).max(Nanos::ZERO)
    }

    /// Whether the previous cycle's last lines may still have run then. The usual time of those
    /// lines is counted in the lead, since the counters do not show on which side of a rest it lay.
    pub fn may_trail_at(&self, at: Moment) -> bool {
        at < self.from + self.lead
    }

    fn work(&self) -> Nanos {
        self.to - self.begins
    }

    fn in_driver(&self) -> Nanos {
        self.work() - self.own_code
    }
}

#[derive(Clone, Default)]
pub struct Turns {
    all: VecDeque<Turn>,
    /// How many at the end of `all` are yet to be taken.
    fresh: usize,
    /// For the cycles whose samples are yet to come: their `submit`, the work before that, all of
    /// their own code, and what they did beyond the usual.
    leads: VecDeque<(Moment, Nanos, Nanos, Additions)>,
    /// The period that the loop is held to, also while it runs slower.
    pub period: Option<Nanos>,
    pub usual: UsualTurn,
}

/// Medians of the latest turns.
#[derive(Clone, Copy, Default)]
pub struct UsualTurn {
    pub length: Nanos,
    work: Nanos,
    own_code: Nanos,
    in_driver: Nanos,
}

impl Turns {
    pub fn expect(&mut self, cycle: &Cycle) {
        let own_code = cycle.lead + cycle.length - cycle.driver - cycle.waiting;
        let lead = (cycle.submit, cycle.lead, own_code, cycle.additions());
        push_bounded(&mut self.leads, lead, MOST_LEADS);
    }

    pub fn add(&mut self, sample: &Sample) {
        let (Some(submit), Some(to)) = (sample.at(Point::Submit), sample.ends()) else { return };
        self.leads.drain(..self.leads.partition_point(|&(other, ..)| other < submit));
        let known = self.leads.front().filter(|&&(other, ..)| other == submit);
        let (_, lead, own_code, additions) = known.copied().unwrap_or_default();
        let begins = submit - lead;
        let from = self.all.back().map_or(begins, |last| last.to);
        push_bounded(
            &mut self.all,
            Turn { from, begins, to: to.max(from), lead, own_code, additions },
            MOST_TURNS,
        );
        self.fresh = (self.fresh + 1).min(self.all.len());
    }

    /// The turns that had ended by `until`, each once.
    pub fn take(&mut self, until: Moment) -> Vec<Turn> {
        self.all.drain(..(self.all.len() - self.fresh).saturating_sub(KEPT_BEHIND));
        let fresh = self.all.range(self.all.len() - self.fresh..);
        let taken: Vec<_> = fresh.take_while(|turn| turn.to <= until).copied().collect();
        self.fresh -= taken.len();
        let latest = || self.all.range(..self.all.len() - self.fresh).rev().take(COMPARED);
        let usual = |of: fn(&Turn) -> Nanos| median(latest().map(of)).unwrap_or_default();
        self.usual = UsualTurn {
            length: usual(Turn::length),
            work: usual(Turn::work),
            own_code: usual(|turn| turn.own_code),
            in_driver: usual(Turn::in_driver),
        };
        taken
    }

    /// By how much the rest was too long, if it lasted through a whole period. A frame is then
    /// missing, which is no stall once the loop has settled at a lower rate.
    pub fn overlong_rest(&self, turn: &Turn) -> Option<Nanos> {
        let period = self.period?;
        let excess = turn.rest() - (period - self.usual.work).max(Nanos::ZERO);
        (turn.rest() > period.scaled(1.05) && excess * 2 > period).then_some(excess)
    }

    /// By how much the cycle was too long, if its own code made it overrun the period. Where many
    /// cycles do that, they are no stalls either.
    pub fn overrun(&self, turn: &Turn) -> Option<Nanos> {
        let (period, excess) = (self.period?, turn.work() - self.usual.work);
        let by_own_code = (turn.own_code - self.usual.own_code) * 2 > excess;
        (turn.work() > period && excess * 2 > period && by_own_code).then_some(excess)
    }

    /// By how much the cycle came out late, if cycles overlap and the driver is not to blame. One
    /// stage then holds up a whole pipeline, but the queues between the stages spread the delay
    /// over several cycles, so that none of them need be a stall.
    pub fn held_back(&self, turn: &Turn) -> Option<Nanos> {
        let excess = turn.length() - self.usual.length;
        let overlaps = self.usual.work > self.usual.length.scaled(1.25);
        let by_driver = (turn.in_driver() - self.usual.in_driver) * 2 > excess;
        let is_late = excess * 2 > self.usual.length && turn.rest() * 2 < excess;
        (overlaps && is_late && !by_driver).then_some(excess)
    }

    pub fn is_usual(&self, turn: &Turn) -> bool {
        let UsualTurn { length, work, .. } = self.usual;
        let slack = Nanos::micros(500);
        turn.length() <= length.scaled(1.25) + slack
            && turn.work() <= work.scaled(1.5) + slack
            && self.overlong_rest(turn).is_none()
    }

    /// The turns that overlap a time, as one, and how many they are.
    pub fn spanning(&self, from: Moment, to: Moment) -> Option<(Turn, usize)> {
        let first = self.all.partition_point(|turn| turn.to <= from);
        let last =
            self.all.partition_point(|turn| turn.to < to).min(self.all.len().checked_sub(1)?);
        let whole = Turn { to: self.all.get(last)?.to, ..*self.all.get(first)? };
        (whole.from < to && first <= last).then(|| (whole, last - first + 1))
    }
}
