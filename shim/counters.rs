//! Reads a thread's CPU time, from which gpulat tells whether the program computed or slept.
//!
//! A reading is a system call. Where possible it is made after a launch or before a wait, since the
//! GPU works meanwhile. Right after a wait, it would delay the program by its full cost.

use crate::budget::Budget;
use crate::link;
use crate::sys::{self, MICROSECOND, MILLISECOND};
use crate::wire::Counters;

/// A call, or a gap between calls, that is shorter than this cannot contain a sleep.
const LONG: i64 = 50 * MICROSECOND;
/// Beside a gap or a call of these lengths, a reading costs next to nothing.
const VERY_LONG_GAP: i64 = 500 * MICROSECOND;
const VERY_LONG_CALL: i64 = 2 * MILLISECOND;
/// Without long gaps, the counters are still read this often.
const AT_LEAST_EVERY: i64 = MILLISECOND;
/// The counters are read after one in this many long waits, and after the first few, to show
/// whether the thread sleeps or spins while it waits.
const EVERY_NTH_WAIT: u32 = 32;
const FIRST_WAITS: u32 = 4;
/// A thread that has been off its core for less than this has not been switched out.
const SHORTEST_SWITCH: i64 = 5 * MICROSECOND;

/// The run-queue time is also read every 2³⁰ ns, which is about once a second.
const REBASE_SHIFT: u32 = 30;

#[derive(Default)]
pub struct Reader {
    latest: Counters,
    budget: Budget<{ 250 * MICROSECOND }>,
    long_waits: u32,
    queue_time: i64,
}

impl Reader {
    #[inline]
    pub fn is_due_after_gap(&mut self, gap: i64, now: i64) -> bool {
        gap >= VERY_LONG_GAP || gap >= LONG && self.budget.take(now)
    }

    #[inline]
    pub fn is_overdue(&self, now: i64) -> bool {
        now - self.latest.at >= AT_LEAST_EVERY
    }

    #[inline]
    pub fn is_due_after_call(&mut self, took: i64) -> bool {
        self.long_waits = self.long_waits.wrapping_add((took >= LONG).into());
        let is_sampled =
            self.long_waits <= FIRST_WAITS || self.long_waits.is_multiple_of(EVERY_NTH_WAIT);
        took >= VERY_LONG_CALL || took >= LONG && is_sampled
    }

    #[inline(never)]
    pub fn send(&mut self, tid: u32, at: i64) {
        let (before, cpu) = (self.latest, sys::thread_cpu_time());
        let off_cpu = (at - before.at) - (cpu - before.cpu);
        let switches = match off_cpu < SHORTEST_SWITCH {
            true => Some((before.preemptions, before.sleeps)),
            false => sys::thread_switches(),
        };
        if let Some((preemptions, sleeps)) = switches {
            let was_preempted = preemptions != before.preemptions && off_cpu >= VERY_LONG_GAP;
            let queued = if was_preempted { self.queued_since_last_asked() } else { 0 };
            self.latest = Counters { at, cpu, queued, preemptions, sleeps, tid: tid.into() };
            link::send(self.latest);
        }
        // Each wake-up adds a little run-queue time, which must not be blamed on the next
        // preemption.
        if at >> REBASE_SHIFT != before.at >> REBASE_SHIFT {
            self.queued_since_last_asked();
        }
    }

    /// How long the thread has waited for a core since the last call. Reading it takes about 10 µs,
    /// but nothing else can separate a sleep from a preemption in the same gap.
    #[cold]
    fn queued_since_last_asked(&mut self) -> i64 {
        let now = sys::thread_queue_time().unwrap_or(self.queue_time);
        now - core::mem::replace(&mut self.queue_time, now)
    }
}
