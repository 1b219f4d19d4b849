//! Copies of the reel to go back to. Their number is fixed, however long the tape.

use std::collections::{BTreeMap, VecDeque};

use super::reel::Reel;
use super::tape::Extent;
use crate::model::Moment;

/// Spread evenly over the tape, for long jumps.
const SPREAD: i64 = 8;
/// Close behind the latest position, for short ones.
const RECENT: usize = 3;
/// Fewer steps than this are analysed again sooner than the eye can tell.
const WORTH_KEEPING: u64 = 100_000;

pub struct Checkpoints {
    extent: Extent,
    start: Reel,
    spread: BTreeMap<i64, Reel>,
    recent: VecDeque<Reel>,
}

impl Checkpoints {
    pub fn new(start: Reel, extent: Extent) -> Self {
        Self { extent, start, spread: BTreeMap::new(), recent: VecDeque::new() }
    }

    pub fn consider(&mut self, reel: &Reel) {
        let behind = self.all().filter_map(|kept| reel.position.checked_sub(kept.position)).min();
        if behind.is_some_and(|steps| steps < WORTH_KEEPING) {
            return;
        }
        let share = ((self.extent.end - self.extent.start).0 / SPREAD).max(1);
        let part = ((reel.reached - self.extent.start).0 / share).clamp(0, SPREAD);
        if part > 0 && !self.spread.contains_key(&part) {
            self.spread.insert(part, reel.clone());
        } else {
            self.recent.push_front(reel.clone());
            self.recent.truncate(RECENT);
        }
    }

    /// The furthest that has seen nothing after `time`.
    pub fn before(&self, time: Moment) -> &Reel {
        let usable = self.all().filter(|kept| kept.reached <= time);
        usable.max_by_key(|kept| kept.position).unwrap_or(&self.start)
    }

    fn all(&self) -> impl Iterator<Item = &Reel> {
        [&self.start].into_iter().chain(self.spread.values()).chain(&self.recent)
    }
}
