//! One segment's frames: places each on the schedule, and sends it as a sample with its evidence.

use std::collections::VecDeque;

use super::frame::Frame;
use super::gpu_work::{GpuUsers, LoopWork, ProcessWork};
use super::locking_calls::LockingCalls;
use super::rhythm::Beat;
use super::schedule::{Placed, Schedule, WINDOW};
use super::stamps::{self, Stamps};
use super::turn::Timed;
use super::waits::Waits;
use crate::model::program::{Cycle, CycleRole, ThreadUsage};
use crate::model::stop::FailedCalls;
use crate::model::{
    BEHIND_A_RIVAL, ClockFit, Event, Moment, Nanos, Point, Sample, SegmentId, push_bounded,
};

/// A frame that does not come as expected waits this long, and for a few periods, for later ones.
const HOLD: Nanos = Nanos::secs(1);
const HOLD_PERIODS: i64 = 3;
/// Evidence is kept for so many cycles in this time, of each role.
const EVIDENCE_EVERY: Nanos = Nanos::millis(2);
const EVIDENCE_AT_ONCE: i64 = 50;
/// So many long waits in this time may be a rival's doing.
const LONG_WAITS: usize = 4;
const LONG_WAITS_WITHIN: Nanos = Nanos::secs(8);
const MOST_IN_AN_EVENT: usize = 512;
const CLOCK_EVERY: Nanos = Nanos::secs(1);

/// What a process knows beside the frames themselves.
pub struct Context<'a> {
    pub pid: u32,
    pub stamps: &'a mut Stamps,
    pub work: &'a mut ProcessWork,
    pub gpu_users: &'a GpuUsers,
    pub waits: &'a Waits,
    pub locking: &'a LockingCalls,
    pub events: &'a mut Vec<Event>,
}

pub struct Series {
    pub id: SegmentId,
    pub schedule: Schedule,
    pub work: LoopWork,
    /// The frames are NVTX ranges, so the program's code between them is no part of them.
    is_ranged: bool,
    held: VecDeque<Frame>,
    beats: VecDeque<Beat>,
    /// The latest frame that has been placed. The next one shows where its own code ended.
    placed: Option<(Frame, Placed)>,
    /// Roughly the median length.
    pub usual: Nanos,
    /// When the latest cycles came that waited much longer for the GPU than the one before them.
    long_waits: VecDeque<Moment>,
    last_waiting: Nanos,
    pub time_covered: Nanos,
    pub latest: Moment,
    pub frames: u64,
    /// The longest time between two of them.
    pub longest_pause: Nanos,
    /// For routine and for slow cycles.
    next_evidence: [Moment; 2],
    fit: Option<ClockFit>,
    next_clock: Moment,
    samples: Vec<Sample>,
    cycles: Vec<Cycle>,
}

pub fn beat_of(frame: &Frame, is_ranged: bool) -> Beat {
    let work = if is_ranged { Nanos::ZERO } else { frame.gap.work };
    // A trace does not show what a thread does between its steps.
    let rest = if is_ranged && frame.usage.is_none() { frame.gap.length } else { frame.gap.rest };
    let computing = frame.gap.usage.cpu.min(work);
    Beat {
        at: frame.first,
        gap: frame.gap.length,
        rest,
        work,
        computing,
        is_queued: frame.is_queued,
    }
}

impl Series {
    pub fn new(
        id: SegmentId,
        schedule: Schedule,
        is_ranged: bool,
        warm_up: &[Frame],
        first: &Frame,
    ) -> Self {
        let set_apart = |frame: &Frame| Cycle {
            role: CycleRole::WarmUp,
            submit: frame.first,
            length: frame.span(),
            slowest: frame.slowest.max(frame.before_launches).map(Timed::call),
            ..Cycle::default()
        };
        Self {
            id,
            usual: first.span() + schedule.rhythm().work,
            long_waits: VecDeque::new(),
            last_waiting: first.waiting,
            schedule,
            work: LoopWork::default(),
            is_ranged,
            held: VecDeque::new(),
            beats: VecDeque::new(),
            placed: None,
            time_covered: Nanos::ZERO,
            latest: first.first,
            frames: 0,
            longest_pause: Nanos::ZERO,
            next_evidence: [Moment(i64::MIN); 2],
            fit: None,
            next_clock: first.first,
            samples: Vec::new(),
            cycles: warm_up.iter().map(set_apart).collect(),
        }
    }

    pub fn push(&mut self, frame: Frame, context: &mut Context) {
        if frame.after_loss {
            self.advance(None, context);
            self.schedule.restart();
        }
        self.frames += 1;
        self.longest_pause = self.longest_pause.max(frame.first - self.latest);
        self.latest = self.latest.max(frame.done);
        self.beats.push_back(beat_of(&frame, self.is_ranged));
        self.held.push_back(frame);
        if self.held.len() >= 64 * WINDOW {
            self.place_while(|_, held| held > 32 * WINDOW, context);
        }
    }

    /// Without `now`, nothing is held back.
    pub fn advance(&mut self, now: Option<Moment>, context: &mut Context) {
        let hold = HOLD.max(self.schedule.rhythm().interval * HOLD_PERIODS);
        let has_waited = |since: Moment| now.is_none_or(|now| now - since > hold);
        self.place_while(|frame, held| has_waited(frame.done) || held > 32 * WINDOW, context);
        if self.held.is_empty()
            && let Some((frame, placed)) = self.placed.take_if(|(it, _)| has_waited(it.done + hold))
        {
            self.send(frame, placed, context);
        }
        self.flush(context.events);
        let (segment, at) = (self.id, self.latest);
        if let Some(fit) = self.fit.take_if(|_| now.is_none() || at >= self.next_clock) {
            self.next_clock = at + CLOCK_EVERY;
            context.events.push(Event::Clock { segment, at, fit });
        }
        let costs = self.work.costs(now.is_none(), &mut context.work.kernels);
        context.events.extend(costs.map(|kernels| Event::Kernels { segment, kernels }));
    }

    pub fn keeps_waiting_long(&self, now: Moment) -> bool {
        self.long_waits.len() == LONG_WAITS && now - self.long_waits[0] < LONG_WAITS_WITHIN
    }

    /// Places the frames that come as expected, and those that may not wait for more.
    fn place_while(&mut self, must: impl Fn(&Frame, usize) -> bool, context: &mut Context) {
        self.beats.make_contiguous();
        while let Some(frame) = self.held.front()
            && (self.schedule.is_as_expected(&self.beats[0]) || must(frame, self.held.len()))
            && let Some(mut frame) = self.held.pop_front()
        {
            let ahead = self.beats.as_slices().0;
            let ahead = if self.schedule.is_as_expected(&ahead[0]) { &ahead[..1] } else { ahead };
            let mut placed = self.schedule.place(ahead);
            // The frame before has been sent, so the time that its own code took must count here.
            if self.placed.is_none() && self.time_covered > Nanos::ZERO {
                placed.head += std::mem::take(&mut placed.tail_of_previous);
                placed.due = placed.due.min(frame.first - placed.head);
            }
            self.beats.pop_front();
            let tail = share_of_gap(&mut frame, &placed);
            if let Some((mut previous, its_place)) = self.placed.replace((frame, placed)) {
                previous.done += tail.over;
                previous.tail += tail.over;
                previous.usage = previous.usage.map(|usage| usage + tail);
                self.send(previous, its_place, context);
            }
        }
    }

    fn send(&mut self, frame: Frame, placed: Placed, context: &mut Context) {
        let segment = self.id;
        if placed.pace.is_some() || placed.absent.is_some() {
            self.flush(context.events);
        }
        context.events.extend(placed.pace.map(|pace| Event::Pace {
            segment,
            at: placed.due,
            pace,
        }));
        context.events.extend(placed.absent.map(|absence| Event::Absent { segment, absence }));

        if let Some((function, error)) = frame.failure {
            let call = function.name().to_owned();
            return self
                .fail(FailedCalls { call, error, count: 1, first: frame.first }, context.events);
        }

        let launch = frame.first_launch.filter(|_| !self.is_ranged);
        let submit = launch.map_or(frame.first, |launch| launch.began);
        let mut sample = Sample::EMPTY;
        sample.set(Point::Due, placed.due);
        sample.set(Point::Submit, submit);
        frame.last_launch().inspect(|launch| sample.set(Point::Return, launch.returned));
        sample.set(Point::Done, frame.done);
        let marked = context.stamps.take(&frame);
        self.fit = stamps::apply(&frame, &marked, &mut sample).or(self.fit);
        self.samples.push(sample);

        let total = frame.done - placed.due;
        self.time_covered += frame.span() + placed.head;
        let step = (self.usual / 64).max(Nanos(100));
        self.usual = total.clamp(self.usual - step, self.usual + step);
        if frame.waiting > std::mem::replace(&mut self.last_waiting, frame.waiting) + BEHIND_A_RIVAL
        {
            push_bounded(&mut self.long_waits, frame.done, LONG_WAITS);
        }
        let role =
            self.role(submit, total > self.usual + self.usual / 4 || placed.absent.is_some());
        let idle = placed.absent.filter(|it| it.idle).map(|it| placed.due - it.since);
        let unusual = (role.is_some() || !marked.is_empty()).then(|| {
            let (length, is_routine) =
                (total + idle.unwrap_or_default(), role == Some(CycleRole::Routine));
            self.work.examine((&frame, &marked), length, is_routine, context.work, context.locking)
        });
        self.cycles.extend(role.map(|role| {
            let (lead, length) = (submit - frame.first + placed.head, frame.done - submit);
            let driver = frame.driver.min(lead + length);
            Cycle {
                submit,
                length,
                lead,
                tail: frame.tail,
                role,
                tid: frame.tid,
                other_tids: frame.other_tids.clone(),
                launches: frame.launches,
                graph_launches: frame.graph_launches,
                driver,
                waiting: frame.waiting.min(lead + length - driver),
                slowest: frame.slowest.map(Timed::call),
                before: frame.before_launches.map(Timed::call),
                beside: context.locking.beside(frame.tid, frame.first, frame.done).map(Timed::call),
                usage: frame.usage,
                unusual: unusual.flatten(),
                neighbours: self.work.neighbours(
                    &frame,
                    context.pid,
                    context.gpu_users,
                    context.waits,
                ),
            }
        }));
        if self.cycles.len() >= MOST_IN_AN_EVENT {
            self.flush(context.events);
        }
    }

    /// A cycle that failed keeps its place on the schedule, and has no times.
    fn fail(&mut self, cycle: FailedCalls, events: &mut Vec<Event>) {
        self.flush(events);
        match events.last_mut() {
            Some(Event::Failed { segment, cycles })
                if *segment == self.id && cycles.is_like(&cycle) =>
            {
                cycles.count += 1;
            }
            _ => events.push(Event::Failed { segment: self.id, cycles: cycle }),
        }
    }

    /// A fast loop has evidence for only a share of its cycles, and for more of the long ones.
    fn role(&mut self, at: Moment, is_long: bool) -> Option<CycleRole> {
        let roles = [(CycleRole::Routine, true), (CycleRole::Slow, is_long)];
        let mut budgets = roles.into_iter().zip(&mut self.next_evidence);
        let ((role, _), next) = budgets.find(|((_, fits), next)| *fits && at >= **next)?;
        *next = (*next).max(at - EVIDENCE_EVERY * EVIDENCE_AT_ONCE) + EVIDENCE_EVERY;
        Some(role)
    }

    fn flush(&mut self, events: &mut Vec<Event>) {
        let (segment, period) = (self.id, self.schedule.period());
        let (cycles, samples) =
            (std::mem::take(&mut self.cycles), std::mem::take(&mut self.samples));
        events.extend((!cycles.is_empty()).then_some(Event::Cycles { segment, period, cycles }));
        events.extend((!samples.is_empty()).then_some(Event::Samples { segment, samples }));
    }
}

/// Adds the frame's share of the kernel's counts for the gap before it, and returns the share of
/// the previous frame.
fn share_of_gap(frame: &mut Frame, placed: &Placed) -> ThreadUsage {
    let (mut own, over) = (frame.gap.usage, placed.tail_of_previous);
    let work = (frame.gap.work - placed.head).min(over);
    let share = if over > Nanos::ZERO { work.as_f64() / frame.gap.work.as_f64() } else { 0.0 };
    let preemptions = if share > 0.5 { std::mem::take(&mut own.preemptions) } else { 0 };
    let tail = ThreadUsage { over, cpu: own.cpu.scaled(share), preemptions, sleeps: 0 };
    (own.over, own.cpu) = (own.over - over, own.cpu - tail.cpu);
    frame.usage = frame.usage.map(|usage| usage + own);
    tail
}
