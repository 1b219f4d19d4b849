//! A straight line through costs that span several orders of magnitude.

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Line {
    pub intercept: f64,
    pub slope: f64,
    /// The largest miss, as a share of the point that it misses.
    pub worst_error: f64,
}

/// Least squares on relative errors: otherwise the largest graph alone would decide the fixed
/// cost. Absent for fewer than three points, which any line would fit.
pub fn line(points: &[(f64, f64)]) -> Option<Line> {
    if points.len() < 3 || points.iter().any(|&(_, y)| y <= 0.0) {
        return None;
    }
    let sum = |term: &dyn Fn(f64, f64) -> f64| -> f64 {
        points.iter().map(|&(x, y)| term(x, y) / (y * y)).sum()
    };
    let weight = sum(&|_, _| 1.0);
    let (mean_x, mean_y) = (sum(&|x, _| x) / weight, sum(&|_, y| y) / weight);
    let slope = sum(&|x, y| (x - mean_x) * (y - mean_y)) / sum(&|x, _| (x - mean_x).powi(2));
    let intercept = mean_y - slope * mean_x;
    let errors = points.iter().map(|&(x, y)| ((intercept + slope * x - y) / y).abs());
    slope.is_finite().then(|| Line { intercept, slope, worst_error: errors.fold(0.0, f64::max) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn noise_in_the_largest_point_leaves_the_fixed_cost_alone() {
        let fitted = line(&[(1.0, 7.0), (10.0, 25.0), (100.0, 205.0), (1_000.0, 2_200.0)]).unwrap();
        assert!((fitted.intercept - 5.0).abs() < 0.2, "{fitted:?}");
        assert!((fitted.slope - 2.0).abs() < 0.1 && fitted.worst_error < 0.1, "{fitted:?}");
    }

    #[test]
    fn a_curve_fits_badly_and_two_points_not_at_all() {
        assert!(line(&[(1.0, 5.0), (100.0, 5.0), (1_000.0, 500.0)]).unwrap().worst_error > 0.5);
        assert_eq!(line(&[(1.0, 5.0), (2.0, 6.0)]), None);
    }
}
