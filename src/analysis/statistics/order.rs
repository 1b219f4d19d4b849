//! Order statistics of small sets.

use crate::report::Figure;

/// By nearest rank, for a figure that the report shows: it must agree with `metrics`. `None` for
/// the mean. It reorders the values.
pub fn percentile<T: Ord + Copy>(values: &mut [T], figure: Figure) -> Option<T> {
    let index = figure.rank(values.len() as u64).filter(|_| !values.is_empty())? - 1;
    Some(*values.select_nth_unstable(index as usize).1)
}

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

/// Like `partition_point`, but quicker where the answer lies near `guess`.
#[inline]
pub fn partition_near<T>(sorted: &[T], guess: usize, is_before: impl Fn(&T) -> bool) -> usize {
    const NEAR: usize = 4;
    let guess = guess.min(sorted.len());
    let (from, to) = (guess.saturating_sub(NEAR), (guess + NEAR).min(sorted.len()));
    match from + sorted[from..to].partition_point(&is_before) {
        point if point == from => sorted[..from].partition_point(is_before),
        point if point == to => to + sorted[to..].partition_point(is_before),
        point => point,
    }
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

    #[test]
    fn a_guess_never_changes_the_partition_point() {
        for length in 0..20 {
            let sorted: Vec<usize> = (0..length).collect();
            for (point, guess) in (0..=length).flat_map(|at| (0..25).map(move |near| (at, near))) {
                assert_eq!(partition_near(&sorted, guess, |&value| value < point), point);
            }
        }
    }
}
