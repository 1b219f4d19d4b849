//! Turns one thread's driver calls into bursts.

mod launches;
mod waits;

pub use self::waits::Target;
use crate::driver::{Handle, Status};
use crate::lane::Lane;
use crate::splitter::Splitter;
use crate::stopwatch::Stopwatch;
use crate::sys::{self, MICROSECOND, MILLISECOND};
use crate::wire::{Burst, Call, CallKind, Chore, Record, Timed, Usage, Wait};
use crate::{link, nvtx};

/// Contexts that one thread uses by turns.
const LANES: usize = 8;
/// Reading the thread's counters takes two system calls.
const USAGE_EVERY: i64 = 300 * MICROSECOND;
/// A loop this slow has its marks read at once: the next cycle would be too late for the screen.
const SLOW_LOOP: i64 = 50 * MILLISECOND;
/// A shorter load or allocation found the module loaded, or the memory in a pool.
const NOTABLE_CHORE: i64 = 10 * MICROSECOND;
/// Where the thread's time has gone since a cycle began or ended.
#[derive(Default)]
struct Times {
    driver: i64,
    waiting: i64,
    slowest: Timed,
    slowest_wait: Timed,
}

/// All zeros is its first state.
pub struct Tracker {
    pub stopwatch: Stopwatch,
    place: u32,
    tid: u32,
    lanes: [Lane; LANES],
    /// How many lanes have ever been used, and how many have an open burst.
    lanes_used: usize,
    open: u32,
    latest_lane: usize,
    splitter: Splitter,
    /// The hashes of earlier bursts: a launch that completes one is probably the last.
    endings: [u64; 64],
    /// Functions whose names have been sent.
    named: [Handle; 64],
    times: Times,
    before: Timed,
    /// When the latest cycle ended, and the pause before it.
    ended: i64,
    idled: i64,
    /// When the latest poll returned, if it failed.
    polled: i64,
    told: Wait,
    /// When the thread's counters were read, and their values.
    counters: Usage,
    pub range: nvtx::OpenRange,
}

impl Tracker {
    pub fn adopt(&mut self, place: u32, tid: u32) {
        (self.place, self.tid, self.open) = (place, tid, 0);
        // The previous thread may have ended inside an NVTX range.
        self.lanes.iter_mut().take(self.lanes_used).for_each(|lane| lane.burst.is_open = false);
        (self.times, self.counters, self.range, self.polled) = Default::default();
    }

    /// Any other call that is worth timing.
    pub fn time(&mut self, call: Call, began: i64, real: impl FnOnce() -> Status) -> Status {
        let status = real();
        let (returned, kind) = (self.stopwatch.now(), call.kind());
        self.spent(call, kind, returned - began);
        if kind != CallKind::Copy && returned - began >= NOTABLE_CHORE {
            link::send(Record::Chore(Chore { began, returned, tid: self.tid, call: call as u32 }));
        }
        status
    }

    pub fn has_open_burst(&self) -> bool {
        self.open > 0
    }

    pub fn begin_cycle(&mut self, now: i64) {
        let times = core::mem::take(&mut self.times);
        self.before = times.slowest.max(times.slowest_wait);
        self.idled = now - self.ended;
    }

    /// Ends the cycle that an NVTX range began.
    pub fn end_range(&mut self, began: i64, done: i64) {
        if self.open == 0 {
            let (tid, before) = (self.tid, self.before);
            self.send(Burst { submit: began, done, tid, before, device: -1, ..Burst::default() });
        }
        self.lanes.iter_mut().take(self.lanes_used).for_each(|lane| lane.mark_end(false));
        (0..self.lanes_used).for_each(|index| self.close(index, done));
    }

    /// Reports the bursts that are still open. It makes no driver call.
    pub fn flush(&mut self) {
        if !nvtx::names_the_cycle() {
            (0..self.lanes_used).for_each(|index| self.close(index, 0));
        }
    }

    /// `done` is 0 when the burst's work may still be running.
    fn close(&mut self, index: usize, done: i64) {
        let Some(lane) = self.lanes.get_mut(index).filter(|lane| lane.burst.is_open) else {
            return;
        };
        lane.burst.is_open = false;
        self.open -= 1;
        lane.burst.record.done = done;
        let record = Burst { awaited: lane.burst.streams.awaited(), ..lane.burst.record };
        if let Some(ending) = self.endings.get_mut((record.hash >> 58) as usize) {
            *ending = record.hash;
        }
        if done != 0 && self.idled + (done - record.submit) > SLOW_LOOP {
            lane.read_marks(None);
        }
        self.send(record);
    }

    fn send(&mut self, record: Burst) {
        let Times { driver, waiting, slowest, .. } = self.times;
        let usage = self.usage_until(record.done).unwrap_or_default();
        link::send(Record::Burst(Burst { driver, waiting, slowest, usage, ..record }));
        self.ended = record.done.max(record.returned);
        if self.open == 0 {
            self.times = Times::default();
        }
    }

    fn usage_until(&mut self, now: i64) -> Option<Usage> {
        if now - self.counters.over < USAGE_EVERY {
            return None;
        }
        let (cpu, preemptions, sleeps) = sys::thread_counters()?;
        let last =
            core::mem::replace(&mut self.counters, Usage { over: now, cpu, preemptions, sleeps });
        (last.over != 0).then(|| Usage {
            over: now - last.over,
            cpu: cpu - last.cpu,
            preemptions: preemptions.wrapping_sub(last.preemptions),
            sleeps: sleeps.wrapping_sub(last.sleeps),
        })
    }

    #[inline]
    fn spent(&mut self, call: Call, kind: CallKind, took: i64) {
        let (total, slowest) = match kind {
            CallKind::Wait => (&mut self.times.waiting, &mut self.times.slowest_wait),
            _ => (&mut self.times.driver, &mut self.times.slowest),
        };
        *total += took;
        *slowest = Timed::new(call, took).max(*slowest);
        self.polled = 0;
    }

    #[inline]
    fn find_lane(&self, context: Handle) -> Option<usize> {
        self.lanes.iter().take(self.lanes_used).position(|lane| lane.context == context)
    }

    #[cold]
    fn take_lane(&mut self, context: Handle) -> Option<usize> {
        let unused_longest = (0..LANES).min_by_key(|&at| self.lanes.get(at).map(|lane| lane.used));
        let index = unused_longest.filter(|_| context != 0)?;
        let lane = self.lanes.get(index)?;
        // Taking a lane abandons its events, so contexts must not take turns at it.
        if lane.used != 0 && self.stopwatch.now() - lane.used < sys::SECOND && lane.is_alive() {
            return None;
        }
        self.close(index, 0);
        self.lanes_used = self.lanes_used.max(index + 1);
        self.lanes.get_mut(index)?.assign(self.place * LANES as u32 + index as u32, context);
        Some(index)
    }
}
