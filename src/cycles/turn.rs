//! One thread's part of one frame.

use std::collections::VecDeque;
use std::sync::Arc;

use arrayvec::ArrayVec;

use super::pattern::Pattern;
use super::step::Step;
use crate::model::facts::{Action, Function};
use crate::model::program::{Call, CallKind, ThreadUsage};
use crate::model::{Moment, Nanos};

/// The end of a launch's work, or the running of a host function, as some thread learnt of it.
#[derive(Clone, Copy)]
pub struct Finish {
    /// When the call that asked for the work began.
    pub asked: Moment,
    pub at: Moment,
}

/// A driver call and its length. The order is by length.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Timed(pub Nanos, pub Function, pub Action);

/// The time between a thread's previous call and the first call of a turn.
#[derive(Clone, Copy, Debug, Default)]
pub struct Gap {
    pub length: Nanos,
    pub rest: Nanos,
    /// The end of the previous turn's own code, and the beginning of this one's.
    pub work: Nanos,
    /// The kernel's counts for the gap.
    pub usage: ThreadUsage,
}

#[derive(Clone, Copy, Debug)]
pub struct LaunchCall {
    pub tid: u32,
    pub began: Moment,
    pub returned: Moment,
}

/// One launch of a kernel or a graph.
#[derive(Clone, Copy, Debug)]
pub struct Launched {
    pub tid: u32,
    pub stream: u32,
    pub began: Moment,
    pub returned: Moment,
    pub handle: u64,
    pub is_graph: bool,
    /// All of the thread's earlier launches were known to be complete.
    pub follows_a_wait: bool,
}

impl Launched {
    fn of(tid: u32, step: &Step) -> Option<Self> {
        step.action.is_launch().then(|| Self {
            tid,
            stream: step.stream,
            began: step.began,
            returned: step.returned(),
            handle: step.object,
            is_graph: step.action == Action::GraphLaunch,
            follows_a_wait: step.settled,
        })
    }
}

#[derive(Clone, Debug, Default)]
pub struct Turn {
    pub tid: u32,
    /// When its first call began, and when its last returned.
    pub first: Moment,
    pub ended: Moment,
    /// When it had given the GPU all of its work, and could pass the frame on.
    pub handed_on: Moment,
    pub gap: Gap,
    pub first_launch: Option<LaunchCall>,
    /// The last in each stream. Launches after the turn's last wait are for a later frame.
    pub last_launches: ArrayVec<LaunchCall, 4>,
    pub launched: Arc<[Launched]>,
    pub event_waits: u32,
    pub calls: u32,
    pub launches: u32,
    pub graph_launches: u32,
    pub driver: Nanos,
    pub waiting: Nanos,
    /// In a range, the time after its last call.
    pub tail: Nanos,
    pub slowest: Option<Timed>,
    pub before_launches: Option<Timed>,
    /// The first call that failed, and its error.
    pub failure: Option<(Function, u16)>,
    /// Absent when the thread's counters were not read.
    pub usage: Option<ThreadUsage>,
    pub device: Option<u8>,
    /// When its work was known to be complete. That may be after `ended`, in any thread.
    pub finished: Option<Moment>,
    /// The calls that asked for host functions.
    pub host_functions: ArrayVec<Moment, 4>,
    pub uploads_input: bool,
    /// It waited for the whole device or loaded code, which the loop's turns do not.
    pub drains_the_device: bool,
    pub loads_code: bool,
    /// Another thread worked for it while it slept.
    pub is_helped: bool,
    /// Its thread works for other stages too.
    pub shares_its_thread: bool,
    /// Calls were lost since the thread's previous turn.
    pub after_loss: bool,
}

impl Timed {
    fn of(step: &Step) -> Self {
        Self(step.took, step.function, step.action)
    }

    pub fn call(self) -> Call {
        let kind = match self.2 {
            Action::Launch | Action::GraphLaunch => CallKind::Launch,
            Action::Upload | Action::Copy => CallKind::Copy,
            Action::Allocate => CallKind::Allocate,
            Action::Free => CallKind::Free,
            Action::Load => CallKind::Load,
            action if is_waiting(action) => CallKind::Wait,
            _ => CallKind::Other,
        };
        Call { name: self.1.name().into(), kind, took: self.0 }
    }
}

/// A download waits for the work before it too.
fn is_waiting(action: Action) -> bool {
    action.is_wait() || action == Action::Download
}

impl Gap {
    /// The gap before the last of these steps, and the whole of the others.
    pub fn over(steps: &[Step]) -> Self {
        let mut gap = Self::default();
        for (index, step) in steps.iter().enumerate() {
            let call = if index + 1 < steps.len() { step.took } else { Nanos::ZERO };
            gap.length += step.gap + call;
            gap.rest += step.rest();
            gap.work += step.work_in_gap() + call;
            gap.usage.cpu += step.gap - step.off_in_gap + call;
            gap.usage.preemptions += u32::from(step.preemptions);
            gap.usage.sleeps += u32::from(step.sleeps);
        }
        gap.usage.over = gap.length;
        gap
    }
}

impl Turn {
    /// `steps` is not empty. `finishes` are those of the thread's launches, in order.
    pub fn of(tid: u32, steps: &[Step], pattern: &Pattern, finishes: &VecDeque<Finish>) -> Self {
        let (first, ended) = (steps[0].began, steps[steps.len() - 1].returned());
        let from = finishes.partition_point(|finish| finish.asked < first);
        let own = finishes.range(from..).take_while(|finish| finish.asked <= ended);
        let awaited = own.filter(|finish| finish.at <= ended).last();
        let mut turn = Self {
            tid,
            first,
            ended,
            handed_on: first,
            gap: Gap::over(&steps[..1]),
            launched: steps.iter().filter_map(|step| Launched::of(tid, step)).collect(),
            calls: steps.len() as u32,
            finished: awaited.map(|finish| finish.at),
            ..Self::default()
        };
        let mut streams = ArrayVec::<u32, 4>::new();
        let mut usage =
            ThreadUsage { over: ended - first, cpu: ended - first, ..Default::default() };
        for (index, step) in steps.iter().enumerate() {
            turn.add(step, pattern);
            if index > 0 {
                usage.cpu = usage.cpu - step.off_in_gap;
                usage.preemptions += u32::from(step.preemptions);
                usage.sleeps += u32::from(step.sleeps);
                turn.is_helped |= step.helped;
            }
            usage.cpu = usage.cpu - step.off_in_call;
            if step.action.is_launch() && awaited.is_none_or(|finish| step.began <= finish.asked) {
                let launch = LaunchCall { tid, began: step.began, returned: step.returned() };
                turn.first_launch.get_or_insert(launch);
                match streams.iter().position(|&stream| stream == step.stream) {
                    Some(known) => turn.last_launches[known] = launch,
                    None if streams.try_push(step.stream).is_ok() => {
                        turn.last_launches.push(launch)
                    }
                    None => turn.last_launches[3] = launch,
                }
            }
        }
        turn.usage = steps[steps.len() - 1].counted.then_some(usage);
        turn
    }

    fn add(&mut self, step: &Step, pattern: &Pattern) {
        let timed = Some(Timed::of(step));
        self.failure = self.failure.or(step.error.map(|error| (step.function, error.get())));
        match step.action {
            Action::BeginRange => return,
            Action::EndRange => return self.tail = step.gap,
            Action::Launch => self.launches = self.launches.saturating_add(1),
            Action::GraphLaunch => self.graph_launches = self.graph_launches.saturating_add(1),
            Action::HostFunction => {
                self.host_functions.truncate(3);
                self.host_functions.push(step.began);
            }
            Action::WaitForEvent => self.event_waits += u32::from(!step.function.is_poll()),
            Action::WaitForDevice => self.drains_the_device |= !pattern.is_usual(step.key()),
            Action::Load => self.loads_code |= !pattern.is_usual(step.key()),
            _ => {}
        }
        if self.launches == 0 && self.graph_launches == 0 && !pattern.is_of_ranges() {
            self.before_launches = self.before_launches.max(timed);
        } else if !is_waiting(step.action) {
            self.slowest = self.slowest.max(timed);
        }
        *if is_waiting(step.action) { &mut self.waiting } else { &mut self.driver } += step.took;
        if step.action.is_launch() || matches!(step.action, Action::Upload | Action::Copy) {
            self.handed_on = step.returned();
        }
        self.uploads_input |= step.uploads_input();
        self.device = self.device.or(step.device.filter(|_| step.action.is_launch()));
    }

    /// Takes in the calls that came between the previous range and this one.
    pub fn follow(&mut self, between: &[Step]) {
        self.gap = Gap::over(between);
        let calls = between.iter().filter(|step| step.function != Function::Range);
        self.before_launches = calls.map(Timed::of).max();
    }

    /// Where timers share a thread, the work between two turns is partly the earlier one's tail.
    pub fn settle_own_code(&mut self, tail_of_other: Nanos, tail: Nanos) {
        self.gap.work = (self.gap.work - tail_of_other + tail.min(Nanos::ZERO)).max(Nanos::ZERO);
        self.gap.usage.cpu = (self.gap.usage.cpu - tail_of_other.max(Nanos::ZERO)).max(Nanos::ZERO);
        let tail = tail.max(Nanos::ZERO);
        (self.ended, self.tail) = (self.ended + tail, self.tail + tail);
        let in_tail = ThreadUsage { over: tail, cpu: tail, ..ThreadUsage::default() };
        self.usage = self.usage.map(|usage| usage + in_tail);
    }

    pub fn done(&self) -> Moment {
        self.finished.map_or(self.ended, |finished| finished.max(self.ended))
    }
}
