//! Sorts the history into the cells of the text report's chart.

use super::history::Bucket;
use crate::analysis::statistics::quantile;
use crate::model::Nanos;
use crate::report::{Cell, CycleChart};

const COLUMNS: usize = 64;

/// Returns `None` if there are too few cycles to fill the columns.
pub fn of(buckets: &[Bucket]) -> Option<CycleChart> {
    let (from, to) = (buckets.first()?.at, buckets.get(COLUMNS..)?.last()?.at);
    let shortest = buckets.iter().map(|bucket| bucket.shortest).min()?;
    let longest = buckets.iter().map(|bucket| bucket.longest).max()?;
    // Limit the scale both ways: one long stall must not flatten the rest, and a steady loop's
    // noise must not fill the whole height.
    let ceiling = quantile(buckets.iter().map(|bucket| bucket.length), 0.98)?.scaled(2.5);
    let drawn = buckets.iter().flat_map(|bucket| [bucket.length, bucket.longest]);
    let high = drawn.filter(|&length| length <= ceiling).max().unwrap_or(longest);
    let high = high.max(shortest.scaled(1.25)).max(shortest + Nanos(100));
    let mut chart = CycleChart { from, to, low: shortest, high, columns: Vec::new() };

    let mut counts = [[0; CycleChart::ROWS]; COLUMNS];
    let mut columns = vec![[Cell::Empty; CycleChart::ROWS]; COLUMNS];
    for bucket in buckets {
        let share = (bucket.at - from).as_f64() / (to - from).as_f64().max(1.0);
        let column = ((share * COLUMNS as f64) as usize).min(COLUMNS - 1);
        counts[column][chart.row(bucket.length)] += u32::from(bucket.length <= high);
        for length in [bucket.shortest, bucket.length, bucket.longest] {
            let cell = &mut columns[column][chart.row(length)];
            *cell = (*cell).max(if length > high { Cell::Above } else { Cell::Few });
        }
    }
    for (cells, counts) in columns.iter_mut().zip(counts) {
        let all: u32 = counts.iter().sum();
        for (cell, count) in cells.iter_mut().zip(counts).filter(|&(_, count)| count > 0) {
            *cell = match count {
                _ if count * 3 >= all => Cell::Many,
                2.. if count * 10 >= all => (*cell).max(Cell::Some),
                _ => *cell,
            };
        }
    }
    chart.columns = columns;
    Some(chart)
}
