//! Times one thread's launches in one CUDA context. It decides where the marks go that tell when
//! the GPU began and ended a run.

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

/// A mark after the last launch delays the program's result by about 5 µs, so a run's end is marked
/// only once in this much of the thread's busy time.
const END_MARK_EVERY: i64 = 2 * MILLISECOND;
/// A calibration relates the GPU's clock to the host's. The first interval applies until
/// `FIRST_CALIBRATIONS` have succeeded and shown the drift, and the second after that.
const CALIBRATE_EVERY: [i64; 2] = [SECOND / 4, SECOND];
/// Where events are slow, calibrations are rarer, but by no more than this factor, since the clocks
/// drift apart meanwhile.
const MAX_CALIBRATION_BACKOFF: i64 = 4;
const FIRST_CALIBRATIONS: u32 = 4;
/// How long a calibration may poll. Before a launch it delays the program, so it gives up soon.
/// Before a wait it costs only CPU time.
const TIMEOUT_BEFORE_LAUNCH: i64 = 40 * MICROSECOND;
const TIMEOUT_BEFORE_WAIT: i64 = 5 * MILLISECOND;
/// A calibration that leaves more uncertainty than this is tried again.
const CLOSE_ENOUGH: i64 = 8 * MICROSECOND;

/// A stream that the current run has launched into.
#[derive(Clone, Copy, Default)]
struct Stream {
    handle: Handle,
    /// When the stream's latest launch began, if no event follows that launch yet.
    unmarked: Option<i64>,
}

#[derive(Default)]
struct Run {
    /// When the run's first launch began, or 0 while no run is open.
    began: i64,
    tid: u32,
    /// A hash of the kernels that have been launched so far, in order.
    hash: u64,
    streams: [Stream; MOST_STREAMS],
    stream_count: usize,
    streams_destroyed: usize,
    /// Whether the run's end is to be marked. It is `None` until that has been decided.
    is_timed: Option<bool>,
}

/// A timer starts as zeroed memory, so zero must be a valid value of every field.
pub struct ContextTimer {
    /// The context, or 0 while the timer is unused.
    pub context: Handle,
    pub device: i32,
    pub last_used: i64,
    /// The time that the thread had spent in runs at its latest launch.
    busy: i64,
    id: u32,
    only_device: bool,
    contexts_destroyed: usize,
    latest_stream: Handle,
    run: Run,
    /// The start time of the latest launch that has a mark before it.
    start_marked: i64,
    /// Whether the thread has waited since its latest run began. If so, earlier marks are read
    /// during its waits rather than after a launch.
    reads_at_waits: bool,
    end_marks: Budget<END_MARK_EVERY>,
    next_calibration: i64,
    calibrations: u32,
    /// Whether the calibration before the launch failed, and is to be repeated at the next wait.
    calibrate_at_wait: bool,
    /// The hashes of earlier runs. A launch that brings the current hash to one of these is
    /// probably the last of its run.
    endings: [u64; 32],
    marks: Marks,
}

impl ContextTimer {
    /// Resets the timer for the current context, and describes its device to gpulat if that is new.
    pub fn assign(&mut self, id: u32, context: Handle) {
        guard::was_destroyed(context, self.device, &mut self.contexts_destroyed);
        self.marks.forget();
        (self.id, self.context, self.next_calibration, self.calibrations) = (id, context, 0, 0);
        (self.run, self.latest_stream) = Default::default();
        self.device = driver::current_device().unwrap_or(-1);
        self.only_device = driver::has_one_device();
        let bit = 1_u64.checked_shl(self.device as u32).unwrap_or(0);
        if !link::DEVICES_SENT.fetch_or(bit, Relaxed) & bit != 0 {
            link::send(driver::describe(self.device));
        }
    }

    /// Whether a launch into this stream can be assumed to be in this timer's context, which saves
    /// asking the driver. A default stream has the same handle in every context, so it qualifies
    /// only on a machine with one GPU.
    #[inline]
    pub fn continues_in(&self, stream: Handle) -> bool {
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

    /// Returns a permit only while the timer's context is current, since events belong to the
    /// context in which they are created. If the driver has reused the handle for a new context,
    /// the timer is reset.
    fn permit(&mut self) -> Option<Permit> {
        let permit = Permit::take().filter(|_| driver::current_context() == self.context)?;
        if guard::was_destroyed(self.context, self.device, &mut self.contexts_destroyed) {
            self.assign(self.id, self.context);
        }
        Some(permit)
    }

    /// Puts a mark before a launch. The first launch of a run may also calibrate the clocks, since
    /// only that one finds the GPU idle.
    pub fn mark_start(&mut self, stream: Handle, tid: u32, launch: i64, opens_a_run: bool) {
        let Some(permit) = self.permit().filter(|_| link::has_room()) else { return };
        if self.marks.is_half_full() {
            self.marks.read(&permit, launch);
        }
        let mark = Mark { timer: self.id, tid, launch, ..Mark::default() };
        if self.marks.is_half_full() || !self.marks.put(&permit, stream, mark) {
            return;
        }
        self.start_marked = launch;
        if opens_a_run && launch >= self.next_calibration {
            let mut uncertainty = self.marks.poll_newest(&permit, TIMEOUT_BEFORE_LAUNCH);
            // The first driver calls after a sleep are slow, so a second try is usually more
            // precise.
            if uncertainty > Some(CLOSE_ENOUGH) && self.marks.put(&permit, stream, mark) {
                uncertainty = self.marks.poll_newest(&permit, TIMEOUT_BEFORE_LAUNCH);
            }
            self.calibrate_at_wait =
                uncertainty.is_none_or(|uncertainty| uncertainty > CLOSE_ENOUGH);
            self.calibrations = self.calibrations.saturating_add(uncertainty.is_some().into());
            let [often, seldom] = CALIBRATE_EVERY;
            self.next_calibration = launch
                + if self.calibrations > FIRST_CALIBRATIONS { seldom } else { often }
                    * event_cost::cost_factor().min(MAX_CALIBRATION_BACKOFF);
        }
    }

    /// Adds a launch to the run. With `is_timed`, a launch that has a mark before it gets one after
    /// it too, which gives its kernel's duration.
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
        (self.latest_stream, self.last_used, self.busy) = (stream, began, busy);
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
    /// if nothing comes after the event. An event in the legacy stream stands behind the work of
    /// the other streams too.
    pub fn seal(&mut self, stream: Handle) {
        let is_sealed = |handle| handle == stream || stream == LEGACY;
        self.mark_ends(is_sealed);
        let own = self.run.streams.iter_mut().filter(|own| is_sealed(own.handle));
        own.for_each(|own| own.unmarked = None);
    }

    /// Marks the end of the run before the program waits. An event in the legacy default stream
    /// synchronises the other streams, so that stream is marked only if the program's own call does
    /// the same (`is_at_barrier`).
    #[inline]
    pub fn before_wait(&mut self, is_at_barrier: bool) {
        let has_legacy = is_at_barrier && self.latest_stream == LEGACY;
        self.mark_ends(|handle| handle != LEGACY || has_legacy);
        self.reads_at_waits = true;
        self.read_earlier_marks();
    }

    /// Repeats a failed calibration. Call it only before a wait that cannot return until the GPU
    /// has passed the run's marks, so that the polling delays nothing.
    #[inline]
    pub fn calibrate_during_wait(&mut self) {
        if core::mem::take(&mut self.calibrate_at_wait)
            && let Some(permit) = self.permit()
        {
            let uncertainty = self.marks.poll_newest(&permit, TIMEOUT_BEFORE_WAIT);
            self.calibrations = self.calibrations.saturating_add(uncertainty.is_some().into());
        }
    }

    #[inline]
    fn mark_ends(&mut self, is_wanted: impl Fn(Handle) -> bool) {
        let run = &mut self.run;
        let lacks_one = |own: &Stream| own.unmarked.is_some() && is_wanted(own.handle);
        if run.streams.iter().take(run.stream_count).any(lacks_one)
            && *run.is_timed.get_or_insert_with(|| self.end_marks.take(self.busy))
        {
            self.end_marks.weigh(event_cost::cost_factor());
            self.put_end_marks(&lacks_one);
            // If the run goes on, its next end mark needs a new token.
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
            let mark = Mark { timer: self.id, tid: run.tid, launch, is_end: 1, ..Mark::default() };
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
