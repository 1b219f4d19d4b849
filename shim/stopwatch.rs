//! The host's clock at a fraction of its cost: the CPU's counter, tied to the clock now and then.

use crate::sys::{self, MICROSECOND, MILLISECOND};

const TIE_EVERY: i64 = 10 * MILLISECOND;
/// A tie holds for a quarter of the time over which the rate was measured, up to this.
const LONGEST_TIE: i64 = 250 * MILLISECOND;
/// The counter's rate is measured over at least this.
const SHORTEST_BASELINE: i64 = 20 * MILLISECOND;
/// Beyond this a reading was interrupted, or the counter does not keep time.
const TOLERANCE: i64 = MICROSECOND;

#[derive(Clone, Copy, Default)]
struct Reading {
    ticks: u64,
    nanos: i64,
}

/// One thread's. It never goes back.
#[derive(Default)]
pub struct Stopwatch {
    tie: Reading,
    /// For how many ticks the tie holds: 0 until the rate is known.
    valid_for: u64,
    /// Nanoseconds for each tick, times 2³².
    rate: u64,
    latest: i64,
    first: Reading,
}

impl Stopwatch {
    #[inline]
    pub fn now(&mut self) -> i64 {
        let passed = ticks().wrapping_sub(self.tie.ticks);
        let now = match passed < self.valid_for {
            true => self.tie.nanos + ((passed * self.rate) >> 32) as i64,
            false => self.tie_again(),
        };
        self.latest = self.latest.max(now);
        self.latest
    }

    /// For a moment at which the GPU has work, so that the tie is fresh when it has none.
    #[inline]
    pub fn now_and_tie(&mut self) -> i64 {
        let now = self.now();
        if now - self.tie.nanos >= TIE_EVERY {
            self.tie_again();
        }
        now
    }

    #[cold]
    fn tie_again(&mut self) -> i64 {
        const ONE: f64 = (1_u64 << 32) as f64;
        let (before, nanos, after) = (ticks(), sys::now(), ticks());
        let length = |ticks: u64| (ticks as f64 * self.rate as f64 / ONE) as i64;
        self.valid_for = 0;
        if length(after.wrapping_sub(before)) > TOLERANCE {
            return nanos;
        }
        let new = Reading { ticks: before.wrapping_add(after.wrapping_sub(before) / 2), nanos };
        let passed = nanos - self.tie.nanos;
        let error = (length(new.ticks.wrapping_sub(self.tie.ticks)) - passed).abs();
        let trusted = self.tie.nanos - self.first.nanos >= SHORTEST_BASELINE;
        if self.first.nanos == 0 || trusted && error > TOLERANCE + passed / 10_000 {
            self.first = new;
        } else if nanos - self.first.nanos >= SHORTEST_BASELINE {
            let rate =
                (nanos - self.first.nanos) as f64 / new.ticks.wrapping_sub(self.first.ticks) as f64;
            self.rate = (rate * ONE) as u64;
            self.valid_for = (LONGEST_TIE.min((nanos - self.first.nanos) / 4) as f64 / rate) as u64;
        }
        self.tie = new;
        nanos
    }
}

/// Linux lets every program read it: its own fast clock does the same.
#[inline]
fn ticks() -> u64 {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: it only reads the counter.
    return unsafe { core::arch::x86_64::_rdtsc() };
    #[cfg(target_arch = "aarch64")]
    {
        let ticks;
        // SAFETY: it only reads the counter.
        unsafe { core::arch::asm!("mrs {}, cntvct_el0", out(reg) ticks, options(nostack)) };
        ticks
    }
}
