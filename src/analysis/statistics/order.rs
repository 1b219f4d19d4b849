//! Order statistics of small sets.

use crate::report::Figure;

/// By nearest rank, for a figure that the report shows: it must agree with `metrics`. `None` for
/// the mean. It reorders the values.
pub fn percentile<T: Ord + Copy>(values: &mut [T], figure: Figure) -> Option<T> {
    let index = figure.rank(values.len() as u64).filter(|_| !values.is_empty())? - 1;
    Some(*values.select_nth_unstable(index as usize).1)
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
    fn a_guess_never_changes_the_partition_point() {
        for length in 0..20 {
            let sorted: Vec<usize> = (0..length).collect();
            for (point, guess) in (0..=length).flat_map(|at| (0..25).map(move |near| (at, near))) {
                assert_eq!(partition_near(&sorted, guess, |&value| value < point), point);
            }
        }
    }
}
