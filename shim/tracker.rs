//! Reports one thread's driver calls to gpulat, and chooses the launches that get a mark before
//! them.

use core::sync::atomic::Ordering::Relaxed;

use crate::budget::Budget;
use crate::calls::{Action, Function};
use crate::context_timer::{ContextTimer, LEGACY};
use crate::driver::{self, Handle, NOT_READY, SUCCESS, Status};
use crate::kernel_timer::KernelTimer;
use crate::stopwatch::Stopwatch;
use crate::sys::{self, MICROSECOND, MILLISECOND};
use crate::wire::{Call, Lost};
use crate::{counters, event_cost, link, names, nvtx};

/// The most contexts in which one thread's launches can be timed.
const CONTEXTS: usize = 8;
/// A launch that comes this long after the one before may well be the first of a cycle.
const PAUSE: i64 = 500 * MICROSECOND;
/// After a pause, a mark before a launch delays it by about 14 µs. So a start is marked only once
/// in this much busy time, or else after `MARK_EVERY_NTH_PAUSE` pauses without a mark, which leaves
/// the median cycle unchanged.
const START_MARK_EVERY: i64 = 8 * MILLISECOND;
const MARK_EVERY_NTH_PAUSE: u32 = 32;
/// A load or an allocation that is quicker than this did next to nothing, and is not reported.
const QUICK: i64 = 10 * MICROSECOND;
/// Polls that follow one another this closely are one wait.
const LONGEST_POLL_GAP: i64 = 2 * MILLISECOND;
/// Successful polls of an idle stream are reported at most this often, since they say nothing new.
const REPORT_IDLE_POLL_EVERY: i64 = 200 * MICROSECOND;

/// What the program asks of the driver.
#[derive(Clone, Copy)]
pub struct Request {
    pub function: Function,
    pub action: Action,
    pub stream: Handle,
    pub object: Handle,
}

/// A tracker starts as zeroed memory, so zero must be a valid value of every field.
pub struct Tracker {
    pub tid: u32,
    /// When the call in progress began, and when the latest reported call returned.
    pub began: i64,
    returned: i64,
    pub range: nvtx::OpenRange,
    stopwatch: Stopwatch,
    counters: counters::Reader,
    /// Whether the counters have already been read for the call in progress.
    has_counters: bool,
    /// The thread's index in the shared buffer's `threads`.
    slot: usize,
    /// The device of the latest launch, plus one.
    device: u8,
    /// When the latest run began, and when its latest launch returned.
    run_began: i64,
    launched: i64,
    is_in_a_run: bool,
    opens_a_run: bool,
    /// The time that the thread has spent in finished runs. The budgets for marks are counted in
    /// it.
    busy: i64,
    start_marks: Budget<START_MARK_EVERY>,
    /// How many pauses there have been since the latest one that a mark followed.
    pauses: u32,
    kernel_timer: KernelTimer,
    /// The launch in progress has a mark before it, and is to get one after it.
    times_the_kernel: bool,
    /// When the current series of unsuccessful polls began, and when the latest poll returned.
    polling: Option<i64>,
    polled: i64,
    /// How many of the timers have ever been used, and the index of the latest.
    timers_used: usize,
    latest_timer: usize,
    timers: [ContextTimer; CONTEXTS],
}

impl Tracker {
    pub fn adopt(&mut self, slot: usize, tid: u32) {
        (self.slot, self.tid, self.is_in_a_run) = (slot, tid, false);
        // The previous thread may have ended inside an NVTX range.
        (self.counters, self.range, self.polling, self.returned) = Default::default();
    }

    #[inline]
    pub fn begin_call(&mut self) -> i64 {
        (self.began, self.has_counters) = (self.stopwatch.now(), false);
        self.began
    }

    /// Decides whether the launch gets a mark. Any work here delays the launch, so most launches
    /// pass with a few comparisons.
    #[inline]
    pub fn before_launch(&mut self, kernel: Handle, stream: Handle) {
        let has_paused = self.began - self.launched >= PAUSE;
        self.opens_a_run = has_paused || !self.is_in_a_run;
        if self.opens_a_run && self.is_in_a_run {
            self.busy += self.launched - self.run_began;
        }
        let busy = self.busy + if self.opens_a_run { 0 } else { self.began - self.run_began };
        let is_picked = self.kernel_timer.wants(kernel, busy, has_paused);
        let marks_the_start = self.opens_a_run && self.takes_a_start_mark(has_paused);
        // A kernel that has a mark before it anyway is cheap to time.
        self.times_the_kernel = is_picked || marks_the_start && has_paused;
        if self.times_the_kernel || marks_the_start {
            self.mark_start(stream);
        }
    }

    #[inline]
    fn takes_a_start_mark(&mut self, has_paused: bool) -> bool {
        self.pauses = self.pauses.saturating_add(has_paused.into());
        let cost_factor = event_cost::cost_factor() as u32;
        let is_marked = match has_paused {
            true => {
                self.start_marks.take(self.busy)
                    || self.pauses >= MARK_EVERY_NTH_PAUSE * cost_factor
                    || link::wants_all_marks() && self.pauses >= cost_factor
            }
            false => self.start_marks.take_spare(self.busy),
        };
        if is_marked {
            self.start_marks.weigh(cost_factor.into());
            self.pauses *= u32::from(!has_paused);
        }
        is_marked
    }

    #[inline(never)]
    fn mark_start(&mut self, stream: Handle) {
        let (tid, began, opens_a_run) = (self.tid, self.began, self.opens_a_run);
        if let Some(timer) = self.timer_for(stream) {
            timer.mark_start(stream, tid, began, opens_a_run);
        }
    }

    #[inline(never)]
    pub fn after_launch(&mut self, request: Request, status: Status) {
        let returned = self.stopwatch.now_and_renew();
        let (tid, began, opens_a_run) = (self.tid, self.began, self.opens_a_run);
        if opens_a_run {
            self.timers.iter_mut().take(self.timers_used).for_each(ContextTimer::end_run);
            (self.run_began, self.is_in_a_run) = (began, true);
        }
        let (busy, is_timed) = (self.busy + (returned - self.run_began), self.times_the_kernel);
        if let Some(timer) = self.timer_for(request.stream).filter(|_| status == SUCCESS) {
            timer.launched(request, tid, began, busy, is_timed);
            self.device = (timer.device + 1) as u8;
        }
        if opens_a_run {
            self.kernel_timer.begin_run();
        }
        if status == SUCCESS && request.action == Action::Launch {
            names::send_once(request.object);
        }
        self.launched = returned;
        let is_due = self.counters.is_overdue(returned);
        self.report(request, status, returned, is_due);
    }

    /// Runs before any call that is not a launch. The GPU is usually at work then, so what is done
    /// here seldom delays the program.
    #[inline(never)]
    pub fn before(&mut self, Request { function, action, stream, .. }: Request) {
        let (now, is_wait) = (self.began, action.is_wait() || action == Action::Download);
        let is_at_barrier = stream == LEGACY || action == Action::WaitForDevice;
        if let Some(timer) = self.timers.get_mut(self.latest_timer).filter(|_| self.is_in_a_run) {
            match action {
                Action::RecordEvent | Action::HostFunction => timer.seal(stream),
                _ if is_wait => timer.before_wait(is_at_barrier),
                _ => {}
            }
            // A wait for an event does not qualify, since our mark may lie behind later work.
            let outlasts_marks = action == Action::WaitForDevice
                || action == Action::WaitForStream && timer.is_only_in(stream);
            if outlasts_marks && !function.is_poll() {
                timer.calibrate_during_wait();
            }
        }
        if is_wait && self.counters.is_due_after_gap(now - self.returned, now) {
            self.counters.send(self.tid, now);
            self.has_counters = true;
        }
    }

    #[inline(never)]
    pub fn after(&mut self, request: Request, status: Status) {
        let returned = self.stopwatch.now();
        // cuDNN looks its kernels up before each launch, and allocators serve from their pools.
        let is_lookup = request.action.is_told_only_if_slow();
        if is_lookup && status == SUCCESS && returned - self.began < QUICK {
            return;
        }
        if request.action.is_wait() && core::mem::take(&mut self.is_in_a_run) {
            self.busy += returned - self.run_began;
        }
        self.report(request, status, returned, false);
    }

    /// Reports a series of polls as one wait, from the first unsuccessful poll to the one that
    /// succeeds.
    pub fn polled(&mut self, request: Request, status: Status) {
        let since = self.polling.filter(|_| self.began - self.polled < LONGEST_POLL_GAP);
        if status == NOT_READY {
            if since.is_none() {
                self.before(request);
            }
            (self.polling, self.polled) = (since.or(Some(self.began)), self.stopwatch.now());
        } else if since.is_some()
            || self.is_in_a_run
            || self.began - self.polled >= REPORT_IDLE_POLL_EVERY
        {
            (self.began, self.has_counters) = (since.unwrap_or(self.began), since.is_some());
            self.after(request, status);
            self.polled = self.returned;
        }
    }

    pub fn range_edge(&mut self, action: Action) {
        let request = Request { function: Function::Range, action, stream: 0, object: 0 };
        self.report(request, SUCCESS, self.began, false);
    }

    #[inline]
    fn report(&mut self, request: Request, status: Status, returned: i64, wants_counters: bool) {
        let Some(state) = link::buffer().and_then(|buffer| buffer.threads.get(self.slot)) else {
            return;
        };
        let (began, lost) = (self.began, state.lost.load(Relaxed));
        let gap = began - core::mem::replace(&mut self.returned, returned);
        self.polling = None;
        if lost > 0 && !(link::has_room() && link::send(Lost { tid: self.tid.into(), calls: lost }))
        {
            return state.lost.store(lost + 1, Relaxed);
        }
        let follows_a_gap = !self.has_counters && self.counters.is_due_after_gap(gap, returned);
        if wants_counters || follows_a_gap || self.counters.is_due_after_call(returned - began) {
            self.counters.send(self.tid, returned);
        }
        let is_sent = link::send(Call {
            began,
            returned,
            stream: request.stream as u64,
            object: request.object as u64,
            thread: self.tid | u32::from(self.device) << Call::DEVICE_SHIFT,
            error: status.min(u16::MAX.into()) as u16,
            function: request.function as u8,
            action: request.action as u8,
        });
        state.lost.store((!is_sent).into(), Relaxed);
    }

    /// The timer of the current context.
    #[inline]
    fn timer_for(&mut self, stream: Handle) -> Option<&mut ContextTimer> {
        if !self.timers.get(self.latest_timer)?.continues_in(stream) {
            let context = driver::current_context();
            let known =
                self.timers.iter().take(self.timers_used).position(|it| it.context == context);
            self.latest_timer = known.or_else(|| self.take_timer(context))?;
        }
        self.timers.get_mut(self.latest_timer)
    }

    #[cold]
    fn take_timer(&mut self, context: Handle) -> Option<usize> {
        let unused_longest =
            (0..CONTEXTS).min_by_key(|&at| self.timers.get(at).map(|timer| timer.last_used));
        let index = unused_longest.filter(|_| context != 0)?;
        let timer = self.timers.get_mut(index)?;
        // Reassigning a timer leaks its events, so one that is still in use is not taken.
        if timer.last_used != 0 && self.began - timer.last_used < sys::SECOND && timer.is_alive() {
            return None;
        }
        self.timers_used = self.timers_used.max(index + 1);
        timer.assign((self.slot * CONTEXTS + index) as u32, context);
        Some(index)
    }
}
