//! Looks back from each new episode for a chain of evenly spaced ones.
//!
//! The true period scores higher than its multiples, which explain fewer stalls, and than its
//! fractions, which lose score for every cycle without a stall.

use super::episode::{Axis, Hit};
use super::launches::{LaunchTimes, Spacing};
use super::pool::{Pool, Seed, View};
use super::tracker::{Model, Tracker};
use crate::model::Nanos;

/// How many earlier episodes each seed is paired with.
pub const PARTNERS: usize = 16;
/// A source that is rarely seen may have this many cycles between neighbouring stalls.
const MOST_CYCLES_APART: i64 = 8;
/// The shortest period that is tried. It is a little under the fastest timer tick, so that the tick
/// is not reported as a multiple of its period.
pub const SHORTEST: Nanos = Nanos::micros(900);
const FEWEST_HITS: usize = 6;

/// Evenly spaced episodes of one view.
#[derive(Clone)]
pub struct Chain {
    pub axis: Axis,
    pub start: Start,
    /// The tracker at the chain's other end, with its score, period and scatter.
    pub end: Tracker,
    /// The cycle number and the pool index of each episode, oldest first.
    pub members: Vec<(i64, usize)>,
    pub view: View,
}

impl Chain {
    pub fn hits(&self, pool: &Pool) -> Vec<Hit> {
        let hit = |&(cycle, index): &(i64, usize)| Hit { cycle, episode: *pool.episode(index) };
        self.members.iter().map(hit).collect()
    }
}

pub struct ChainSearch<'a> {
    pub pool: &'a Pool,
    pub launches: &'a LaunchTimes,
    pub spacing: Spacing,
    pub may_have_steps: bool,
    /// The score that a chain needs.
    pub min_score: f64,
    /// The most new episodes to look back from, in each view.
    pub seeds: usize,
}

impl ChainSearch<'_> {
    /// The best chain for each period, axis and view, best first.
    pub fn chains(&self) -> Vec<Chain> {
        // At a fixed rate, counting launches is the same as counting time.
        let axes = [Axis::Begins, Axis::Ends, Axis::Launches];
        let axes = &axes[..if self.spacing.fixed { 2 } else { 3 }];
        let mut chains = Vec::new();
        for view in self.pool.views() {
            chains.extend(axes.iter().flat_map(|&axis| self.chains_in(&view, axis)));
        }
        chains.sort_by(|one, other| other.end.score.total_cmp(&one.end.score));
        chains
    }

    fn chains_in(&self, view: &View, axis: Axis) -> Vec<Chain> {
        let mut members = view.members.clone();
        let places = self.pool.places(&mut members, axis).iter().rev().map(|at| -at).collect();
        members.reverse();
        let (hits, found) = Default::default();
        let mut one =
            AxisSearch { search: self, view, axis, members: &members, places, hits, found };
        let mut allowance = self.seeds;
        for (first, &member) in members.iter().enumerate() {
            match self.pool.entries[member].seed {
                _ if first + FEWEST_HITS > members.len() => break,
                Seed::Maybe if allowance > 0 => allowance -= 1,
                Seed::Yes => {}
                _ => continue,
            }
            one.look_back_from(first);
        }
        one.divide_the_best();
        one.found
    }
}

/// The two episodes that a chain starts from, how many cycles apart they are assumed to be, and the
/// model of their source.
#[derive(Clone, Copy)]
pub struct Start {
    pub model: Model,
    pair: (usize, usize),
    cycles: i64,
}

/// The search of one view on one axis.
struct AxisSearch<'a> {
    search: &'a ChainSearch<'a>,
    view: &'a View,
    axis: Axis,
    /// The episodes, newest first. Their places are negated, so that a tracker, which only moves
    /// forwards, follows them back in time.
    members: &'a [usize],
    places: Vec<f64>,
    hits: Vec<(i64, usize)>,
    found: Vec<Chain>,
}

impl AxisSearch<'_> {
    fn look_back_from(&mut self, first: usize) {
        let axis = self.axis;
        for second in (first + 1..self.places.len()).take(PARTNERS) {
            let start = |model, cycles| Start { model, pair: (first, second), cycles };
            self.attempt(start(Model::TIMER, 1));
            if axis != Axis::Launches {
                self.attempt(start(Model::LOOP, 1));
            }
            if axis == Axis::Begins && second <= first + 4 {
                self.attempt(start(Model::LOADED_TIMER, 1));
            }
            if axis == Axis::Ends && second <= first + 2 {
                (1..=MOST_CYCLES_APART).for_each(|n| self.attempt(start(Model::RARELY_SEEN, n)));
            }
        }
    }

    /// Tries fractions of the best chain's period. Where most cycles show no stall, the two
    /// episodes that the chain started from may lie many cycles apart.
    fn divide_the_best(&mut self) {
        let mut tried = 0.0;
        loop {
            let best =
                self.found.iter().max_by(|one, other| one.end.score.total_cmp(&other.end.score));
            let Some((start, score)) = best.map(|best| (best.start, best.end.score)) else {
                return;
            };
            if score <= tried {
                return;
            }
            tried = score;
            for parts in [2, 3, 5, 7, 11, 13] {
                let cycles = start.cycles * parts;
                for model in [start.model, Model::LOADED_TIMER, Model::RARELY_SEEN] {
                    self.attempt(Start { cycles, model, ..start });
                }
            }
        }
    }

    fn attempt(&mut self, start: Start) {
        let Start { model, pair: (first, second), cycles } = start;
        let (axis, places) = (self.axis, &self.places);
        let least_scatter = self.search.spacing.least_scatter(axis);
        let tracker = Tracker::new(model, places[first], places[second], cycles, least_scatter);
        let shortest = if axis == Axis::Launches { 4.0 } else { SHORTEST.as_f64() };
        if tracker.period < shortest.max(6.0 * least_scatter) {
            return;
        }
        self.hits.clear();
        self.hits.extend([(0, first), (cycles, second)]);
        let end = tracker.follow(places, second + 1, f64::INFINITY, &mut self.hits).tracker;
        let distinct = end.scatter() <= end.period / 6.0;
        if end.score >= self.search.min_score && self.hits.len() >= FEWEST_HITS && distinct {
            self.keep(start, end);
        }
    }

    fn keep(&mut self, start: Start, end: Tracker) {
        let alike = |kept: &Chain| (kept.end.period / end.period - 1.0).abs() < 0.02;
        if self.found.iter().any(|kept| alike(kept) && kept.end.score >= end.score) {
            return;
        }
        self.found.retain(|kept| !alike(kept));
        let member = |&(cycle, at): &(i64, usize)| (end.cycle - cycle, self.members[at]);
        let members = self.hits.iter().rev().map(member).collect();
        self.found.push(Chain { axis: self.axis, start, end, members, view: self.view.clone() });
    }
}
