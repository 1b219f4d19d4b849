//! Order statistics of small sets.

/// The value that `share` of the others lie below. It reorders them.
pub fn quantile<T: Ord + Copy>(values: &mut [T], share: f64) -> Option<T> {
    let last = values.len().checked_sub(1)?;
    Some(*values.select_nth_unstable((last as f64 * share).round() as usize).1)
}

pub fn median<T: Ord + Copy>(values: impl IntoIterator<Item = T>) -> Option<T> {
    quantile(&mut values.into_iter().collect::<Vec<_>>(), 0.5)
}
