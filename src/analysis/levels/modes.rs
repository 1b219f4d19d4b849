//! Finds the speeds of a loop: the modes of its cycle lengths, which are peaks with a nearly empty
//! valley between them.

use crate::analysis::statistics::Distribution;
use crate::model::{HOST_JITTER, Nanos};
use crate::report::Mode;

/// The distribution is summarised by this many quantiles.
const POINTS: u64 = 500;
/// The least share and the least number of cycles that make a speed. Rarer slow cycles are stalls.
const PEAK: (f64, usize) = (0.08, 24);
/// The share and the number of cycles over which a valley's density is measured.
const VALLEY: (f64, usize) = (0.02, 12);
/// A peak must be `CONTRAST` times as dense as the valley, and a speed `LEAST_RATIO` times as slow
/// as the one before.
const CONTRAST: f64 = 4.0;
const LEAST_RATIO: f64 = 1.15;
const MOST_MODES: usize = 4;

/// The loop's speeds, fastest first. The list is empty for a loop with one speed.
pub fn of(lengths: &Distribution, resolution: Nanos) -> Vec<Mode> {
    let points = lengths.evenly_ranked(POINTS);
    let size = |(share, cycles): (f64, usize)| {
        let share = share.max(cycles as f64 / lengths.count() as f64);
        (share * points.len() as f64).ceil() as usize
    };
    let search = ValleySearch { peak: size(PEAK), valley: size(VALLEY), resolution };
    let mut groups = vec![&points[..]];
    while groups.len() < MOST_MODES {
        let valleys =
            groups.iter().enumerate().filter_map(|(at, one)| Some((search.valley(one)?, at)));
        let Some(((_, cut), at)) = valleys.max() else { break };
        let (faster, slower) = groups[at].split_at(cut);
        groups.splice(at..=at, [faster, slower]);
    }
    let mode = |group: &&[Nanos]| Mode {
        p50: group[group.len() / 2],
        share: group.len() as f64 / points.len() as f64,
    };
    if groups.len() > 1 { groups.iter().map(mode).collect() } else { Vec::new() }
}

/// Looks for a valley. `peak` and `valley` are sizes, counted in quantiles.
struct ValleySearch {
    peak: usize,
    valley: usize,
    resolution: Nanos,
}

impl ValleySearch {
    /// The width of the widest valley between two speeds, and where it cuts the sorted points.
    fn valley(&self, points: &[Nanos]) -> Option<(Nanos, usize)> {
        let width = |points: &[Nanos]| points[points.len() - 1] - points[0];
        let stretches = points.windows(self.valley + 1).enumerate();
        let wide = stretches.filter(|(_, one)| width(one) > HOST_JITTER.max(one[0] / 25));
        let valleys = wide.filter_map(|(from, stretch)| {
            let steps = stretch.windows(2).map(width).zip(from + 1..);
            let (step, cut) = steps.max()?;
            let (faster, slower) = points.split_at(cut);
            let densest = |side: &[Nanos]| side.windows(self.peak).map(width).min();
            let peak = densest(faster)?.max(densest(slower)?).as_f64() / self.peak as f64;
            let empty = width(stretch).as_f64() / self.valley as f64 >= CONTRAST * peak;
            let distinct = slower[slower.len() / 2] >= faster[faster.len() / 2].scaled(LEAST_RATIO);
            // Rounded times form groups one unit apart, and those are not speeds.
            let real = step > self.resolution.scaled(1.5) || self.resolution < HOST_JITTER;
            (empty && distinct && real).then_some((width(stretch), cut))
        });
        valleys.max()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn speeds(count: usize, seed: u64, micros: impl Fn(f64, f64) -> f64) -> Vec<Mode> {
        let (mut random, mut lengths) = (fastrand::Rng::with_seed(seed), Distribution::default());
        for _ in 0..count {
            let normal = (0..12).map(|_| random.f64()).sum::<f64>() - 6.0;
            lengths.record(Nanos::from_f64(1e3 * micros(random.f64(), normal)));
        }
        of(&lengths, Nanos(1))
    }

    #[test]
    fn one_speed_stays_one_whatever_its_shape() {
        let shapes: [fn(f64, f64) -> f64; 5] = [
            |_, normal| 5e3 + 800.0 * normal,
            |_, normal| 5e3 * (0.5 * normal).exp(),
            |even, _| 2e3 + 6e3 * even,
            |even, _| 2e3 - 2e3 * (1.0 - even).ln(),
            |even, normal| 5e3 + 20.0 * normal + if even < 0.04 { 4e3 } else { 0.0 },
        ];
        for (index, shape) in shapes.into_iter().enumerate() {
            for (count, seed) in
                [0, 1, 60, 150, 3_000].into_iter().flat_map(|n| [(n, 1), (n, 2), (n, 3)])
            {
                assert_eq!(speeds(count, seed, shape), [], "shape {index}, {count} cycles");
            }
        }
    }

    #[test]
    fn three_speeds_have_their_shares() {
        let level = |even: f64| [4e3, 5e3, 9e3][usize::from(even > 0.6) + usize::from(even > 0.85)];
        let modes = speeds(10_000, 1, |even, normal| level(even) + 100.0 * normal);
        let rounded =
            |mode: &Mode| ((mode.p50.as_f64() / 1e5).round(), (mode.share * 20.0).round());
        assert_eq!(
            modes.iter().map(rounded).collect::<Vec<_>>(),
            [(40., 12.), (50., 5.), (90., 3.)]
        );
    }
}
