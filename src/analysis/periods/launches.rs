//! Remembers when launches were made, since a stall can only be seen where there was a launch.

use std::collections::VecDeque;

use super::episode::Axis;
use crate::analysis::statistics::{push_bounded, quantiles};
use crate::model::{Moment, Nanos};

const FINEST: Nanos = Nanos::micros(50);
/// Each level is eight times coarser than the one before. The last reaches back over three hours.
const LEVELS: usize = 6;
const MARKS: usize = 8_192;
const INTERVALS: usize = 256;

/// The count of launches over time: in detail lately, and ever more coarsely further back.
#[derive(Clone, Default)]
pub struct LaunchTimes {
    /// Each level holds marks: a launch's time and number. The launches between two marks all came
    /// within the level's resolution after the first mark.
    levels: [VecDeque<(Moment, u64)>; LEVELS],
    intervals: VecDeque<Nanos>,
    first: Moment,
    latest: Option<(Moment, u64)>,
}

/// How the launches have been spaced lately.
#[derive(Clone, Copy, Debug)]
pub struct Spacing {
    pub median: f64,
    /// Whether the launches come at a fixed rate. Stalls can then only begin at multiples of the
    /// spacing, so lining up with those proves nothing.
    pub fixed: bool,
}

impl Spacing {
    /// A stall shows only at the next launch, so even an exact source seems to scatter this much.
    pub fn least_scatter(self, axis: Axis) -> f64 {
        // An even spread over one spacing has about this standard deviation.
        const EVEN: f64 = 0.3;
        match axis {
            Axis::Launches => EVEN,
            Axis::Ends if !self.fixed => (EVEN * self.median).min(Nanos::micros(100).as_f64()),
            _ => EVEN * self.median,
        }
    }
}

fn resolution(level: usize) -> Nanos {
    FINEST * (1 << (3 * level))
}

impl LaunchTimes {
    pub fn launched(&mut self, at: Moment, number: u64) {
        let previous = self.latest.map(|(at, _)| at);
        let at = at.max(previous.unwrap_or(at));
        match previous {
            Some(previous) => push_bounded(&mut self.intervals, at - previous, INTERVALS),
            None => self.first = at,
        }
        self.latest = Some((at, number));
        for (level, marks) in self.levels.iter_mut().enumerate() {
            if marks.back().is_some_and(|&(mark, _)| at - mark < resolution(level)) {
                break;
            }
            push_bounded(marks, (at, number), MARKS);
        }
    }

    pub fn elapsed(&self) -> Nanos {
        self.latest.map_or(Nanos::ZERO, |(at, _)| at - self.first)
    }

    pub fn spacing(&self) -> Option<Spacing> {
        let [p25, median, p75] = quantiles(self.intervals.iter().copied(), [0.25, 0.5, 0.75])?;
        let spacing = median.max(Nanos::micros(1));
        Some(Spacing { median: spacing.as_f64(), fixed: p75 - p25 < spacing / 4 })
    }

    /// The number of launches that began between two moments. It is interpolated, and may be a
    /// fraction, where only a coarse level reaches back that far.
    pub fn between(&self, from: Moment, to: Moment) -> f64 {
        let reaches = |marks: &VecDeque<(Moment, u64)>| marks.len() < MARKS || marks[0].0 <= from;
        let level = self.levels.iter().position(reaches).unwrap_or(LEVELS - 1);
        (self.before(to, level) - self.before(from, level)).max(0.0)
    }

    fn before(&self, at: Moment, level: usize) -> f64 {
        let marks = &self.levels[level];
        let next = marks.partition_point(|&(mark, _)| mark < at);
        let Some(&(mark, number)) = marks.get(next.saturating_sub(1)) else { return 0.0 };
        if next == 0 {
            return number as f64;
        }
        let after_all = self.latest.map_or(number, |(_, latest)| latest + 1);
        let others = marks.get(next).map_or(after_all, |mark| mark.1).saturating_sub(number + 1);
        let share = ((at - mark).as_f64() / resolution(level).as_f64()).min(1.0);
        (number + 1) as f64 + others as f64 * share
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bursts_stay_apart_long_after_their_detail_is_gone() {
        let mut launches = LaunchTimes::default();
        let at = |step: i64, micros: i64| {
            Moment::START + Nanos::millis(100) * step + Nanos::micros(micros)
        };
        for number in 0..100_000 {
            launches.launched(at(number / 100, number % 100 * 100), number as u64);
        }
        assert_eq!(launches.between(at(999, -50), at(999, 950)), 10.0);
        assert_eq!(launches.between(at(3, -1_000), at(3, 20_000)), 100.0);
        assert_eq!(launches.between(at(3, 20_000), at(3, 99_000)), 0.0);
    }
}
