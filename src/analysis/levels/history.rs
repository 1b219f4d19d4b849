//! An even sample of all cycles in flat memory, with the beginning kept in finer detail.

use super::JudgedCycle;
use crate::model::{Moment, Nanos};

const BUCKETS: usize = 2_048;
/// So many of the first buckets are set aside before each halving.
const OPENING: usize = 128;

/// Some consecutive cycles: one of them drawn at random, and their extremes.
#[derive(Clone, Copy)]
pub struct Bucket {
    pub at: Moment,
    pub length: Nanos,
    pub idle: Option<Nanos>,
    pub shortest: Nanos,
    pub longest: Nanos,
}

#[derive(Clone)]
pub struct LevelHistory {
    buckets: Vec<Bucket>,
    opening: Vec<Bucket>,
    /// Cycles to a bucket. It doubles whenever the buckets run out.
    stride: u64,
    /// Cycles in the last bucket.
    filled: u64,
    /// Draws must not follow every nth cycle. The seed is fixed, so that reports repeat.
    random: fastrand::Rng,
}

impl Default for LevelHistory {
    fn default() -> Self {
        let random = fastrand::Rng::with_seed(0);
        Self { buckets: Vec::new(), opening: Vec::new(), stride: 1, filled: 1, random }
    }
}

impl LevelHistory {
    pub fn add(&mut self, cycle: &JudgedCycle) {
        let &JudgedCycle { begins: at, length, idle, .. } = cycle;
        let one = Bucket { at, length, idle, shortest: length, longest: length };
        if let Some(last) = self.buckets.last_mut().filter(|_| self.filled < self.stride) {
            self.filled += 1;
            *last = last.joined(one, self.random.u64(..self.filled) == 0);
            return;
        }
        if self.buckets.len() == BUCKETS {
            self.opening =
                self.finest().take_while(|bucket| bucket.at < self.buckets[OPENING].at).collect();
            let halved =
                self.buckets.chunks(2).map(|two| two[0].joined(two[1], self.random.bool()));
            self.buckets = halved.collect();
            self.stride *= 2;
        }
        self.buckets.push(one);
        self.filled = 1;
    }

    /// Each stands for as many cycles.
    pub fn buckets(&self) -> &[Bucket] {
        &self.buckets
    }

    /// The whole history, finest at its beginning.
    pub fn finest(&self) -> impl Iterator<Item = Bucket> {
        let known = self.opening.last().map(|bucket| bucket.at);
        let later = self.buckets.iter().filter(move |bucket| Some(bucket.at) > known);
        self.opening.iter().chain(later).copied()
    }
}

impl Bucket {
    fn joined(self, later: Self, draw_later: bool) -> Self {
        Self {
            at: self.at,
            shortest: self.shortest.min(later.shortest),
            longest: self.longest.max(later.longest),
            ..if draw_later { later } else { self }
        }
    }
}
