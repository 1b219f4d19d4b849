//! The allocations, frees and loads of a process. They hold locks that other threads' calls need.

use std::collections::VecDeque;

use super::turn::Timed;
use crate::model::facts::{Action, DriverCall};
use crate::model::{Moment, Nanos, push_bounded};

const KEPT: usize = 4_096;
/// They come in the order of their ends, so a long one can follow later ones' beginnings.
const LOOK_ON: usize = 8;

#[derive(Default)]
pub struct LockingCalls(VecDeque<DriverCall>);

impl LockingCalls {
    pub fn add(&mut self, call: &DriverCall) {
        let locks = matches!(call.action, Action::Allocate | Action::Free | Action::Load);
        if locks {
            push_bounded(&mut self.0, *call, KEPT);
        }
    }

    /// Those that ended in this time.
    pub fn within(&self, from: Moment, to: Moment) -> impl Iterator<Item = &DriverCall> {
        let later = self.0.range(self.0.partition_point(|call| call.returned < from)..);
        later.take_while(move |call| call.returned <= to)
    }

    /// Of the other threads' calls, the one that overlaps this time longest, with the overlap.
    pub fn beside(&self, tid: u32, from: Moment, to: Moment) -> Option<Timed> {
        let ended_by = |time| self.0.partition_point(|call| call.returned < time);
        let near = self.0.iter().take(ended_by(to) + LOOK_ON).skip(ended_by(from));
        let overlap = |call: &DriverCall| call.returned.min(to) - call.began.max(from);
        let others = near.filter(|call| call.tid != tid && overlap(call) > Nanos::ZERO);
        others.map(|call| Timed(overlap(call), call.function, call.action)).max()
    }
}
