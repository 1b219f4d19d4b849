//! Builds a timeline at every zoom level at once.

use std::sync::Arc;

use crate::model::Moment;
use crate::report::charts::{COLUMN_WIDTHS, Merge, Timeline};

/// More than a terminal is wide.
pub const KEPT_COLUMNS: usize = 400;
const LEVELS: usize = COLUMN_WIDTHS.len();

/// For each level but the first, the widest level whose columns fit into its own exactly.
const FED_BY: [usize; LEVELS] = {
    let (mut fed_by, mut level) = ([0; LEVELS], 1);
    while level < LEVELS {
        fed_by[level] = level - 1;
        while COLUMN_WIDTHS[level].0 % COLUMN_WIDTHS[fed_by[level]].0 != 0 {
            fed_by[level] -= 1;
        }
        level += 1;
    }
    fed_by
};

/// An entry goes into the finest level only. Each column is merged into wider levels when it
/// closes, so the cost of an entry does not grow with the number of levels.
#[derive(Clone)]
pub struct TimelineBuilder<T> {
    closed: Timeline<T>,
    open: [Option<(i64, T)>; LEVELS],
    /// A level that grows beyond this keeps only its latest columns from then on.
    pub most_columns: usize,
}

impl<T: Merge> Default for TimelineBuilder<T> {
    fn default() -> Self {
        Self { closed: Timeline::default(), open: Default::default(), most_columns: KEPT_COLUMNS }
    }
}

impl<T: Merge> TimelineBuilder<T> {
    /// Entries may come in any order, but are cheapest in the order of time.
    pub fn column_at(&mut self, at: Moment) -> &mut T {
        self.closed.latest = self.closed.latest.max(at);
        self.open_at(0, at.0.div_euclid(COLUMN_WIDTHS[0].0))
    }

    pub fn timeline(&self) -> Timeline<T> {
        let mut copy = self.clone();
        (0..LEVELS).for_each(|level| copy.close(level));
        copy.closed
    }

    fn open_at(&mut self, level: usize, index: i64) -> &mut T {
        if self.open[level].as_ref().is_some_and(|(open, _)| *open != index) {
            self.close(level);
        }
        &mut self.open[level].get_or_insert_with(|| (index, T::default())).1
    }

    fn close(&mut self, level: usize) {
        let Some((index, column)) = self.open[level].take() else { return };
        for wider in (level + 1..LEVELS).filter(|&wider| FED_BY[wider] == level) {
            let ratio = COLUMN_WIDTHS[wider].0 / COLUMN_WIDTHS[level].0;
            self.open_at(wider, index.div_euclid(ratio)).merge(&column);
        }
        let level = &mut self.closed.levels[level];
        match level.columns.binary_search_by_key(&index, |(kept, _)| *kept) {
            Ok(place) => Arc::make_mut(&mut level.columns[place].1).merge(&column),
            Err(place) => level.columns.insert(place, (index, Arc::new(column))),
        }
        level.truncated |= level.columns.len() > self.most_columns;
        while level.truncated && level.columns.len() > self.most_columns.min(KEPT_COLUMNS) {
            level.columns.pop_front();
        }
    }
}
