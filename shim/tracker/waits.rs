//! Waits finish bursts.

use super::Tracker;
use crate::driver::{self, Handle, NOT_READY, SUCCESS, Status};
use crate::streams::LEGACY;
use crate::sys::MICROSECOND;
use crate::wire::{Call, CallKind, Record, Wait};
use crate::{link, nvtx, splitter, streams};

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

impl Tracker {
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
        let returned = self.stopwatch.now();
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
            lane.before_wait(matches!(target, Target::Stream(LEGACY) | Target::Context(_)));
            // Work that was put behind the program's event may lie before our mark.
            let outlasts = !matches!(target, Target::Event(_));
            if outlasts && lane.burst.is_open && lane.burst.streams.are_covered_by(&wait, context) {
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
        let returned = self.stopwatch.now();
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
                Some(lane) => lane.before_wait(false),
                None => {}
            }
            self.polled = returned;
        }
        status
    }

    /// A copy to the host that may or may not wait for the work before it.
    pub fn download(
        &mut self,
        (call, stream): (Call, Handle),
        entered: i64,
        real: impl FnOnce() -> Status,
    ) -> Status {
        let lane = self.find_lane(driver::current_context());
        if let Some(lane) = lane.and_then(|index| self.lanes.get_mut(index)) {
            lane.before_wait(stream == LEGACY);
        }
        let status = real();
        let returned = self.stopwatch.now();
        self.spent(call, CallKind::Wait, returned - entered);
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
                self.splitter.waited_for(lane.burst.record.hash);
                self.close(index, wait.returned);
            }
        }
        if !finished && wait.covers != 0 {
            self.told = wait;
            splitter::note_wait(&wait);
            link::send(Record::Wait(wait));
        }
    }
}
