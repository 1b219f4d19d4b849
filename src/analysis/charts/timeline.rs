//! One device's launches over time, at every zoom level at once.

use std::mem;
use std::sync::Arc;

use crate::model::{Metric, Moment, Nanos, SegmentId};
use crate::report::charts::{Bin, COLUMN_WIDTHS, Column, Timeline};

/// More than a terminal is wide.
const KEPT_COLUMNS: usize = 400;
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

/// A launch goes into the finest level only. Each column is handed up to wider levels when it
/// closes, so the cost of a launch does not grow with the number of levels.
#[derive(Clone, Default)]
pub struct Chronicle {
    closed: Timeline,
    open: [Column; LEVELS],
}

impl Chronicle {
    /// The column to [`record`] a launch in.
    pub fn column_at(&mut self, at: Moment, segment: SegmentId) -> &mut Column {
        self.closed.latest = self.closed.latest.max(at);
        let column = self.open_at(0, at.0.div_euclid(COLUMN_WIDTHS[0].0));
        column.segment = segment;
        column
    }

    pub fn timeline(&self) -> Timeline {
        let mut copy = self.clone();
        (0..LEVELS).for_each(|level| copy.close(level));
        copy.closed
    }

    fn open_at(&mut self, level: usize, index: i64) -> &mut Column {
        if self.open[level].index != index {
            self.close(level);
            self.open[level].index = index;
        }
        &mut self.open[level]
    }

    fn close(&mut self, level: usize) {
        let column = mem::take(&mut self.open[level]);
        if column.worst.iter().all(Option::is_none) {
            return;
        }
        for wider in (level + 1..LEVELS).filter(|&wider| FED_BY[wider] == level) {
            let index = column.index.div_euclid(COLUMN_WIDTHS[wider].0 / COLUMN_WIDTHS[level].0);
            merge(self.open_at(wider, index), &column);
        }
        // Threads interleave loosely, so a column may be opened more than once.
        let columns = &mut self.closed.levels[level];
        match columns.binary_search_by_key(&column.index, |kept| kept.index) {
            Ok(place) => merge(Arc::make_mut(&mut columns[place]), &column),
            Err(place) => columns.insert(place, Arc::new(column)),
        }
        if columns.len() > KEPT_COLUMNS {
            columns.pop_front();
        }
    }
}

pub fn record(column: &mut Column, metric: Metric, time: Nanos) {
    let metric = metric as usize;
    column.worst[metric] = column.worst[metric].max(Some(time));
    column.heat[metric].add(Bin::of(time).coarse(), 1);
}

fn merge(into: &mut Column, from: &Column) {
    into.segment = into.segment.max(from.segment);
    for metric in 0..from.worst.len() {
        into.worst[metric] = into.worst[metric].max(from.worst[metric]);
        into.heat[metric].merge(&from.heat[metric]);
    }
}
