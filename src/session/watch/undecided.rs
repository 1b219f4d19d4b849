//! What tells kinds of burst apart, and the bursts whose kind has yet to recur.

use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};

use super::assembly::Burst;
use crate::model::Moment;

pub const MOST_UNDECIDED: usize = 16_384;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub shape: Shape,
    pub device: Option<u32>,
    /// With and without `done`, lengths cannot be compared.
    pub waited: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Shape {
    Sequence(u64),
    Size(u32),
    Range,
}

/// Bursts that have no segment yet, in order.
#[derive(Default)]
pub struct Undecided {
    pub bursts: VecDeque<(Key, Burst)>,
    /// How many of each there are, when the first began, and the last.
    pub tallies: BTreeMap<Key, (usize, Moment, Moment)>,
}

impl Undecided {
    pub fn push(&mut self, key: Key, burst: Burst) {
        let at = burst.evidence.submit;
        let tally = self.tallies.entry(key).or_insert((0, at, at));
        *tally = (tally.0 + 1, tally.1, at);
        self.bursts.push_back((key, burst));
    }

    pub fn keys_where(&self, test: impl Fn(usize, Moment, Moment) -> bool) -> Vec<Key> {
        let mut found: Vec<_> =
            self.tallies.iter().filter(|(_, it)| test(it.0, it.1, it.2)).collect();
        found.sort_by_key(|(_, tally)| Reverse(tally.0));
        found.into_iter().map(|(&key, _)| key).collect()
    }

    pub fn take(&mut self, wanted: Key) -> Vec<Burst> {
        self.tallies.remove(&wanted);
        let (taken, rest): (VecDeque<_>, _) = self.bursts.drain(..).partition(|it| it.0 == wanted);
        self.bursts = rest;
        taken.into_iter().map(|(_, burst)| burst).collect()
    }

    /// The oldest, if it began before `limit` or there are too many.
    pub fn pop_before(&mut self, limit: Moment) -> Option<(Key, Burst)> {
        let crowded = self.bursts.len() > MOST_UNDECIDED;
        self.bursts.front().filter(|(_, burst)| crowded || burst.evidence.submit < limit)?;
        let (key, burst) = self.bursts.pop_front()?;
        match self.tallies.get_mut(&key) {
            Some((count @ 2.., ..)) => *count -= 1,
            _ => drop(self.tallies.remove(&key)),
        }
        Some((key, burst))
    }
}
