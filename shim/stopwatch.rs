//! Reads the host's clock cheaply, by extrapolating with the CPU's cycle counter from an anchor: a
//! moment at which both were read.

use crate::sys::{self, MICROSECOND, MILLISECOND};

const RENEW_ANCHOR_EVERY: i64 = 10 * MILLISECOND;
/// An anchor is used for a quarter of the time over which the counter's rate was measured, and for
/// no longer than this.
const OLDEST_ANCHOR: i64 = 250 * MILLISECOND;
/// The counter's rate is measured over at least this.
const SHORTEST_BASELINE: i64 = 20 * MILLISECOND;
/// A larger error means that a reading was interrupted, or that the counter's rate is not steady.
const TOLERANCE: i64 = MICROSECOND;

#[derive(Clone, Copy, Default)]
struct Reading {
    ticks: u64,
    nanos: i64,
}

/// One thread's clock. Its time never goes backwards.
#[derive(Default)]
pub struct Stopwatch {
    anchor: Reading,
    /// For how many ticks the anchor may be used. It is 0 until the rate is known.
    valid_for: u64,
    /// Nanoseconds for each tick, times 2³².
    rate: u64,
    latest: i64,
    first: Reading,
}

impl Stopwatch {
    #[inline]
    pub fn now(&mut self) -> i64 {
        let passed = ticks().wrapping_sub(self.anchor.ticks);
        let now = match passed < self.valid_for {
            true => self.anchor.nanos + ((passed * self.rate) >> 32) as i64,
            false => self.renew_anchor(),
        };
        self.latest = self.latest.max(now);
        self.latest
    }

    /// Like `now`, but also renews an old anchor. Call it while the GPU has work, so that the
    /// renewal is not needed later, when it would delay a launch.
    #[inline]
    pub fn now_and_renew(&mut self) -> i64 {
        let now = self.now();
        if now - self.anchor.nanos >= RENEW_ANCHOR_EVERY {
            self.renew_anchor();
        }
        now
    }

    #[cold]
    fn renew_anchor(&mut self) -> i64 {
        const ONE: f64 = (1_u64 << 32) as f64;
        let (before, nanos, after) = (ticks(), sys::now(), ticks());
        let length = |ticks: u64| (ticks as f64 * self.rate as f64 / ONE) as i64;
        self.valid_for = 0;
        if length(after.wrapping_sub(before)) > TOLERANCE {
            return nanos;
        }
        let new = Reading { ticks: before.wrapping_add(after.wrapping_sub(before) / 2), nanos };
        let passed = nanos - self.anchor.nanos;
        let error = (length(new.ticks.wrapping_sub(self.anchor.ticks)) - passed).abs();
        let trusted = self.anchor.nanos - self.first.nanos >= SHORTEST_BASELINE;
        if self.first.nanos == 0 || trusted && error > TOLERANCE + passed / 10_000 {
            self.first = new;
        } else if nanos - self.first.nanos >= SHORTEST_BASELINE {
            let rate =
                (nanos - self.first.nanos) as f64 / new.ticks.wrapping_sub(self.first.ticks) as f64;
            self.rate = (rate * ONE) as u64;
            self.valid_for =
                (OLDEST_ANCHOR.min((nanos - self.first.nanos) / 4) as f64 / rate) as u64;
        }
        self.anchor = new;
        nanos
    }
}

/// Reads the CPU's cycle counter. Linux allows that in every program, since its own fast clock
/// needs it.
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
