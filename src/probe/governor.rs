//! `--rate auto`: as fast as 2 kHz, but gentle on a neighbour.
//!
//! Each launch that waits behind another context forces a context switch, which that context pays
//! for. So the rate is held where under a hundred launches a second have to wait.

use crate::model::{Knobs, Load, Memory, Metric, Moment, Nanos, Rate, Sample};

/// Far above any launch on an idle GPU, and below any time slice.
const WAITING: Nanos = Nanos::micros(300);
const WINDOW: Nanos = Nanos::millis(80);
/// How much of its counts a window hands on to the next.
const MEMORY: f64 = 0.5;
/// A rate only a little under the top is not worth a word.
const WORTH_SAYING: f64 = 0.75 * Rate::AUTO_HERTZ;
/// Fewer waits than this may be chance.
const EVIDENCE: f64 = 8.0;

#[derive(Clone, Debug)]
pub struct Governor {
    hertz: f64,
    window_start: Option<Moment>,
    rounds: f64,
    waits: f64,
    pub backing_off: bool,
}

impl Default for Governor {
    fn default() -> Self {
        let hertz = Rate::AUTO_WAITS_PER_SECOND;
        Self { hertz, window_start: None, rounds: 0.0, waits: 0.0, backing_off: false }
    }
}

impl Governor {
    pub fn interval(&self) -> Nanos {
        Nanos::from_f64(1e9 / self.hertz)
    }

    /// Takes the first launch of a round.
    pub fn observe(&mut self, at: Moment, waited: bool) {
        self.rounds += 1.0;
        self.waits += f64::from(waited);
        if at - *self.window_start.get_or_insert(at) < WINDOW {
            return;
        }
        let allowed = Rate::AUTO_WAITS_PER_SECOND * self.rounds / self.waits;
        self.hertz = allowed.min(2.0 * self.hertz).min(Rate::AUTO_HERTZ);
        if allowed < WORTH_SAYING && self.waits >= EVIDENCE {
            self.backing_off = true;
        } else if self.hertz >= Rate::AUTO_HERTZ {
            self.backing_off = false;
        }
        self.rounds *= MEMORY;
        self.waits *= MEMORY;
        self.window_start = Some(at);
    }
}

/// Whether a launch started later than our own work can explain.
pub fn waited_for_another(sample: &Sample, knobs: &Knobs) -> bool {
    let own_load = knobs.load != Load::None || knobs.experiment.alloc_threads > 0;
    let (Some(launch), Some(exec)) = (sample.metric(Metric::Launch), sample.metric(Metric::Exec))
    else {
        return false;
    };
    // Generous allowances: a nanosecond for each byte that is moved, a microsecond for each node.
    let moved = if knobs.memory == Memory::Device { 0 } else { i64::from(knobs.size.columns) * 4 };
    let siblings = i64::from(knobs.threads) * i64::from(knobs.streams) - 1;
    !own_load
        && launch > WAITING + Nanos(moved) + Nanos::micros(knobs.graph.into()) + exec * siblings
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Launches from `from` to `to` beside a rival, and returns how many had to wait.
    fn run(governor: &mut Governor, from: i64, to: i64, period: Nanos, busy: Nanos) -> u32 {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut at, mut waits) = (Nanos::millis(from).0, 0);
        while at < Nanos::millis(to).0 {
            let left = (busy.0 - at % period.0).clamp(0, 2_400_000);
            governor.observe(Moment(at), left > WAITING.0);
            waits += u32::from(left > WAITING.0);
            at += governor.interval().scaled(0.5 + random.f64()).0.max(left);
        }
        waits
    }

    #[test]
    fn ramps_up_in_half_a_second_and_sparse_stalls_do_not_slow_it() {
        let mut governor = Governor::default();
        run(&mut governor, 0, 500, Nanos::millis(100), Nanos::ZERO);
        assert_eq!(governor.interval(), Nanos::micros(500));
        run(&mut governor, 500, 5_000, Nanos(16_666_667), Nanos::millis(2));
        assert_eq!((governor.interval(), governor.backing_off), (Nanos::micros(500), false));
    }

    #[test]
    fn backs_off_beside_a_busy_rival_and_recovers() {
        for (period, busy) in [(1_000, 1_000), (3, 1)] {
            let mut governor = Governor::default();
            let (period, busy) = (Nanos::millis(period), Nanos::millis(busy));
            run(&mut governor, 0, 1_000, period, Nanos::ZERO);
            run(&mut governor, 1_000, 2_000, period, busy);
            let waits = run(&mut governor, 2_000, 12_000, period, busy);
            assert!((720..980).contains(&waits) && governor.backing_off, "{waits}");
            run(&mut governor, 12_000, 13_000, period, Nanos::ZERO);
            assert_eq!((governor.interval(), governor.backing_off), (Nanos::micros(500), false));
        }
    }

    #[test]
    fn our_own_load_is_no_reason_to_back_off() {
        let late = Sample::complete([0, 0, 4_000, 5_000_000, 5_001_000, 5_002_000].map(Moment));
        assert!(waited_for_another(&late, &Knobs::default()));
        assert!(!waited_for_another(&late, &Knobs { load: Load::Streams, ..Knobs::default() }));
    }
}
