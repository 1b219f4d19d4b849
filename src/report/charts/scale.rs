//! An axis of durations that fits its data: linear for a narrow range, else logarithmic.

use super::Histogram;
use crate::model::Nanos;
use crate::report::words::round_time;

/// A logarithmic axis starts here at the lowest, since a time of zero has no logarithm.
const FLOOR: Nanos = Nanos(100);
/// The axis is linear while the longest time is at most this many times the shortest.
const LINEAR_UP_TO: f64 = 5.0;
/// A linear axis spans at least this share of its top, so that a steady loop looks steady.
const NARROWEST: f64 = 0.25;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scale {
    /// In nanoseconds. The ends are multiples of the step.
    Linear { low: f64, high: f64, step: f64 },
    /// In decimal logarithms of nanoseconds.
    Logarithmic { low: f64, high: f64 },
}

impl Scale {
    /// The ends are round, so that the picture does not twitch with each new extreme.
    pub fn covering(times: impl IntoIterator<Item = Nanos>) -> Option<Self> {
        let ends = times.into_iter().map(|time| (time, time));
        let (least, most) = ends.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))?;
        if least < FLOOR || most.as_f64() > LINEAR_UP_TO * least.as_f64() {
            let low = (((logarithm(least) - 0.1) * 4.0).floor() / 4.0).max(logarithm(FLOOR));
            let high = ((logarithm(most) + 0.05) * 4.0).ceil() / 4.0;
            return Some(Self::Logarithmic { low, high: high.max(low + 1.0) });
        }
        let (least, most) = (least.as_f64(), most.as_f64());
        let (middle, width) = ((least + most) / 2.0, (most - least).max(NARROWEST * most));
        let step = round_steps(width / 10.0).next()?;
        let low = (((middle - 0.6 * width) / step).floor() * step).max(0.0);
        Some(Self::Linear { low, high: ((middle + 0.52 * width) / step).ceil() * step, step })
    }

    /// A linear axis from zero, on which lengths can be compared by eye.
    pub fn up_to(most: Nanos) -> Self {
        let most = most.max(FLOOR).as_f64();
        let step = round_steps(most / 20.0).next().unwrap_or(most);
        Self::Linear { low: 0.0, high: (1.02 * most / step).ceil() * step, step }
    }

    /// Leaves the `outliers` beyond the end if that keeps the axis linear for the `rest`. A loop's
    /// first cycle can take a thousand times the others, and would flatten them.
    pub fn favouring(rest: &[Nanos], outliers: &[Nanos]) -> Option<Self> {
        let all = Self::covering(rest.iter().chain(outliers).copied());
        let scales = [all, Self::covering(rest.iter().copied())];
        scales.into_iter().flatten().find(|scale| matches!(scale, Self::Linear { .. })).or(all)
    }

    /// From 0 to 1.
    pub fn place(self, time: Nanos) -> f64 {
        self.unclamped(time).clamp(0.0, 1.0)
    }

    pub fn ends_below(self, time: Nanos) -> bool {
        self.unclamped(time) > 1.0
    }

    /// The samples in each of `cells` equal parts of the axis.
    pub fn spread(self, histogram: &Histogram, cells: u16) -> Vec<f64> {
        /// Fewer samples than this are not split between cells: one stall must stay one bar.
        const DIVISIBLE: u64 = 8;
        let mut counts = vec![0.0; cells.into()];
        let Some(last) = counts.len().checked_sub(1) else { return counts };
        for (from, to, count) in histogram.bins() {
            let [from, to] = [from, to].map(|time| self.place(time) * f64::from(cells));
            if count < DIVISIBLE || to <= from {
                counts[(((from + to) / 2.0) as usize).min(last)] += count as f64;
                continue;
            }
            for (cell, sum) in counts.iter_mut().enumerate().take(to as usize + 1).skip(from as _) {
                let overlap = to.min(cell as f64 + 1.0) - from.max(cell as f64);
                *sum += count as f64 * overlap / (to - from);
            }
        }
        counts
    }

    /// At most this many round times, with their places and names.
    pub fn ticks(self, most: u16) -> Vec<(f64, String)> {
        let few_enough = |times: &Vec<f64>| times.len() <= usize::from(most.max(2));
        let times = match self {
            Self::Linear { low, high, step } => round_steps(step)
                .map(|step| {
                    let multiples = (low / step).ceil() as i64..=(high / step).floor() as i64;
                    multiples.map(|multiple| multiple as f64 * step).collect()
                })
                .find(few_enough),
            Self::Logarithmic { low, high } => {
                let densities: [(&[f64], usize); 5] =
                    [(&[1., 2., 5.], 1), (&[1., 3.], 1), (&[1.], 1), (&[1.], 2), (&[1.], 3)];
                let times = densities.into_iter().map(|(digits, decades)| {
                    let powers = (0..=high as i32).step_by(decades).map(|power| 10f64.powi(power));
                    let times = powers.flat_map(|power| digits.iter().map(move |it| it * power));
                    times.filter(|time| (low..=high).contains(&time.log10())).collect()
                });
                times.into_iter().find(few_enough)
            }
        };
        let times = times.into_iter().flatten().map(Nanos::from_f64);
        times.map(|time| (self.place(time), round_time(time))).collect()
    }

    fn unclamped(self, time: Nanos) -> f64 {
        match self {
            Self::Linear { low, high, .. } => (time.as_f64() - low) / (high - low),
            Self::Logarithmic { low, high } => (logarithm(time) - low) / (high - low),
        }
    }
}

/// 1, 2, 5, 10, 20 and so on, from `least` upwards.
pub fn round_steps(least: f64) -> impl Iterator<Item = f64> {
    let steps = (0..20).flat_map(|power| [1.0, 2.0, 5.0].map(|digit| digit * 10f64.powi(power)));
    steps.filter(move |&step| step >= least)
}

fn logarithm(time: Nanos) -> f64 {
    time.max(FLOOR).as_f64().log10()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(scale: Option<Scale>) -> Vec<String> {
        scale.unwrap().ticks(5).into_iter().map(|(_, name)| name).collect()
    }

    #[test]
    fn a_narrow_range_is_linear_and_a_wide_one_logarithmic() {
        let loop_times = [Nanos::millis(4), Nanos::millis(7)];
        assert_eq!(names(Scale::covering(loop_times)), ["4 ms", "5 ms", "6 ms", "7 ms"]);
        let probe_times = [Nanos::micros(7), Nanos::millis(1)];
        assert_eq!(
            names(Scale::covering(probe_times)),
            ["10 µs", "30 µs", "100 µs", "300 µs", "1 ms"]
        );
    }

    #[test]
    fn an_outlier_is_left_beyond_the_end_only_to_keep_the_axis_linear() {
        let [usual, slow, warm_up] = [4, 7, 2_000].map(Nanos::millis);
        assert!(Scale::favouring(&[usual, slow], &[warm_up]).unwrap().ends_below(warm_up));
        assert!(!Scale::favouring(&[usual], &[slow]).unwrap().ends_below(slow));
        assert!(!Scale::favouring(&[usual, slow * 9], &[warm_up]).unwrap().ends_below(warm_up));
    }
}
