//! Decides where a burst ends when its own thread does not wait for it.

use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicI64, AtomicU64};

use crate::burst::OpenBurst;
use crate::sys::{self, MICROSECOND, MILLISECOND, SECOND};
use crate::wire::{Burst, Wait};

const SHORTEST_PAUSE: i64 = 300 * MICROSECOND;
const LONGEST_PAUSE: i64 = 5 * MILLISECOND;
/// A thread that neither waits nor pauses has its launches reported in lots of this size.
const LOT: u32 = 1_024;
/// A thread has given up waiting when a burst is this old, and has either of the other two.
const OLD: i64 = SECOND;
const MANY_PAUSES: u32 = 8;
const MANY_LAUNCHES: u32 = 50_000;

/// A thread that sleeps this long after the same launches, this often in a row, rests there.
const REST: i64 = MILLISECOND;
const HABIT: u32 = 4;

/// The latest wait of any thread that was for another's work. The two may be of different waits,
/// which at worst moves one boundary.
static WAITED_FOR: AtomicU64 = AtomicU64::new(0);
static WAIT_COVERS: AtomicI64 = AtomicI64::new(0);

pub fn note_wait(wait: &Wait) {
    WAITED_FOR.store(wait.stream, Relaxed);
    WAIT_COVERS.store(wait.covers, Relaxed);
}

#[derive(Default)]
pub struct Splitter {
    /// The thread waits for its own launches. Then a pause between two is part of the burst.
    pub waits: bool,
    /// Between bursts that were split at a pause, smoothed.
    usual_pause: i64,
    rest: Rest,
}

/// Where a thread that waits may also rest. Launches after a cycle's last wait must not join the
/// next cycle, with the sleep between.
#[derive(Default)]
struct Rest {
    /// The hash of the launches before its longest recent pause, and that pause.
    after: u64,
    length: i64,
    /// How often in a row it has slept there. Computing there is part of the cycle.
    streak: u32,
    /// How often it had slept when it got there.
    sleeps: Option<u32>,
}

impl Rest {
    #[inline]
    fn ends(&mut self, hash: u64, pause: i64) -> bool {
        if hash == self.after {
            let slept = pause > REST && sleeps() != self.sleeps;
            self.streak = if slept { HABIT.min(self.streak + 1) } else { 0 };
            (self.after, self.length) = if pause > REST { (hash, pause) } else { (0, 0) };
            return self.streak == HABIT;
        }
        if pause > REST && self.streak < HABIT {
            self.length -= self.length / 8;
            if pause > self.length {
                *self =
                    Self { after: hash, length: pause.min(4 * LONGEST_PAUSE), ..Self::default() };
            }
        }
        false
    }
}

fn sleeps() -> Option<u32> {
    sys::thread_counters().map(|(.., sleeps)| sleeps)
}

impl Splitter {
    /// Whether a launch at this time belongs to the next burst.
    #[inline]
    pub fn is_over(&mut self, burst: &mut OpenBurst, now: i64) -> bool {
        let pause = now - burst.record.returned;
        if burst.interrupted {
            return true;
        }
        if self.waits {
            if self.rest.ends(burst.record.hash, pause) {
                return true;
            }
            burst.pauses += u32::from(pause > SHORTEST_PAUSE);
            self.waits = now - burst.record.submit < OLD
                || burst.pauses < MANY_PAUSES && burst.size() < MANY_LAUNCHES;
            return !self.waits;
        }
        if pause > (self.usual_pause / 4).clamp(SHORTEST_PAUSE, LONGEST_PAUSE) {
            self.usual_pause += (pause.min(4 * LONGEST_PAUSE) - self.usual_pause) / 8;
            return true;
        }
        if burst.size() >= LOT {
            self.usual_pause /= 2;
            burst.record.flags |= Burst::CUT;
            return true;
        }
        WAIT_COVERS.load(Relaxed) >= burst.record.returned && {
            let stream = WAITED_FOR.load(Relaxed);
            stream == 0 || burst.streams.awaited().contains(&stream)
        }
    }

    /// The thread has waited for a burst with this hash, so it does not rest there.
    #[inline]
    pub fn waited_for(&mut self, hash: u64) {
        if hash == self.rest.after {
            self.rest = Rest::default();
        }
    }

    /// Call it after each launch, with the burst's hash.
    #[inline]
    pub fn launched(&mut self, hash: u64) {
        if hash == self.rest.after {
            self.rest.sleeps = sleeps();
        }
    }
}
