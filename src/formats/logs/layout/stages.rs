//! Finds the columns that are the parts of a cycle.

use super::column::{Column, Kind, median};
use super::quantity::Quantity;
use crate::formats::logs::heading::Heading;

/// Every subset of the candidates is tried, so their number is limited.
const MOST_SEARCHED: usize = 12;
const MOST_STAGES: usize = 32;
/// A total that is timed by itself exceeds its parts by the code between them.
const TOLERANCE: f64 = 0.03;
/// The sum is tested on so many rows.
const ROWS: usize = 64;

/// The stages of a known tool, which are in these columns.
pub fn named(stages: &[usize], columns: &[Column]) -> Vec<(String, Quantity)> {
    let stage = |&index: &usize| (columns[index].name.clone(), Quantity::column(index));
    stages.iter().take(MOST_STAGES).map(stage).collect()
}

/// The stages of `total`, by name.
pub fn of(total: &Quantity, columns: &[Column]) -> Vec<(String, Quantity)> {
    let named = |index: usize| (Heading::stage_name(&columns[index].name), Quantity::column(index));
    let mut stages: Vec<_> = match total {
        Quantity::Sum(parts) if parts.len() > 1 => parts.iter().copied().map(named).collect(),
        _ => {
            let parts = adding_up_to(total, columns).unwrap_or_else(|| fitting_in(total, columns));
            parts.into_iter().map(named).collect()
        }
    };
    if let (&Quantity::Between(from, to), true) = (total, stages.is_empty()) {
        let chain = clocks_in_order(columns, from);
        let chain = &chain[..chain.iter().position(|&clock| clock == to).map_or(0, |at| at + 1)];
        let name = |index: usize| Heading::stage_name(&columns[index].name);
        let between = |pair: &[usize]| {
            (format!("{} to {}", name(pair[0]), name(pair[1])), Quantity::Between(pair[0], pair[1]))
        };
        stages.extend(chain.windows(2).filter(|_| chain.len() > 2).map(between));
    }
    stages.truncate(MOST_STAGES);
    stages
}

/// `first`, and the columns whose instants follow it within the same cycle, in order.
pub fn clocks_in_order(columns: &[Column], first: usize) -> Vec<usize> {
    /// Columns further apart than this are on different clocks.
    const LONGEST: f64 = 60e9;
    let clocks = columns.iter().filter(|column| column.kind == Kind::Clock);
    let alike = clocks.filter(|column| column.unit.is_some() == columns[first].unit.is_some());
    let after = alike.map(|it| (Quantity::Between(first, it.index).median(columns), it.index));
    let mut after: Vec<_> = after.filter(|&(gap, _)| gap > 0.0 && gap < LONGEST).collect();
    after.sort_by(|one, other| one.0.total_cmp(&other.0));
    [first].into_iter().chain(after.into_iter().map(|(_, index)| index)).collect()
}

/// The columns of durations that are shorter than `total`.
fn candidates(total: &Quantity, columns: &[Column]) -> Vec<usize> {
    let (own, whole) = (total.columns(), total.values(columns));
    let is_part = |column: &&Column| {
        let mut pairs = column.nanos().into_iter().zip(&whole);
        column.kind == Kind::Number
            && column.unit.is_some() == columns[own[0]].unit.is_some()
            && !own.contains(&column.index)
            && pairs.any(|(part, whole)| {
                part.zip(*whole).is_some_and(|(part, whole)| part < whole * 0.999_9)
            })
    };
    columns.iter().filter(is_part).map(|column| column.index).collect()
}

/// Two or more columns whose sum is `total` in nine rows of ten.
pub fn adding_up_to(total: &Quantity, columns: &[Column]) -> Option<Vec<usize>> {
    let (candidates, whole) = (candidates(total, columns), total.values(columns));
    let values: Vec<_> = candidates.iter().map(|&index| columns[index].nanos()).collect();
    let rows: Vec<_> =
        (0..whole.len()).filter_map(|row| Some((row, whole[row]?))).take(ROWS).collect();
    let error = |subset: &[usize]| {
        let error = |&(row, whole): &(usize, f64)| {
            let sum: f64 = subset.iter().filter_map(|&part| values[part][row]).sum();
            (sum - whole).abs() / whole.abs().max(f64::MIN_POSITIVE)
        };
        let close = rows.iter().filter(|row| error(row) <= TOLERANCE).count();
        (close * 10 >= rows.len() * 9).then(|| median(rows.iter().map(error)))?
    };
    let searched = candidates.len().min(MOST_SEARCHED);
    let subset = |bits: u32| (0..searched).filter(|part| bits >> part & 1 == 1).collect::<Vec<_>>();
    let subsets = (0..1 << searched).map(subset).chain([(0..candidates.len()).collect()]);
    let fitting = subsets.filter(|it| it.len() >= 2).filter_map(|it| Some((error(&it)?, it)));
    // Of two sums that are as exact, the one with more parts says more.
    let (_, best) =
        fitting.min_by_key(|(error, it)| ((error * 1e4) as u64, usize::MAX - it.len()))?;
    Some(best.into_iter().map(|part| candidates[part]).collect())
}

/// The other durations, if together they fit in `total`. They then cover only a part of the cycle.
fn fitting_in(total: &Quantity, columns: &[Column]) -> Vec<usize> {
    let mut parts = candidates(total, columns);
    parts.retain(|&index| {
        let column = &columns[index];
        column.is_duration() && !column.heading.is_secondary() && !column.is_constant()
    });
    let sum: f64 = parts.iter().map(|&index| Quantity::column(index).median(columns)).sum();
    if sum <= total.median(columns) * (1.0 + TOLERANCE) { parts } else { Vec::new() }
}
