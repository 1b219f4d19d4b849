//! `--rate auto`: 2 kHz, with rests beside a neighbour that the probe would slow.
//!
//! The GPU stays with the context that used it last. So one launch of ours between two cycles of
//! a loop makes the next cycle pay for a context switch, and a lower rate helps only once it is
//! far below the loop's. Beside such a loop the probe takes one look that is long enough to find
//! the period and the process, and from then on short looks with long rests between them.

use std::ops::Range;

use crate::model::{BEHIND_A_RIVAL, Knobs, Metric, Moment, Nanos, OwnWait, Point, Rate, Sample};

/// The rate starts low, since nothing is known of the neighbours yet, and doubles this often.
const FIRST_HERTZ: f64 = 75.0;
const DOUBLING_TIME: Nanos = Nanos::millis(80);
/// A launch that queues this much longer than the fastest ones had to be switched in. That takes
/// 130 µs on an H100, and on a quiet GPU `queue` varies by a few microseconds.
const SWITCH: Nanos = Nanos::micros(50);
/// The context switches a second that we may force without resting. A desktop takes 60 turns.
const TOLERATED_PER_SECOND: f64 = 75.0;
/// So many switches beyond the tolerated rate show a neighbour. It has gone when half are left.
const EXCESS_OF_A_NEIGHBOUR: f64 = 20.0;

/// A look ends at whichever limit it reaches first.
#[derive(Clone, Copy, Debug)]
struct Limits {
    length: Nanos,
    /// Launches that waited behind the neighbour. Each costs it up to half a millisecond.
    waits: u32,
}

const FIRST_LOOK: Limits = Limits { length: Nanos::secs(3), waits: 500 };
const LATER_LOOK: Limits = Limits { length: Nanos::millis(100), waits: 12 };
/// On average. With the looks above, a loop pays for one cycle in twenty, which leaves its median
/// alone, and a neighbour that fills the GPU loses 0.5% at most.
const REST: Nanos = Nanos::secs(2);
/// When so many launches in a row have waited, the probe slows down until the rival pauses. A
/// rival that has not paused by the last of them has no period to find, and the rests begin.
const LONG_BURST: Range<u32> = 20..40;
const INTERVAL_IN_A_BURST: Nanos = Nanos::millis(60);
/// After this long without a rest, a neighbour counts as new and gets a first look.
const FORGOTTEN_AFTER: Nanos = Nanos::secs(30);

#[derive(Clone, Debug)]
pub struct Governor {
    hertz: f64,
    doubled_at: Option<Moment>,
    fastest_queue: Nanos,
    /// A leaky bucket: switches fill it, and time spent measuring drains it.
    excess: f64,
    latest: Option<Moment>,
    waits_in_a_row: u32,
    /// Present beside a neighbour.
    look: Option<Look>,
    rest_until: Option<Moment>,
}

#[derive(Clone, Copy, Debug)]
struct Look {
    since: Moment,
    limits: Limits,
    waits: u32,
}

impl Look {
    fn new(since: Moment, limits: Limits) -> Self {
        Self { since, limits, waits: 0 }
    }

    fn is_over(&self, at: Moment) -> bool {
        self.waits >= self.limits.waits || at - self.since >= self.limits.length
    }
}

impl Default for Governor {
    fn default() -> Self {
        Self {
            hertz: FIRST_HERTZ,
            doubled_at: None,
            fastest_queue: BEHIND_A_RIVAL,
            excess: 0.0,
            latest: None,
            waits_in_a_row: 0,
            look: None,
            rest_until: None,
        }
    }
}

impl Governor {
    pub fn governs(knobs: &Knobs) -> bool {
        knobs.rate == Rate::Auto && knobs.experiment.idle_gap.is_none()
    }

    /// For new knobs, whose effect the user wants to see at once. Only the rate is kept.
    pub fn restarted(&self) -> Self {
        Self { hertz: self.hertz, ..Self::default() }
    }

    pub fn interval(&self) -> Nanos {
        match LONG_BURST.contains(&self.waits_in_a_row) {
            true => INTERVAL_IN_A_BURST,
            false => Nanos::from_f64(1e9 / self.hertz),
        }
    }

    /// Whether there is a neighbour to spare.
    pub fn backing_off(&self) -> bool {
        self.look.is_some()
    }

    /// No round may begin before this.
    pub fn rest_until(&self) -> Moment {
        self.rest_until.unwrap_or(Moment::START)
    }

    /// A round counts once, by its first launch.
    pub fn observe(&mut self, sample: &Sample, knobs: &Knobs) {
        // The probe learns of a rest a little late, so some launches fall inside it.
        if let Some(at) = sample.at(Point::Submit).filter(|&at| at >= self.rest_until())
            && sample.slot == 0
            && Self::governs(knobs)
        {
            self.ramp_up(at);
            self.count(at, unexplained_wait(sample, knobs));
        }
    }

    fn ramp_up(&mut self, at: Moment) {
        if at - *self.doubled_at.get_or_insert(at) >= DOUBLING_TIME {
            (self.hertz, self.doubled_at) = ((2.0 * self.hertz).min(Rate::AUTO_HERTZ), Some(at));
        }
    }

    fn count(&mut self, at: Moment, wait: Option<Nanos>) {
        let elapsed = at - self.latest.unwrap_or(at).max(self.rest_until()).min(at);
        self.latest = self.latest.max(Some(at));
        // Long time slices allow few launches a second, yet each of them interrupts the neighbour.
        let waited = wait > Some(BEHIND_A_RIVAL);
        self.waits_in_a_row = if waited { self.waits_in_a_row.saturating_add(1) } else { 0 };
        let elapsed = if self.waits_in_a_row > 1 { Nanos::ZERO } else { elapsed };
        // A GPU that is merely slow to start its kernels delays them all, give or take a half.
        self.fastest_queue = self.fastest_queue.min(wait.unwrap_or(self.fastest_queue));
        let switched = wait > Some((self.fastest_queue.scaled(1.5) + SWITCH).min(BEHIND_A_RIVAL));
        let drained = (self.excess - TOLERATED_PER_SECOND * elapsed.as_secs_f64()).max(0.0);
        self.excess = (drained + f64::from(switched)).min(EXCESS_OF_A_NEIGHBOUR);

        let Some(look) = &mut self.look else {
            if self.excess >= EXCESS_OF_A_NEIGHBOUR {
                let is_new = self.rest_until.is_none_or(|until| at - until > FORGOTTEN_AFTER);
                self.look = Some(Look::new(at, if is_new { FIRST_LOOK } else { LATER_LOOK }));
            }
            return;
        };

        look.waits += u32::from(waited);
        if self.excess < EXCESS_OF_A_NEIGHBOUR / 2.0 {
            self.look = None;
        } else if look.is_over(at) || self.waits_in_a_row == LONG_BURST.end {
            // The time's last digits dither the rests, so that the looks make no period.
            let until = at + REST.scaled(0.75 + at.0.rem_euclid(1_009) as f64 / 2_018.0);
            (self.look, self.rest_until) = (Some(Look::new(until, LATER_LOOK)), Some(until));
        }
    }
}

/// How much later a launch started than our own work can explain.
fn unexplained_wait(sample: &Sample, knobs: &Knobs) -> Option<Nanos> {
    let own = OwnWait::of(knobs, sample.slot, sample.metric(Metric::Exec)?)?;
    let queued = (sample.metric(Metric::Queue)? - own.queue).max(Nanos::ZERO);
    // A Jetson can wait for a rival inside the call. A slightly slow call has other causes.
    let launched = sample.metric(Metric::Launch).zip(own.launch).map(|(launch, own)| launch - own);
    Some(launched.filter(|&wait| wait > BEHIND_A_RIVAL).map_or(queued, |wait| wait.max(queued)))
}
