//! Looks back from each new episode for a chain of evenly spaced ones.
//!
//! The true period outscores its multiples, which have fewer stalls, and its fractions, which
//! pay for every empty cycle.

use super::episode::{Axis, Hit};
use super::exposure::Pace;
use super::memo::{Memo, Question};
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
    pub fn chains(&self, memo: &mut Memo<Vec<Find>>) -> Vec<Chain> {
        // At a fixed rate, counting launches is the same as counting time.
        let axes = [Axis::Begins, Axis::Ends, Axis::Launches];
        let axes = &axes[..if self.pace.fixed { 2 } else { 3 }];
        let mut chains = Vec::new();
        for view in self.pool.views() {
            for &axis in axes {
                let mut members = view.members.clone();
                let question = self.question(&mut members, axis);
                let finds = memo.answer(question, Row::search).iter();
                let finds = finds.filter(|find| find.end.score >= self.bar);
                chains.extend(finds.map(|find| find.chain(&view, &members, axis)));
            }
        }
        chains.sort_by(|one, other| other.score.total_cmp(&one.score));
        chains
    }

    /// Mirrors a view on one axis, so that following it forwards goes back in time. `members` are
    /// put in that order.
    fn question(&self, members: &mut [usize], axis: Axis) -> Question {
        let places = self.pool.places(members, axis).iter().rev().map(|at| -at).collect();
        members.reverse();
        let (mut seeds, mut allowance) = (Vec::new(), self.seeds);
        for (first, &member) in members.iter().enumerate() {
            match self.pool.entries[member].seed {
                _ if first + FEWEST_HITS > members.len() => break,
                Seed::Maybe if allowance > 0 => allowance -= 1,
                Seed::Yes => {}
                _ => continue,
            }
            seeds.push(first);
        }
        Question { axis, places, seeds, blur: self.pace.blur(axis), bar: self.bar }
    }
}

/// Two episodes of a row, and what is assumed of them.
#[derive(Clone, Copy)]
struct Start {
    model: Model,
    pair: (usize, usize),
    cycles: i64,
}

/// A chain in terms of its row, which outlasts changes to the rest of the pool.
#[derive(Clone)]
pub struct Find {
    start: Start,
    end: Tracker,
    hits: Vec<(i64, usize)>,
}

impl Find {
    fn chain(&self, view: &View, members: &[usize], axis: Axis) -> Chain {
        let Self { start, end, hits } = self;
        let members = hits.iter().rev().map(|&(cycle, at)| (end.cycle - cycle, members[at]));
        Chain {
            axis,
            model: start.model,
            score: end.score,
            period: end.period,
            scatter: end.scatter(),
            members: members.collect(),
            view: view.clone(),
        }
    }
}

/// The search of one view on one axis.
struct Row<'a> {
    question: &'a Question,
    hits: Vec<(i64, usize)>,
    found: Vec<Find>,
}

impl Row<'_> {
    fn search(question: &Question) -> Vec<Find> {
        let mut row = Row { question, hits: Vec::new(), found: Vec::new() };
        question.seeds.iter().for_each(|&first| row.look_back_from(first));
        row.divide_the_best();
        row.found
    }

    fn look_back_from(&mut self, first: usize) {
        let axis = self.question.axis;
        for second in (first + 1..self.question.places.len()).take(PARTNERS) {
            let start = |model, cycles| Start { model, pair: (first, second), cycles };
            self.attempt(start(Model::TIMER, 1));
            if axis != Axis::Launches {
                self.attempt(start(Model::LOOP, 1));
            }
            if axis == Axis::Begins && second <= first + 4 {
                self.attempt(start(Model::SHAKY, 1));
            }
            if axis == Axis::Ends && second <= first + 2 {
                (1..=MOST_CYCLES_APART).for_each(|n| self.attempt(start(Model::GLIMPSED, n)));
            }
        }
    }

    /// Where most cycles show no stall, the first two may lie many apart.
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
                for model in [start.model, Model::SHAKY, Model::GLIMPSED] {
                    self.attempt(Start { cycles, model, ..start });
                }
            }
        }
    }

    fn attempt(&mut self, start: Start) {
        let Start { model, pair: (first, second), cycles } = start;
        let &Question { axis, ref places, blur, bar, .. } = self.question;
        let tracker = Tracker::new(model, places[first], places[second], cycles, blur);
        let shortest = if axis == Axis::Launches { 4.0 } else { SHORTEST.as_f64() };
        if tracker.period < shortest.max(6.0 * blur) {
            return;
        }
        self.hits.clear();
        self.hits.extend([(0, first), (cycles, second)]);
        let end = tracker.follow(places, second + 1, f64::INFINITY, &mut self.hits).tracker;
        let distinct = end.scatter() <= end.period / 6.0;
        if end.score >= bar && self.hits.len() >= FEWEST_HITS && distinct {
            self.keep(start, end);
        }
    }

    fn keep(&mut self, start: Start, end: Tracker) {
        let alike = |kept: &Find| (kept.end.period / end.period - 1.0).abs() < 0.02;
        if self.found.iter().any(|kept| alike(kept) && kept.end.score >= end.score) {
            return;
        }
        self.found.retain(|kept| !alike(kept));
        self.found.push(Find { start, end, hits: self.hits.clone() });
    }
}
