//! Keeps an even sample of all cycles in a fixed amount of memory. When the buckets run out,
//! neighbours are merged in pairs. The beginning is also kept in finer detail, since clocks settle
//! within the first few cycles.

use super::JudgedCycle;
use crate::model::{Moment, Nanos};

const BUCKETS: usize = 2_048;
/// Before each merge, this many of the first buckets are copied, to keep their detail.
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
    /// The number of cycles in a bucket. It doubles whenever the buckets run out.
    stride: u64,
    /// The number of cycles in the last bucket so far.
    filled: u64,
    /// Picks each bucket's cycle. A fixed pick could line up with a pattern that repeats every few
    /// cycles. The seed is fixed, so that the same input gives the same report.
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

    /// The whole history, in buckets that each stand for the same number of cycles.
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
