//! The quantiles of a list of values, and its most common one.

use itertools::Itertools;

/// For each share, the value that so many of the others lie below. It is an estimate for rules to
/// work with, and quickest with the shares in rising order.
pub fn quantiles<T: Ord + Copy, const N: usize>(
    values: impl IntoIterator<Item = T>,
    shares: [f64; N],
) -> Option<[T; N]> {
    let mut values = Vec::from_iter(values);
    let last = values.len().checked_sub(1)? as f64;
    let mut previous = 0;
    Some(shares.map(|share| {
        let index = (last * share).round() as usize;
        // Each selection leaves the lower values before its own.
        let from = if previous <= index { previous } else { 0 };
        previous = index;
        *values[from..].select_nth_unstable(index - from).1
    }))
}

pub fn quantile<T: Ord + Copy>(values: impl IntoIterator<Item = T>, share: f64) -> Option<T> {
    quantiles(values, [share]).map(|[value]| value)
}

pub fn median<T: Ord + Copy>(values: impl IntoIterator<Item = T>) -> Option<T> {
    quantile(values, 0.5)
}

/// The smallest of the most common values, so that the result does not depend on their order.
pub fn most_common<T: Ord>(values: impl IntoIterator<Item = T>) -> Option<T> {
    let runs = values.into_iter().sorted().dedup_with_count();
    runs.min_by_key(|(count, _)| std::cmp::Reverse(*count)).map(|(_, value)| value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_are_right_in_any_order_of_shares() {
        let values = (0..=100).map(|value| value * 37 % 101);
        assert_eq!(
            quantiles(values, [0.1, 0.5, 0.5, 0.9, 0.25, 1.0, 0.0]),
            Some([10, 50, 50, 90, 25, 100, 0])
        );
    }
}
