//! Chooses the launches that get a mark on each side, which shows how long their kernel takes.
//!
//! A few are picked at random, so that in time every launch of a cycle has been timed. gpulat also
//! names the kernels that it suspects of making cycles late, and those are timed far more often.

use core::sync::atomic::Ordering::Relaxed;

use crate::budget::Budget;
use crate::driver::Handle;
use crate::sys::{MICROSECOND, MILLISECOND};
use crate::wire::SUSPECTS;
use crate::{event_cost, link};

/// A pair of marks costs about 10 µs, so one in this much of the thread's busy time is 0.25%.
const RANDOM_EVERY: i64 = 4 * MILLISECOND;
const SUSPECT_EVERY: i64 = 500 * MICROSECOND;
/// Limits the random picks in a run, since the queue of unread marks is small.
const MOST_IN_A_RUN: u32 = 8;

#[derive(Default)]
pub struct KernelTimer {
    /// How many launches to skip before the next random pick.
    to_skip: u32,
    /// The number of launches since the latest pick, and the thread's busy time at that pick.
    launches: u32,
    busy: i64,
    /// Exponentially decaying sums of the launches and of their busy time, scaled by 16.
    recent: (i64, i64),
    in_this_run: u32,
    /// The number of launches in the longest recent run.
    longest_run: u32,
    random: u64,
    suspects: [Handle; SUSPECTS],
    suspect_budget: Budget<SUSPECT_EVERY>,
}

impl KernelTimer {
    /// Whether to time this launch. `busy` is the time that the thread has spent in runs. A mark
    /// costs most when the thread `has_paused`, so that launch is timed only with its cycle's start.
    #[inline]
    pub fn wants(&mut self, kernel: Handle, busy: i64, has_paused: bool) -> bool {
        self.launches = self.launches.saturating_add(1);
        self.in_this_run = self.in_this_run.saturating_add(1);
        if self.launches > self.to_skip {
            self.pick_the_next(busy);
            if !has_paused {
                return true;
            }
        }
        let is_suspect = self.suspects.iter().take_while(|&&it| it != 0).any(|&it| it == kernel);
        let is_timed = is_suspect && self.suspect_budget.take(busy);
        if is_timed {
            self.suspect_budget.weigh(event_cost::cost_factor());
        }
        is_timed
    }

    /// Fetches gpulat's list of suspects. Call it after a run's first launch, when the GPU has
    /// work.
    #[inline]
    pub fn begin_run(&mut self) {
        let fading = self.longest_run - self.longest_run / 16;
        self.longest_run = fading.max(core::mem::take(&mut self.in_this_run));
        if let Some(buffer) = link::buffer() {
            let wanted = buffer.suspects.0.iter().map(|it| it.load(Relaxed) as Handle);
            self.suspects.iter_mut().zip(wanted).for_each(|(own, wanted)| *own = wanted);
        }
    }

    /// Draws the number of launches to skip. Counting launches rather than time gives each launch
    /// of a cycle the same chance.
    #[inline(never)]
    fn pick_the_next(&mut self, busy: i64) {
        let (launches, time) = (i64::from(core::mem::take(&mut self.launches)), busy - self.busy);
        // One long stall must not make the thread look slow.
        let time = time.clamp(1, 64 * RANDOM_EVERY);
        let fade = |sum: i64| sum - sum / 16;
        self.recent = (fade(self.recent.0) + launches * 16, fade(self.recent.1) + time * 16);
        self.busy = busy;
        let affordable = self.recent.0.saturating_mul(RANDOM_EVERY * event_cost::cost_factor());
        // A rate estimated from few launches is unreliable, so the mean step is no more than their
        // number.
        let mean_step = affordable.checked_div(self.recent.1).unwrap_or(0).min(self.recent.0 / 16);
        let mean_step = mean_step.clamp(2, 1 << 20) as u64;
        let mean_step = mean_step.max((self.longest_run / MOST_IN_A_RUN).into());
        self.random = self.random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        self.to_skip = (((self.random >> 32) * (2 * mean_step - 1)) >> 32) as u32;
    }
}
