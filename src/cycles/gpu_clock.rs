//! Places the GPU's stamps on the host's clock.
//!
//! Each mark bounds the offset between the clocks from both sides. The offset drifts along a line,
//! which must pass between all the recent bounds. That gives the error too.

use std::collections::VecDeque;

use crate::model::{ClockFit, Moment, Nanos};

/// Only the closest bounds of each such stretch are kept.
const STRETCH: i64 = 250_000_000;
/// The drift is taken as constant for this long, or for the fewest stretches.
const MEMORY: i64 = 8_000_000_000;
const FEWEST_STRETCHES: usize = 3;
/// Two crystals differ by less.
const MOST_DRIFT: f64 = 100e-6;
/// The resolution that CUDA states for events.
const TICK: Nanos = Nanos(500);
/// One mark that contradicts the rest is wrong. After this many, the clock has changed.
const MOST_CONFLICTS: u32 = 3;

/// At this GPU time, the host's clock less the GPU's is at least, or at most, this.
#[derive(Clone, Copy)]
struct Bound {
    gpu: i64,
    offset: i64,
}

impl Bound {
    fn carried_to(self, gpu: i64, drift: f64) -> i64 {
        self.offset.saturating_add((gpu.saturating_sub(self.gpu) as f64 * drift) as i64)
    }
}

#[derive(Clone)]
pub struct GpuClock {
    /// The lower and the upper bound of each stretch.
    stretches: VecDeque<(Bound, Bound)>,
    /// The least and the most drift that fit them.
    drift: (f64, f64),
    conflicts: u32,
    last_conflict: i64,
}

impl Default for GpuClock {
    fn default() -> Self {
        let drift = (-MOST_DRIFT, MOST_DRIFT);
        Self { stretches: VecDeque::new(), drift, conflicts: 0, last_conflict: 0 }
    }
}

impl GpuClock {
    pub fn learn(&mut self, gpu: i64, earliest: Moment, latest: Moment) {
        let bound = |host: Moment| Bound { gpu, offset: host.0.saturating_sub(gpu) };
        let new = (bound(earliest - TICK), bound(latest + TICK));
        let before = match self.stretches.back_mut() {
            Some(last) if last.0.gpu / STRETCH >= gpu / STRETCH => {
                let closer = (new.0.offset > last.0.offset, new.1.offset < last.1.offset);
                if closer == (false, false) {
                    return;
                }
                let best =
                    (if closer.0 { new.0 } else { last.0 }, if closer.1 { new.1 } else { last.1 });
                Some(std::mem::replace(last, best))
            }
            _ => {
                self.stretches.push_back(new);
                None
            }
        };
        while self.stretches.len() > FEWEST_STRETCHES
            && self.stretches[0].0.gpu < gpu.saturating_sub(MEMORY)
        {
            self.stretches.pop_front();
        }
        if let Some(drift) = self.possible_drift() {
            self.drift = drift;
            return;
        }
        self.stretches.pop_back();
        self.stretches.extend(before);
        let again = gpu.saturating_sub(std::mem::replace(&mut self.last_conflict, gpu)) < MEMORY;
        self.conflicts = if again { self.conflicts + 1 } else { 1 };
        if self.conflicts >= MOST_CONFLICTS {
            *self = Self { stretches: [new].into(), ..Self::default() };
        }
    }

    fn possible_drift(&self) -> Option<(f64, f64)> {
        let (mut least, mut most) = (-MOST_DRIFT, MOST_DRIFT);
        for (lower, _) in &self.stretches {
            for (_, upper) in &self.stretches {
                let room = upper.offset.saturating_sub(lower.offset) as f64;
                match upper.gpu.saturating_sub(lower.gpu) {
                    0 if room < 0.0 => return None,
                    0 => {}
                    apart @ 1.. => most = most.min(room / apart as f64),
                    apart => least = least.max(room / apart as f64),
                }
            }
        }
        (least <= most).then_some((least, most))
    }

    /// The host's time at a stamp, and how sure that is.
    pub fn place(&self, gpu: i64) -> Option<(Moment, ClockFit)> {
        let (least, most) = self.drift;
        let drift = (least + most) / 2.0;
        // The offset's range, if the drift is one of these two or between them.
        let range = |a, b| {
            let ends = |bound: Bound| [bound.carried_to(gpu, a), bound.carried_to(gpu, b)];
            let low = self.stretches.iter().filter_map(|it| ends(it.0).into_iter().min()).max()?;
            let high = self.stretches.iter().filter_map(|it| ends(it.1).into_iter().max()).min()?;
            Some((Nanos(low), Nanos(high)))
        };
        let (likely, (low, high)) = (range(drift, drift)?, range(least, most)?);
        let offset = (likely.0 + likely.1) / 2;
        let fit = ClockFit {
            error_bound: (high - offset).max(offset - low),
            tick: TICK,
            drift_ppm: (most - least < 2e-6).then_some(-drift * 1e6),
            gpu_mhz: None,
        };
        Some((Moment(gpu) + offset, fit))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Ten seconds of a 100 Hz loop: loose bounds from each cycle, and close ones from every 25th.
    fn learn(host: impl Fn(i64) -> Moment, spoil: impl Fn(i64) -> Nanos) -> GpuClock {
        let (mut clock, mut random) = (GpuClock::default(), fastrand::Rng::with_seed(1));
        for cycle in 0..1_000 {
            let (gpu, most) = (cycle * 10_000_000, if cycle % 25 == 0 { 4_000 } else { 2_000_000 });
            let (before, after) = (Nanos(random.i64(1_000..most)), Nanos(random.i64(1_000..most)));
            let seen = host(gpu) + spoil(cycle);
            clock.learn(gpu, seen - before, seen + after);
        }
        clock
    }

    fn assert_places(clock: &GpuClock, host: impl Fn(i64) -> Moment) {
        let (placed, fit) = clock.place(9_990_000_000).unwrap();
        let error = Nanos((placed - host(9_990_000_000)).0.abs());
        assert!(error <= fit.error_bound && fit.error_bound < Nanos::micros(5), "{error} {fit:?}");
    }

    #[test]
    fn a_drifting_clock_is_placed_within_its_bound_despite_one_wrong_mark() {
        let host = |gpu| Moment(7_000_000 + gpu + gpu / 50_000);
        let clock = learn(host, |cycle| Nanos::micros(if cycle == 950 { 300 } else { 0 }));
        assert_places(&clock, host);
        assert!((clock.place(0).unwrap().1.drift_ppm.unwrap() + 20.0).abs() < 1.0);
    }

    #[test]
    fn a_clock_that_jumps_is_learnt_again() {
        let host = |gpu| Moment(gpu + if gpu > 6_000_000_000 { 5_000_000 } else { 0 });
        assert_places(&learn(host, |_| Nanos::ZERO), host);
    }
}
