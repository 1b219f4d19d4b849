//! One turn of the user's loop, over all the threads that work on it.

use std::sync::Arc;

use arrayvec::ArrayVec;

use super::turn::{Gap, LaunchCall, Launched, Timed, Turn};
use crate::model::facts::Function;
use crate::model::program::{OtherTids, ThreadUsage};
use crate::model::{Moment, Nanos};

/// An executor that has another timer due sleeps for no time, which takes up to this long.
const BARELY_A_REST: Nanos = Nanos::micros(200);

#[derive(Clone, Debug, Default)]
pub struct Frame {
    /// The thread with the most launches, or the one that this works for.
    pub tid: u32,
    pub other_tids: OtherTids,
    /// When its first call began, and when its last returned or its work was seen to end.
    pub first: Moment,
    pub done: Moment,
    /// What came before its first call. The work is that of all its threads.
    pub gap: Gap,
    pub first_launch: Option<LaunchCall>,
    pub last_launches: ArrayVec<LaunchCall, 4>,
    /// Those of one turn after those of another.
    pub launched: Arc<[Launched]>,
    pub event_waits: u32,
    pub calls: u32,
    pub launches: u32,
    pub graph_launches: u32,
    pub driver: Nanos,
    pub waiting: Nanos,
    /// The program's own code at its end, after its last call.
    pub tail: Nanos,
    pub slowest: Option<Timed>,
    pub before_launches: Option<Timed>,
    pub failure: Option<(Function, u16)>,
    pub usage: Option<ThreadUsage>,
    pub device: Option<u8>,
    /// Some thread waited for its launches.
    pub is_awaited: bool,
    /// Its thread came to it straight from another loop's turn.
    pub is_queued: bool,
    pub drains_the_device: bool,
    pub loads_code: bool,
    pub after_loss: bool,
}

impl Frame {
    /// `turns` is not empty, and in order. Where threads take turns or serve several loops, the first
    /// thread's own gap says little, and `previous_done` is when the frame before ended.
    pub fn of(turns: &[Turn], previous_done: Option<Moment>) -> Self {
        let lead = &turns[0];
        let main = turns
            .iter()
            .rev()
            .max_by_key(|turn| (turn.is_helped, turn.graph_launches, turn.launches));
        let main = main.unwrap_or(lead);
        let mut frame = Self {
            tid: main.tid,
            first: lead.first,
            done: lead.first,
            gap: lead.gap,
            tail: lead.tail,
            before_launches: lead.before_launches,
            usage: lead.usage,
            device: main.device,
            is_queued: lead.shares_its_thread && lead.gap.rest < BARELY_A_REST,
            ..Self::default()
        };
        let mut ended = lead.ended;
        for (index, turn) in turns.iter().enumerate() {
            frame.add(turn);
            if index > 0 {
                frame.join(turn, (turn.first - ended).max(Nanos::ZERO));
            }
            ended = ended.max(turn.ended);
        }
        frame.waiting += frame.done - ended;
        if let Some(idle) =
            previous_done.map(|done| frame.first - done).filter(|&idle| idle > Nanos::ZERO)
        {
            let gap = &mut frame.gap;
            (gap.length, gap.rest) = (idle, (idle - gap.work).max(Nanos::ZERO));
        }
        frame
    }

    fn add(&mut self, turn: &Turn) {
        if turn.tid != self.tid && !self.other_tids.contains(&turn.tid) {
            let _ = self.other_tids.try_push(turn.tid);
        }
        self.done = self.done.max(turn.done());
        self.first_launch = self.first_launch.or(turn.first_launch);
        // The latest launches end last, as a rule.
        if turn
            .last_launches
            .iter()
            .any(|launch| Some(launch.began) > self.last_launch().map(|it| it.began))
        {
            self.last_launches.clone_from(&turn.last_launches);
        }
        self.launched = match self.launched.is_empty() {
            true => turn.launched.clone(),
            false => self.launched.iter().chain(&*turn.launched).copied().collect(),
        };
        self.event_waits = self.event_waits.saturating_add(turn.event_waits);
        self.calls = self.calls.saturating_add(turn.calls);
        self.launches = self.launches.saturating_add(turn.launches);
        self.graph_launches = self.graph_launches.saturating_add(turn.graph_launches);
        self.driver += turn.driver;
        self.waiting += turn.waiting;
        self.slowest = self.slowest.max(turn.slowest);
        self.failure = self.failure.or(turn.failure);
        self.is_awaited |= turn.finished.is_some();
        self.drains_the_device |= turn.drains_the_device;
        self.loads_code |= turn.loads_code;
        self.after_loss |= turn.after_loss;
    }

    /// Adds a later stage's own code between its turns. As much of that as fits is taken to lie in
    /// the `pause` before its first call, which the frame already spans.
    fn join(&mut self, turn: &Turn, pause: Nanos) {
        let beyond = (turn.gap.work - pause).max(Nanos::ZERO);
        self.gap.work += beyond;
        self.gap.usage.cpu += beyond;
        self.slowest = self.slowest.max(turn.before_launches.filter(|it| !it.2.is_wait()));
        self.usage = self.usage.zip(turn.usage).map(|(mut sum, own)| {
            sum.cpu += own.cpu + turn.gap.usage.cpu.min(pause);
            sum.preemptions += own.preemptions + turn.gap.usage.preemptions;
            sum.sleeps += own.sleeps + turn.gap.usage.sleeps;
            sum
        });
    }

    pub fn last_launch(&self) -> Option<LaunchCall> {
        self.last_launches.iter().copied().max_by_key(|launch| launch.began)
    }

    pub fn span(&self) -> Nanos {
        self.done - self.first
    }
}
