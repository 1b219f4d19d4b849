//! Saved cursors, from which a seek starts. Their number is fixed, however long the stream.

use std::collections::{BTreeMap, VecDeque};

use super::cursor::Cursor;
use super::stream::TimeRange;
use crate::model::Moment;

/// How many lie evenly over the input, for long jumps.
const SPREAD: i64 = 8;
/// How many lie close behind the latest position, for short jumps.
const RECENT: usize = 3;
/// The least distance between checkpoints, in steps: fewer are analysed again without visible delay.
const LEAST_DISTANCE: u64 = 100_000;

pub struct Checkpoints {
    range: TimeRange,
    start: Cursor,
    spread: BTreeMap<i64, Cursor>,
    recent: VecDeque<Cursor>,
}

impl Checkpoints {
    pub fn new(start: Cursor, range: TimeRange) -> Self {
        Self { range, start, spread: BTreeMap::new(), recent: VecDeque::new() }
    }

    pub fn consider(&mut self, cursor: &Cursor) {
        let behind =
            self.all().filter_map(|kept| cursor.position().checked_sub(kept.position())).min();
        if behind.is_some_and(|steps| steps < LEAST_DISTANCE) {
            return;
        }
        let share = ((self.range.end - self.range.start).0 / SPREAD).max(1);
        let part = ((cursor.reached() - self.range.start).0 / share).clamp(0, SPREAD);
        if part > 0 && !self.spread.contains_key(&part) {
            self.spread.insert(part, cursor.clone());
        } else {
            self.recent.push_front(cursor.clone());
            self.recent.truncate(RECENT);
        }
    }

    /// The last checkpoint that has seen no event after `time`.
    pub fn before(&self, time: Moment) -> &Cursor {
        let usable = self.all().filter(|kept| kept.reached() <= time);
        usable.max_by_key(|kept| kept.position()).unwrap_or(&self.start)
    }

    fn all(&self) -> impl Iterator<Item = &Cursor> {
        [&self.start].into_iter().chain(self.spread.values()).chain(&self.recent)
    }
}
