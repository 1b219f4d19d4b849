//! One thread's launches in one context, and the marks that tell when the GPU began and ended them.

use core::sync::atomic::Ordering::Relaxed;

use crate::budget::Budget;
use crate::calls::{LEGACY_STREAM, PER_THREAD_STREAM};
use crate::driver::{self, Handle};
use crate::guard::{self, Permit};
use crate::marks::Marks;
use crate::sys::{MICROSECOND, MILLISECOND, SECOND};
use crate::tracker::Request;
use crate::wire::Mark;
use crate::{event_cost, link};

pub const LEGACY: Handle = LEGACY_STREAM as Handle;
pub const PER_THREAD: Handle = PER_THREAD_STREAM as Handle;
const MOST_STREAMS: usize = 8;

/// A mark after the last launch delays the result by about 5 µs. The thread's busy time pays for it.
const END_MARK_EVERY: i64 = 2 * MILLISECOND;
/// The clocks are tied together often until that has worked a few times, which shows their drift.
const CALIBRATE_EVERY: [i64; 2] = [SECOND / 4, SECOND];
/// With dear events they are so many times rarer at most, since the clocks drift apart.
const SELDOMEST: i64 = 4;
const FIRST_CALIBRATIONS: u32 = 4;
/// A calibration before a launch delays it. One before a wait costs only CPU time.
const PATIENCE_BEFORE_LAUNCH: i64 = 40 * MICROSECOND;
const PATIENCE_BEFORE_WAIT: i64 = 5 * MILLISECOND;
const CLOSE_ENOUGH: i64 = 8 * MICROSECOND;

/// A stream of the present run, with its latest launch while no event follows that.
#[derive(Clone, Copy, Default)]
struct Stream {
    handle: Handle,
    unmarked: Option<i64>,
}

#[derive(Default)]
struct Run {
    /// When its first launch began, or 0 before that.
    began: i64,
    tid: u32,
    /// Of the launched functions, in order.
    hash: u64,
    streams: [Stream; MOST_STREAMS],
    stream_count: usize,
    streams_destroyed: usize,
    /// Whether its end is to be marked, once that has been decided.
    is_timed: Option<bool>,
}

/// All zeros is its first state.
pub struct Lane {
    /// 0 while the lane is free.
    pub context: Handle,
    pub device: i32,
    pub used: i64,
    /// The time that the thread had spent in runs at its latest launch.
    busy: i64,
    id: u32,
    only_device: bool,
    contexts_destroyed: usize,
    latest_stream: Handle,
    run: Run,
    /// When the latest launch began that has a mark before it.
    start_marked: i64,
    /// The thread has waited since its latest run began, so earlier marks are read at its waits.
    reads_at_waits: bool,
    end_marks: Budget<END_MARK_EVERY>,
    next_calibration: i64,
    calibrations: u32,
    /// The calibration before the launch failed.
    calibrate_at_wait: bool,
    /// The hashes of earlier runs: a launch that completes one is probably the last.
    endings: [u64; 32],
    marks: Marks,
}

impl Lane {
    /// Takes the lane for the current context.
    pub fn assign(&mut self, id: u32, context: Handle) {
        guard::was_destroyed(context, self.device, &mut self.contexts_destroyed);
        self.marks.forget();
        (self.id, self.context, self.next_calibration, self.calibrations) = (id, context, 0, 0);
        (self.run, self.latest_stream) = Default::default();
        self.device = driver::current_device().unwrap_or(-1);
        self.only_device = driver::has_one_device();
        let bit = 1_u64.checked_shl(self.device as u32).unwrap_or(0);
        if !link::DEVICES_TOLD.fetch_or(bit, Relaxed) & bit != 0 {
            link::send(driver::describe(self.device));
        }
    }

    /// Whether a launch into this stream is taken to be this lane's, without asking the driver. A
    /// default stream may by now be another context's, which matters if that is another GPU.
    #[inline]
    pub fn goes_on_in(&self, stream: Handle) -> bool {
        self.run.began != 0
            && self.latest_stream == stream
            && (stream > PER_THREAD || self.only_device)
    }

    pub fn is_only_in(&self, stream: Handle) -> bool {
        self.run.stream_count == 1 && self.latest_stream == stream
    }

    pub fn is_alive(&self) -> bool {
        !guard::was_destroyed(self.context, self.device, &mut self.contexts_destroyed.clone())
    }

    /// Events belong to the context in which they are created, so that must be the lane's. It
    /// starts afresh if the handle is now another context's.
    fn permit(&mut self) -> Option<Permit> {
        let permit = Permit::take().filter(|_| driver::current_context() == self.context)?;
        if guard::was_destroyed(self.context, self.device, &mut self.contexts_destroyed) {
            self.assign(self.id, self.context);
        }
        Some(permit)
    }

    /// Only the first launch of a run finds the GPU idle, as a calibration needs it.
    pub fn mark_start(&mut self, stream: Handle, tid: u32, launch: i64, opens_a_run: bool) {
        let Some(permit) = self.permit().filter(|_| link::has_room()) else { return };
        if self.marks.is_half_full() {
            self.marks.read(&permit, launch);
        }
        let mark = Mark { lane: self.id, tid, launch, ..Mark::default() };
        if self.marks.is_half_full() || !self.marks.put(&permit, stream, mark) {
            return;
        }
        self.start_marked = launch;
        if opens_a_run && launch >= self.next_calibration {
            let mut width = self.marks.pin_down(&permit, PATIENCE_BEFORE_LAUNCH);
            // After a sleep the first calls are slow, and the second try is the close one.
            if width > Some(CLOSE_ENOUGH) && self.marks.put(&permit, stream, mark) {
                width = self.marks.pin_down(&permit, PATIENCE_BEFORE_LAUNCH);
            }
            self.calibrate_at_wait = width.is_none_or(|width| width > CLOSE_ENOUGH);
            self.calibrations = self.calibrations.saturating_add(width.is_some().into());
            let [often, seldom] = CALIBRATE_EVERY;
            self.next_calibration = launch
                + if self.calibrations > FIRST_CALIBRATIONS { seldom } else { often }
                    * event_cost::dearness().min(SELDOMEST);
        }
    }

    /// With `is_timed`, a launch that has a mark before it gets one after it too.
    #[inline]
    pub fn launched(
        &mut self,
        Request { stream, object, .. }: Request,
        tid: u32,
        began: i64,
        busy: i64,
        is_timed: bool,
    ) {
        let opens = self.run.began == 0;
        let run = &mut self.run;
        if opens {
            (run.began, run.tid, run.streams_destroyed) = (began, tid, guard::streams_destroyed());
            run.is_timed = (self.start_marked == began).then_some(true);
        }
        let known = run.streams.iter().take(run.stream_count).position(|it| it.handle == stream);
        let index = known.unwrap_or(run.stream_count.min(MOST_STREAMS - 1));
        run.stream_count = run.stream_count.max(index + 1);
        if let Some(own) = run.streams.get_mut(index) {
            *own = Stream { handle: stream, unmarked: Some(began) };
        }
        let mixed = run.hash.rotate_left(23) ^ object as u64;
        run.hash = mixed.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        (self.latest_stream, self.used, self.busy) = (stream, began, busy);
        let is_probably_the_last = self.endings.get((run.hash >> 59) as usize) == Some(&run.hash);
        if is_timed && self.start_marked == began {
            self.put_end_marks(&|own| own.unmarked == Some(began));
        }
        if is_probably_the_last {
            self.mark_ends(|handle| handle != LEGACY || stream == LEGACY);
        }
        if opens && !core::mem::take(&mut self.reads_at_waits) {
            self.read_earlier_marks();
        }
    }

    #[inline]
    pub fn end_run(&mut self) {
        let run = &mut self.run;
        if let Some(ending) =
            self.endings.get_mut((run.hash >> 59) as usize).filter(|_| run.began != 0)
        {
            *ending = run.hash;
        }
        (run.began, run.hash, run.stream_count) = (0, 0, 0);
    }

    /// The program is about to put an event or a host function into this stream. No mark of ours
    /// may follow that: on a Jetson, a wait for an event gives managed memory back to the CPU only
    /// if nothing comes after the event.
    pub fn seal(&mut self, stream: Handle) {
        self.mark_ends(|handle| handle == stream);
        let own = self.run.streams.iter_mut().filter(|own| own.handle == stream);
        own.for_each(|own| own.unmarked = None);
    }

    /// A mark in the legacy stream is a barrier to the other streams, so `is_at_barrier` must say
    /// that the program has one of its own just here.
    #[inline]
    pub fn before_wait(&mut self, is_at_barrier: bool) {
        let has_legacy = is_at_barrier && self.latest_stream == LEGACY;
        self.mark_ends(|handle| handle != LEGACY || has_legacy);
        self.reads_at_waits = true;
        self.read_earlier_marks();
    }

    /// For a wait that is certain to outlast the run's marks.
    #[inline]
    pub fn calibrate_during_wait(&mut self) {
        if core::mem::take(&mut self.calibrate_at_wait)
            && let Some(permit) = self.permit()
        {
            let width = self.marks.pin_down(&permit, PATIENCE_BEFORE_WAIT);
            self.calibrations = self.calibrations.saturating_add(width.is_some().into());
        }
    }

    #[inline]
    fn mark_ends(&mut self, is_wanted: impl Fn(Handle) -> bool) {
        let run = &mut self.run;
        let lacks_one = |own: &Stream| own.unmarked.is_some() && is_wanted(own.handle);
        if run.streams.iter().take(run.stream_count).any(lacks_one)
            && *run.is_timed.get_or_insert_with(|| self.end_marks.take(self.busy))
        {
            self.end_marks.weigh(event_cost::dearness());
            self.put_end_marks(&lacks_one);
            // Further launches of this run need a turn of their own.
            self.run.is_timed = None;
        }
    }

    #[inline(never)]
    fn put_end_marks(&mut self, lacks_one: &dyn Fn(&Stream) -> bool) {
        let Some(permit) = self.permit().filter(|_| link::has_room()) else { return };
        let run = &mut self.run;
        let is_ours =
            |handle| run.streams.iter().take(run.stream_count).any(|it| it.handle == handle);
        if guard::any_stream_destroyed(run.streams_destroyed, is_ours) {
            return;
        }
        for own in run.streams.iter_mut().take(run.stream_count).filter(|own| lacks_one(own)) {
            let launch = own.unmarked.take().unwrap_or_default();
            let mark = Mark { lane: self.id, tid: run.tid, launch, is_end: 1, ..Mark::default() };
            self.marks.put(&permit, own.handle, mark);
        }
    }

    #[inline]
    fn read_earlier_marks(&mut self) {
        if self.marks.has_any_before(self.run.began)
            && let Some(permit) = self.permit()
        {
            self.marks.read(&permit, self.run.began);
        }
    }
}
