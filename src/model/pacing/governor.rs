//! `--rate auto`: as fast as 2 kHz, but gentle on a neighbour.
//!
//! Each launch that waits behind another context forces a context switch, which that context pays
//! for. So the rate is held where only so many launches a second have to wait.

use crate::model::{BEHIND_A_RIVAL, Knobs, Metric, Moment, Nanos, OwnWait, Point, Rate, Sample};

/// Each costs a neighbour that fills the GPU up to half a millisecond. A desktop causes 60.
const WAITS_PER_SECOND: f64 = 75.0;
const WINDOW: Nanos = Nanos::millis(80);
/// How much of its counts a window hands on to the next.
const MEMORY: f64 = 0.5;
/// So many waits in one window mean that a rival has arrived, and that the past no longer counts.
const SURGE: f64 = 20.0;
/// A rate only a little under the top is not worth a word.
const WORTH_SAYING: f64 = 0.75 * Rate::AUTO_HERTZ;
/// Fewer waits than this may be chance.
const EVIDENCE: f64 = 8.0;

#[derive(Clone, Debug)]
pub struct Governor {
    hertz: f64,
    window_start: Option<Moment>,
    window: Counts,
    /// What the earlier windows have handed on.
    past: Counts,
    pub backing_off: bool,
}

#[derive(Clone, Copy, Debug, Default)]
struct Counts {
    rounds: f64,
    waits: f64,
}

impl Default for Governor {
    fn default() -> Self {
        let (window, past) = Default::default();
        Self { hertz: WAITS_PER_SECOND, window_start: None, window, past, backing_off: false }
    }
}

impl Governor {
    pub fn governs(knobs: &Knobs) -> bool {
        knobs.rate == Rate::Auto && knobs.experiment.idle_gap.is_none()
    }

    pub fn interval(&self) -> Nanos {
        Nanos::from_f64(1e9 / self.hertz)
    }

    /// A round counts once, by its first launch.
    pub fn observe(&mut self, sample: &Sample, knobs: &Knobs) {
        if let Some(at) = sample.at(Point::Submit)
            && sample.slot == 0
            && Self::governs(knobs)
        {
            self.count(at, waited_for_another(sample, knobs));
        }
    }

    fn count(&mut self, at: Moment, waited: bool) {
        self.window.rounds += 1.0;
        self.window.waits += f64::from(waited);
        if self.window.waits >= SURGE {
            self.past = Counts::default();
        } else if at - *self.window_start.get_or_insert(at) < WINDOW {
            return;
        }
        let window = std::mem::take(&mut self.window);
        let (rounds, waits) = (self.past.rounds + window.rounds, self.past.waits + window.waits);
        let allowed = WAITS_PER_SECOND * rounds / waits;
        self.hertz = allowed.min(2.0 * self.hertz).min(Rate::AUTO_HERTZ);
        if allowed < WORTH_SAYING && waits >= EVIDENCE {
            self.backing_off = true;
        } else if self.hertz >= Rate::AUTO_HERTZ {
            self.backing_off = false;
        }
        self.past = Counts { rounds: rounds * MEMORY, waits: waits * MEMORY };
        self.window_start = Some(at);
    }
}

/// Whether a launch started later than our own work can explain.
fn waited_for_another(sample: &Sample, knobs: &Knobs) -> bool {
    let spans = [Metric::Launch, Metric::Queue, Metric::Exec].map(|metric| sample.metric(metric));
    let [Some(launch), Some(queue), Some(exec)] = spans else { return false };
    OwnWait::of(knobs, sample.slot, exec).is_some_and(|own| {
        queue > own.queue + BEHIND_A_RIVAL
            || own.launch.is_some_and(|own| launch > own + BEHIND_A_RIVAL)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Load;

    /// Launches from `from` to `to` beside a rival, and returns how many had to wait.
    fn run(governor: &mut Governor, from: i64, to: i64, period: Nanos, busy: Nanos) -> u32 {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut at, mut waits) = (Nanos::millis(from).0, 0);
        while at < Nanos::millis(to).0 {
            let left = (busy.0 - at % period.0).clamp(0, 2_400_000);
            governor.count(Moment(at), left > BEHIND_A_RIVAL.0);
            waits += u32::from(left > BEHIND_A_RIVAL.0);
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
            assert!((640..860).contains(&waits) && governor.backing_off, "{waits}");
            run(&mut governor, 12_000, 13_000, period, Nanos::ZERO);
            assert_eq!((governor.interval(), governor.backing_off), (Nanos::micros(500), false));
        }
    }

    #[test]
    fn a_rival_that_arrives_at_full_rate_is_spared_at_once() {
        let period = Nanos::millis(1);
        for arrival in (1_000..1_080).step_by(10) {
            let mut governor = Governor::default();
            run(&mut governor, 0, arrival, period, Nanos::ZERO);
            let waits = run(&mut governor, arrival, arrival + 1_000, period, Nanos::secs(1));
            assert!(f64::from(waits) < WAITS_PER_SECOND + 2.5 * SURGE, "{arrival}: {waits}");
        }
    }

    #[test]
    fn our_own_load_is_no_reason_to_back_off() {
        let late = Sample::complete([0, 0, 4_000, 5_000_000, 5_001_000, 5_002_000].map(Moment));
        assert!(waited_for_another(&late, &Knobs::default()));
        assert!(!waited_for_another(&late, &Knobs { load: Load::Streams, ..Knobs::default() }));
    }
}
