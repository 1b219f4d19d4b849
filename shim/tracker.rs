//! Turns one thread's driver calls into bursts.

use crate::driver::{self, Handle, NOT_READY, SUCCESS, Status};
use crate::lane::Lane;
use crate::splitter::{self, Splitter};
use crate::sys::{self, MICROSECOND, MILLISECOND};
use crate::wire::{Burst, Call, CallKind, Chore, Name, Record, Timed, Usage, Wait};
use crate::{guard, link, nvtx, streams};

/// Contexts that one thread uses by turns.
const LANES: usize = 8;
/// Reading the thread's counters takes two system calls.
const USAGE_EVERY: i64 = 300 * MICROSECOND;
/// A loop this slow has its marks read at once: the next cycle would be too late for the screen.
const SLOW_LOOP: i64 = 50 * MILLISECOND;
/// Shorter loads find the module loaded already.
const NOTABLE_LOAD: i64 = 10 * MICROSECOND;
/// A thread that polls an idle stream has nothing new to say more often than this.
const POLL_NEWS_EVERY: i64 = 200 * MICROSECOND;

/// What a wait is for.
#[derive(Clone, Copy)]
pub enum Target {
    Stream(Handle),
    Event(Handle),
    /// 0 is the current one.
    Context(Handle),
}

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
    place: u32,
    tid: u32,
    lanes: [Lane; LANES],
    /// How many lanes have ever been used, and how many have an open burst.
    lanes_used: usize,
    open: u32,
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
        (self.place, self.tid) = (place, tid);
        (self.times, self.counters, self.range, self.polled) = Default::default();
    }

    #[inline]
    pub fn launch(
        &mut self,
        (call, function, stream): (Call, Handle, Handle),
        entered: i64,
        real: impl FnOnce() -> Status,
    ) -> Status {
        let Some(index) = self.prepare(stream, entered) else { return real() };
        let Some(lane) = self.lanes.get(index) else { return real() };
        let first = lane.burst.size() == 0;
        let began = if first && lane.burst.lacks_end_marks() { sys::now() } else { entered };
        let status = real();
        self.launched(index, (call, function, stream), began, status);
        status
    }

    /// Returns the lane, with the burst that the launch belongs to.
    #[inline(never)]
    fn prepare(&mut self, stream: Handle, now: i64) -> Option<usize> {
        let ranged = nvtx::names_the_cycle();
        if ranged && self.range.began == 0 || guard::is_captured(stream) {
            return None;
        }
        let context = driver::current_context();
        let index = self.find_lane(context).or_else(|| self.take_lane(context))?;
        let burst = &mut self.lanes.get_mut(index)?.burst;
        if burst.is_open && (ranged || !self.splitter.is_over(burst, now, self.counters.sleeps)) {
            return Some(index);
        }
        self.close(index, 0);
        if self.open == 0 && !ranged {
            self.begin_cycle(now);
        }
        self.open += 1;
        let submit = if ranged { self.range.began } else { now };
        let record = Burst { submit, tid: self.tid, before: self.before, ..Burst::default() };
        let lane = self.lanes.get_mut(index)?;
        lane.used = now;
        lane.open(record, stream, now, self.splitter.waits);
        Some(index)
    }

    #[inline(never)]
    fn launched(
        &mut self,
        index: usize,
        launch: (Call, Handle, Handle),
        began: i64,
        status: Status,
    ) {
        let (call, function, stream) = launch;
        let returned = sys::now();
        self.spent(call, CallKind::Launch, returned - began);
        let Some(lane) = self.lanes.get_mut(index) else { return };
        let unnamed = lane.burst.record.first_function == 0 && call != Call::GraphLaunch;
        lane.burst.add(call, function, returned);
        if status != SUCCESS {
            return;
        }
        lane.burst.streams.launched(stream, streams::key(stream, lane.context, self.tid), returned);
        let hash = lane.burst.record.hash;
        if self.endings.get((hash >> 58) as usize) == Some(&hash) {
            lane.mark_end();
        }
        let known = self.named.get_mut(function.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 58);
        if let Some(known) = known.filter(|known| unnamed && **known != function) {
            *known = function;
            if let Some(text) = driver::name_of(function) {
                link::send(Record::Name(Name { function: function as u64, text }));
            }
        }
    }

    /// A call that returns when the target's work is complete.
    #[inline]
    pub fn wait(
        &mut self,
        (call, target): (Call, Target),
        entered: i64,
        real: impl FnOnce() -> Status,
    ) -> Status {
        let wait = self.before_wait(target, entered);
        let status = real();
        let returned = sys::now();
        self.spent(call, CallKind::Wait, returned - entered);
        if status == SUCCESS {
            self.waited(Wait { returned, ..wait }, true);
        }
        status
    }

    #[inline(never)]
    fn before_wait(&mut self, target: Target, now: i64) -> Wait {
        let context = driver::current_context();
        let wait = self.describe(target, context, now);
        if let Some(lane) = self.find_lane(context).and_then(|index| self.lanes.get_mut(index)) {
            lane.before_wait();
            if lane.burst.is_open && lane.burst.streams.are_covered_by(&wait, context) {
                lane.calibrate_during_wait();
            }
        }
        wait
    }

    /// A call that says whether the target's work is complete.
    pub fn poll(
        &mut self,
        (call, target): (Call, Target),
        entered: i64,
        real: impl FnOnce() -> Status,
    ) -> Status {
        let status = real();
        let returned = sys::now();
        let since = core::mem::replace(&mut self.polled, 0);
        self.spent(call, CallKind::Wait, returned - entered);
        // Between two polls the thread is waiting too, be it asleep.
        self.times.waiting += if since == 0 { 0 } else { entered - since };
        let context = driver::current_context();
        let wait = Wait { returned, ..self.describe(target, context, entered) };
        if status == SUCCESS {
            let known = since == 0 && wait.stream == self.told.stream;
            let stale = known && (0..POLL_NEWS_EVERY).contains(&(wait.covers - self.told.covers));
            if self.open > 0 || !stale {
                self.waited(wait, false);
            }
        } else if status == NOT_READY {
            let lane = self.find_lane(context).and_then(|index| self.lanes.get_mut(index));
            match lane.filter(|lane| lane.burst.is_open) {
                Some(lane) if !lane.burst.streams.are_covered_by(&wait, context) => return status,
                Some(lane) => lane.before_wait(),
                None => {}
            }
            self.polled = returned;
        }
        status
    }

    /// A copy to the host that may or may not wait for the work before it.
    pub fn download(&mut self, call: Call, entered: i64, real: impl FnOnce() -> Status) -> Status {
        let lane = self.find_lane(driver::current_context());
        if let Some(lane) = lane.and_then(|index| self.lanes.get_mut(index)) {
            lane.before_wait();
        }
        let status = real();
        self.spent(call, CallKind::Wait, sys::now() - entered);
        status
    }

    /// Any other call that is worth timing.
    pub fn time(&mut self, call: Call, began: i64, real: impl FnOnce() -> Status) -> Status {
        let status = real();
        let (returned, kind) = (sys::now(), call.kind());
        self.spent(call, kind, returned - began);
        if matches!(kind, CallKind::Allocate | CallKind::Free)
            || kind == CallKind::Load && returned - began >= NOTABLE_LOAD
        {
            link::send(Record::Chore(Chore { began, returned, tid: self.tid, call: call as u32 }));
        }
        status
    }

    pub fn event_recorded(&mut self, event: Handle, stream: Handle, now: i64) {
        streams::note_event(event, streams::key(stream, driver::current_context(), self.tid), now);
    }

    pub fn stream_waits(&mut self, stream: Handle, event: Handle, now: i64) {
        let Some((leader, recorded)) = streams::find_event(event).filter(|_| self.open > 0) else {
            return;
        };
        let follower = streams::key(stream, driver::current_context(), self.tid);
        for lane in self.lanes.iter_mut().take(self.lanes_used) {
            lane.burst.streams.joined(leader, recorded, follower, now);
        }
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
        let current = self.find_lane(driver::current_context());
        current.and_then(|index| self.lanes.get_mut(index)).map(Lane::mark_end);
        (0..self.lanes_used).for_each(|index| self.close(index, done));
    }

    /// Reports the bursts that are still open. It makes no driver call.
    pub fn flush(&mut self) {
        if !nvtx::names_the_cycle() {
            (0..self.lanes_used).for_each(|index| self.close(index, 0));
        }
    }

    #[inline]
    fn describe(&self, target: Target, current: Handle, now: i64) -> Wait {
        let (context, (stream, covers)) = match target {
            Target::Stream(stream) => (current, (streams::key(stream, current, self.tid), now)),
            Target::Event(event) => (current, streams::find_event(event).unwrap_or((u64::MAX, 0))),
            Target::Context(0) => (current, (0, now)),
            Target::Context(context) => (context, (0, now)),
        };
        Wait { context: context as u64, stream, covers, returned: 0 }
    }

    #[inline(never)]
    fn waited(&mut self, wait: Wait, blocking: bool) {
        if nvtx::names_the_cycle() {
            self.splitter.waits |= blocking;
            return;
        }
        let mut finished = false;
        for index in 0..self.lanes_used {
            let Some(lane) = self.lanes.get_mut(index).filter(|lane| lane.burst.is_open) else {
                continue;
            };
            let complete = lane.burst.streams.waited(&wait, lane.context);
            lane.burst.interrupted |= blocking && wait.context == lane.context as u64;
            self.splitter.waits |= complete || lane.burst.interrupted;
            if complete {
                finished = true;
                self.close(index, wait.returned);
            }
        }
        if !finished && wait.covers != 0 {
            self.told = wait;
            splitter::note_wait(&wait);
            link::send(Record::Wait(wait));
        }
    }

    /// `done` is 0 when the burst's work may still be running.
    fn close(&mut self, index: usize, done: i64) {
        let Some(lane) = self.lanes.get_mut(index).filter(|lane| lane.burst.is_open) else {
            return;
        };
        lane.burst.is_open = false;
        self.open -= 1;
        let record = Burst { done, awaited: lane.burst.streams.awaited(), ..lane.burst.record };
        if let Some(ending) = self.endings.get_mut((record.hash >> 58) as usize) {
            *ending = record.hash;
        }
        let slow = done != 0 && self.idled + (done - record.submit) > SLOW_LOOP;
        if slow && driver::current_context() == lane.context {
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
        if lane.used != 0 && sys::now() - lane.used < sys::SECOND && lane.is_alive() {
            return None;
        }
        self.close(index, 0);
        self.lanes_used = self.lanes_used.max(index + 1);
        self.lanes.get_mut(index)?.assign(self.place * LANES as u32 + index as u32, context);
        Some(index)
    }
}
