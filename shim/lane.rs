//! One thread's work in one context: its open burst, and the marks around it.

use core::sync::atomic::Ordering::Relaxed;

use crate::burst::OpenBurst;
use crate::driver::{self, Handle};
use crate::guard::{self, Permit};
use crate::link;
use crate::marks::Marks;
use crate::streams::{LEGACY, PER_THREAD};
use crate::sys::{MICROSECOND, MILLISECOND};
use crate::wire::{Burst, Mark, Record};

/// Marks cost a burst about 7 µs. One marked burst in this time keeps that below a 200th.
const MARK_EVERY: i64 = 2 * MILLISECOND;
/// Unused turns are saved up, so that all the bursts of a slow cycle are marked.
const SAVED_TURNS: i64 = 16;
/// A loop that pauses this long has time to spare, and the burst after the pause is always marked.
const SPARE: i64 = 500 * MICROSECOND;
const CALIBRATE_EVERY: i64 = 250 * MILLISECOND;
/// A calibration before a launch delays it. One before a wait costs only CPU time.
const PATIENCE_BEFORE_LAUNCH: i64 = 40 * MICROSECOND;
const PATIENCE_BEFORE_WAIT: i64 = 5 * MILLISECOND;
const CLOSE_ENOUGH: i64 = 8 * MICROSECOND;

#[derive(Default)]
pub struct Lane {
    /// 0 while the lane is free.
    pub context: Handle,
    pub used: i64,
    pub burst: OpenBurst,
    id: u32,
    only_device: bool,
    device: i32,
    contexts_destroyed: usize,
    marks: Marks,
    next_turn: i64,
    next_calibration: i64,
    /// The calibration before the launch failed.
    calibrate_at_wait: bool,
}

impl Lane {
    /// Takes the lane for the current context.
    pub fn assign(&mut self, id: u32, context: Handle) {
        guard::was_destroyed(context, self.device, &mut self.contexts_destroyed);
        self.marks.forget();
        (self.id, self.context, self.next_calibration) = (id, context, 0);
        self.device = driver::current_device().unwrap_or(-1);
        self.only_device = driver::has_one_device();
        let bit = 1_u64.checked_shl(self.device as u32).unwrap_or(0);
        if !link::DEVICES_TOLD.fetch_or(bit, Relaxed) & bit != 0 {
            link::send(Record::Device(driver::describe(self.device)));
        }
    }

    /// Whether a launch into this stream is known to be this lane's, without asking the driver. A
    /// default stream may by now be another context's, which matters if that is another GPU.
    #[inline]
    pub fn goes_on_in(&self, stream: Handle) -> bool {
        self.burst.is_open
            && self.burst.streams.latest() == stream
            && (stream > PER_THREAD || self.only_device)
    }

    pub fn is_alive(&self) -> bool {
        !guard::was_destroyed(self.context, self.device, &mut self.contexts_destroyed.clone())
    }

    /// Starts afresh if the handle is now another context's. Call it in the lane's context.
    #[inline]
    fn refresh(&mut self) {
        if guard::was_destroyed(self.context, self.device, &mut self.contexts_destroyed) {
            self.assign(self.id, self.context);
        }
    }

    /// Events belong to the context in which they are created, so that must be the lane's.
    fn permit(&mut self) -> Option<Permit> {
        Permit::take()
            .filter(|_| driver::current_context() == self.context)
            .inspect(|_| self.refresh())
    }

    /// `record` has the thread's part filled in. `reads_at_waits` says that a wait will come at
    /// which earlier marks can be read at no cost.
    #[inline]
    pub fn open(&mut self, record: Burst, stream: Handle, now: i64, reads_at_waits: bool) {
        self.refresh();
        let (lane, context, device) = (self.id, self.context as u64, self.device as i16);
        let rested = now - self.burst.record.done.max(self.burst.record.returned) >= SPARE;
        self.burst.open(Burst { lane, context, device, ..record });
        if now >= self.next_turn {
            // The clock's low bits vary the step, so that kinds which alternate all get turns.
            let step = MARK_EVERY * 3 / 4 + ((now >> 2) & 255) * MARK_EVERY / 512;
            self.next_turn = self.next_turn.max(now - SAVED_TURNS * MARK_EVERY) + step;
            self.mark_start(stream, now, reads_at_waits);
        } else if rested {
            self.mark_start(stream, now, reads_at_waits);
        }
    }

    #[inline(never)]
    fn mark_start(&mut self, stream: Handle, now: i64, reads_at_waits: bool) {
        let Some(permit) = self.permit().filter(|_| link::has_room()) else { return };
        if !reads_at_waits || self.marks.is_half_full() {
            self.marks.read(&permit, None);
        }
        let mark = self.mark();
        if self.marks.is_half_full() || !self.marks.put(&permit, stream, mark) {
            return;
        }
        self.burst.record.flags |= Burst::MARKED;
        if now >= self.next_calibration {
            self.next_calibration = now + CALIBRATE_EVERY;
            let mut width = self.marks.pin_down(&permit, PATIENCE_BEFORE_LAUNCH);
            // After a sleep the first calls are slow, and the second try is the close one.
            if width > Some(CLOSE_ENOUGH) && self.marks.put(&permit, stream, mark) {
                width = self.marks.pin_down(&permit, PATIENCE_BEFORE_LAUNCH);
            }
            self.calibrate_at_wait = width.is_none_or(|width| width > CLOSE_ENOUGH);
        }
    }

    fn mark(&self) -> Mark {
        let (lane, burst) = (self.id, self.burst.record.number);
        Mark { lane, burst, after: self.burst.size(), ..Mark::default() }
    }

    /// Marks the end of what has been launched so far, unless that has been done. A mark in the
    /// legacy stream is a barrier to the other streams, so `at_barrier` must say that the program
    /// has one of its own just here.
    #[inline]
    pub fn mark_end(&mut self, at_barrier: bool) {
        if self.burst.lacks_end_marks() && (at_barrier || self.burst.streams.latest() != LEGACY) {
            self.put_end_marks();
        }
    }

    #[inline(never)]
    fn put_end_marks(&mut self) {
        let Some(permit) = self.permit().filter(|_| self.burst.streams_are_alive()) else { return };
        let mark = self.mark();
        for stream in self.burst.streams.ends() {
            // One that fails counts too: without it, gpulat knows that the end is unknown.
            self.marks.put(&permit, stream, mark);
            self.burst.record.end_marks += 1;
        }
    }

    /// The thread is about to wait, so what is done here costs the program nothing.
    #[inline]
    pub fn before_wait(&mut self, at_barrier: bool) {
        self.mark_end(at_barrier);
        let current = self.burst.is_open.then_some(self.burst.record.number);
        if self.marks.oldest().is_some_and(|oldest| Some(oldest) != current) {
            self.read_marks(current);
        }
    }

    /// For a wait that is certain to outlast the burst's marks.
    #[inline]
    pub fn calibrate_during_wait(&mut self) {
        if core::mem::take(&mut self.calibrate_at_wait)
            && let Some(permit) = self.permit()
        {
            self.marks.pin_down(&permit, PATIENCE_BEFORE_WAIT);
        }
    }

    #[inline(never)]
    pub fn read_marks(&mut self, until: Option<u32>) {
        if let Some(permit) = self.permit() {
            self.marks.read(&permit, until);
        }
    }
}
