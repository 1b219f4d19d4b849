//! Launches open bursts, and add to them.

use super::Tracker;
use crate::driver::{self, Handle, SUCCESS, Status};
use crate::wire::{Burst, Call, CallKind, Name, Record};
use crate::{guard, link, nvtx, streams};

impl Tracker {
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
        let began =
            if first && lane.burst.lacks_end_marks() { self.stopwatch.now() } else { entered };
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
        if !self.lanes.get(self.latest_lane)?.goes_on_in(stream) {
            let context = driver::current_context();
            self.latest_lane = self.find_lane(context).or_else(|| self.take_lane(context))?;
        }
        let index = self.latest_lane;
        let burst = &mut self.lanes.get_mut(index)?.burst;
        if burst.is_open && (ranged || !self.splitter.is_over(burst, now)) {
            return Some(index);
        }
        burst.record.next = now;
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
        let returned = self.stopwatch.now();
        self.spent(call, CallKind::Launch, returned - began);
        let Some(lane) = self.lanes.get_mut(index) else { return };
        let unnamed = lane.burst.record.first_function == 0 && call != Call::GraphLaunch;
        lane.burst.add(call, function, returned);
        if status != SUCCESS {
            return;
        }
        lane.burst.streams.launched(stream, streams::key(stream, lane.context, self.tid), returned);
        let hash = lane.burst.record.hash;
        self.splitter.launched(hash);
        if lane.burst.lacks_end_marks() && self.endings.get((hash >> 58) as usize) == Some(&hash) {
            lane.mark_end(true);
        }
        if unnamed {
            self.send_name(function);
        }
    }

    fn send_name(&mut self, function: Handle) {
        let known = self.named.get_mut(function.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 58);
        if let Some(known) = known.filter(|known| **known != function) {
            *known = function;
            if let Some(text) = driver::name_of(function) {
                link::send(Record::Name(Name { function: function as u64, text }));
            }
        }
    }
}
