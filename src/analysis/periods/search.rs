//! Looks back from each new episode for a chain of evenly spaced ones.
//!
//! The true period outscores its multiples, which have fewer stalls, and its fractions, which
//! pay for every empty cycle.

use super::episode::{Axis, Hit};
use super::exposure::Pace;
use super::pool::{Pool, Seed, View};
use super::tracker::{Model, Tracker};
use crate::model::Nanos;

/// How many earlier episodes each seed is paired with.
pub const PARTNERS: usize = 16;
/// A source that is only glimpsed may have this many cycles between neighbouring stalls.
const MOST_CYCLES_APART: i64 = 8;
/// A little under the fastest timer tick, so that it is not reported as a multiple.
pub const SHORTEST: Nanos = Nanos::micros(900);
const FEWEST_HITS: usize = 6;

/// Evenly spaced episodes of one view.
#[derive(Clone)]
pub struct Chain {
    pub axis: Axis,
    pub model: Model,
    pub score: f64,
    /// On its axis.
    pub period: f64,
    pub scatter: f64,
    /// The cycle and the pool index of each, oldest first.
    pub members: Vec<(i64, usize)>,
    pub view: View,
}

impl Chain {
    pub fn hits(&self, pool: &Pool) -> Vec<Hit> {
        let hit = |&(cycle, index): &(i64, usize)| Hit { cycle, episode: *pool.episode(index) };
        self.members.iter().map(hit).collect()
    }
}

pub struct Search<'a> {
    pub pool: &'a Pool,
    pub pace: Pace,
    /// The score that a chain needs.
    pub bar: f64,
    /// The most new episodes to look back from, in each view.
    pub seeds: usize,
}

impl Search<'_> {
    /// The best chain for each period, axis and view, best first.
    pub fn chains(&self) -> Vec<Chain> {
        // At a fixed rate, counting launches is the same as counting time.
        let axes = [Axis::Begins, Axis::Ends, Axis::Launches];
        let axes = &axes[..if self.pace.fixed { 2 } else { 3 }];
        let mut chains = Vec::new();
        for view in self.pool.views() {
            for &axis in axes {
                chains.extend(Row::new(self, &view, axis).chains());
            }
        }
        chains.sort_by(|one, other| other.score.total_cmp(&one.score));
        chains
    }
}

/// A view on one axis, mirrored so that following it forwards goes back in time.
struct Row<'a> {
    search: &'a Search<'a>,
    view: &'a View,
    axis: Axis,
    members: Vec<usize>,
    places: Vec<f64>,
    hits: Vec<(i64, usize)>,
    found: Vec<(Start, Chain)>,
}

/// Two episodes of a row, and what is assumed of them.
#[derive(Clone, Copy)]
struct Start {
    model: Model,
    pair: (usize, usize),
    cycles: i64,
}

impl<'a> Row<'a> {
    fn new(search: &'a Search<'a>, view: &'a View, axis: Axis) -> Self {
        let mut members = view.members.clone();
        let places = search.pool.places(&mut members, axis).iter().rev().map(|at| -at).collect();
        members.reverse();
        Self { search, view, axis, members, places, hits: Vec::new(), found: Vec::new() }
    }

    fn chains(mut self) -> impl Iterator<Item = Chain> {
        let mut allowance = self.search.seeds;
        for first in 0..self.places.len().saturating_sub(FEWEST_HITS - 1) {
            match self.search.pool.entries[self.members[first]].seed {
                Seed::Maybe if allowance > 0 => allowance -= 1,
                Seed::Yes => {}
                _ => continue,
            }
            self.look_back_from(first);
        }
        self.divide_the_best();
        self.found.into_iter().map(|(_, chain)| chain)
    }

    fn look_back_from(&mut self, first: usize) {
        for second in (first + 1..self.places.len()).take(PARTNERS) {
            let start = |model, cycles| Start { model, pair: (first, second), cycles };
            self.attempt(start(Model::TIMER, 1));
            if self.axis != Axis::Launches {
                self.attempt(start(Model::LOOP, 1));
            }
            if self.axis == Axis::Begins && second <= first + 4 {
                self.attempt(start(Model::SHAKY, 1));
            }
            if self.axis == Axis::Ends && second <= first + 2 {
                (1..=MOST_CYCLES_APART).for_each(|n| self.attempt(start(Model::GLIMPSED, n)));
            }
        }
    }

    /// Where most cycles show no stall, the first two may lie many apart.
    fn divide_the_best(&mut self) {
        let mut tried = 0.0;
        loop {
            let best = self.found.iter().max_by(|one, other| one.1.score.total_cmp(&other.1.score));
            let Some((start, score)) = best.map(|(start, chain)| (*start, chain.score)) else {
                return;
            };
            if score <= tried {
                return;
            }
            tried = score;
            for parts in [2, 3, 5, 7, 11, 13] {
                let cycles = start.cycles * parts;
                for model in [start.model, Model::SHAKY, Model::GLIMPSED] {
                    self.attempt(Start { cycles, model, ..start });
                }
            }
        }
    }

    fn attempt(&mut self, start: Start) {
        let Start { model, pair: (first, second), cycles } = start;
        let blur = self.search.pace.blur(self.axis);
        let tracker = Tracker::new(model, self.places[first], self.places[second], cycles, blur);
        let shortest = if self.axis == Axis::Launches { 4.0 } else { SHORTEST.as_f64() };
        if tracker.period < shortest.max(6.0 * blur) {
            return;
        }
        self.hits.clear();
        self.hits.extend([(0, first), (cycles, second)]);
        let end = tracker.follow(&self.places, second + 1, f64::INFINITY, &mut self.hits).tracker;
        let distinct = end.scatter() <= end.period / 6.0;
        if end.score >= self.search.bar && self.hits.len() >= FEWEST_HITS && distinct {
            self.keep(start, &end);
        }
    }

    fn keep(&mut self, start: Start, end: &Tracker) {
        let alike = |(_, chain): &(Start, Chain)| (chain.period / end.period - 1.0).abs() < 0.02;
        if self.found.iter().any(|kept| alike(kept) && kept.1.score >= end.score) {
            return;
        }
        self.found.retain(|kept| !alike(kept));
        let members =
            self.hits.iter().rev().map(|&(cycle, at)| (end.cycle - cycle, self.members[at]));
        let chain = Chain {
            axis: self.axis,
            model: start.model,
            score: end.score,
            period: end.period,
            scatter: end.scatter(),
            members: members.collect(),
            view: self.view.clone(),
        };
        self.found.push((start, chain));
    }
}
