//! Tests of whether chance could have given what was seen.

/// Kullback and Leibler's, between two shares. The chance of seeing `seen` in `n` trials is below
/// `exp(-n * divergence)` (Chernoff's bound).
pub fn divergence(seen: f64, expected: f64) -> f64 {
    let term = |seen: f64, expected: f64| {
        if seen > 0.0 { seen * (seen / expected.max(1e-12)).ln() } else { 0.0 }
    };
    term(seen, expected) + term(1.0 - seen, 1.0 - expected)
}

/// The sign test: whether the first of each pair is true clearly more often than the second. Six
/// pairs to none are enough.
pub fn leads(pairs: impl Iterator<Item = (bool, bool)>) -> bool {
    let (mut wins, mut losses) = (0.0, 0.0);
    for (first, second) in pairs {
        wins += f64::from(first && !second);
        losses += f64::from(second && !first);
    }
    wins > losses && wins - losses >= 2.3 * f64::sqrt(wins + losses)
}

/// The chance of `few` or fewer failures among `many + few` trials that succeed with `chance`.
fn binomial_tail(many: u64, few: u64, chance: f64) -> f64 {
    /// The terms fall so fast from `few` down that more would add nothing to a tail near 1%.
    const MOST_TERMS: usize = 10_000;
    let trials = many as f64 + few as f64;
    if !(chance > 0.0 && many as f64 > trials * chance) {
        return 1.0;
    }
    let log_factorial = |count: f64| libm::lgamma(count + 1.0);
    let term = |failures: f64| {
        let successes = trials - failures;
        let ways = log_factorial(trials) - log_factorial(failures) - log_factorial(successes);
        (ways + successes * chance.ln() + failures * (1.0 - chance).ln()).exp()
    };
    (0..=few).rev().take(MOST_TERMS).map(|failures| term(failures as f64)).sum()
}

/// Whether `many` events are more than `factor` times as common as `few`, at the 1% level.
pub fn is_more_frequent(many: u64, few: u64, factor: f64) -> bool {
    binomial_tail(many, few, factor / (1.0 + factor)) < 0.01
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_binomial_tail_is_exact() {
        assert!((binomial_tail(8, 2, 0.5) - 56.0 / 1024.0).abs() < 1e-12);
        assert!(is_more_frequent(4_000_000_000_000, 1_000_000_000_000, 1.5));
        assert_eq!(binomial_tail(0, 0, 0.5), 1.0);
        assert_eq!(binomial_tail(5, 0, f64::NAN), 1.0);
    }
}
