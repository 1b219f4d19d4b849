//! A thread's calls, each with what the thread did in the gap before it.

use std::num::NonZeroU16;

use crate::model::facts::{Action, Counters, DriverCall, Function};
use crate::model::{Moment, Nanos};

/// The shim reads a thread's counters after a gap or a call of this length, when it can afford to.
const LONG: Nanos = Nanos::micros(50);
/// The CPU time that falling asleep and waking take. It is no work of the program's.
const COST_OF_A_SLEEP: Nanos = Nanos::micros(20);
/// A smaller upload is a parameter, and not a frame's input.
const SMALLEST_INPUT: u64 = 1_024;
/// Time off the core is shared out over at most so many of the latest steps.
const MOST_UNREAD: usize = 4_096;

/// What a call is recognised by: its kernel or graph, or else its kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key(pub Action, u64);

impl Key {
    /// Any launch that finds all earlier ones waited for. It shows the turns of a loop that makes
    /// each of its calls several times, as into several streams.
    const FIRST_AFTER_A_WAIT: Self = Self(Action::WaitForDevice, 1);

    /// Any call of this kind.
    pub const fn any(action: Action) -> Self {
        Self(action, 0)
    }

    /// Programs rotate their graphs and build new ones, so these handles say little.
    pub fn is_one_graph(self) -> bool {
        self.0 == Action::GraphLaunch && self.1 != 0
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub began: Moment,
    pub took: Nanos,
    /// Since the thread's previous call returned.
    pub gap: Nanos,
    /// For how much of the gap and of the call the thread was off its core.
    pub off_in_gap: Nanos,
    pub off_in_call: Nanos,
    /// How much of `off_in_gap` it waited for a core.
    queued: Nanos,
    pub object: u64,
    /// Tells the streams of one process apart.
    pub stream: u32,
    /// So many calls before it were lost.
    pub lost: u32,
    /// The driver's status, if it means that the cycle's work was not done.
    pub error: Option<NonZeroU16>,
    pub sleeps: u16,
    pub preemptions: u16,
    pub function: Function,
    pub action: Action,
    pub device: Option<u8>,
    /// The thread went to sleep in the gap, of its own accord.
    slept: bool,
    /// During the gap another thread carried its work on, as one does in a backward pass.
    pub helped: bool,
    /// The thread had no launch outstanding during the gap.
    pub settled: bool,
    /// Its counters have been read since.
    pub counted: bool,
}

impl Step {
    pub fn new(call: &DriverCall, stream: u32) -> Self {
        Self {
            began: call.began,
            took: (call.returned - call.began).max(Nanos::ZERO),
            gap: Nanos::ZERO,
            off_in_gap: Nanos::ZERO,
            off_in_call: Nanos::ZERO,
            queued: Nanos::ZERO,
            object: call.object,
            stream,
            lost: 0,
            error: NonZeroU16::new(call.error).filter(|_| call.spoils_its_cycle()),
            sleeps: 0,
            preemptions: 0,
            function: call.function,
            action: call.action,
            device: call.device,
            slept: false,
            helped: false,
            settled: false,
            counted: false,
        }
    }

    pub fn returned(&self) -> Moment {
        self.began + self.took
    }

    /// All graphs have one key.
    pub fn key(&self) -> Key {
        Key(self.action, if self.action == Action::Launch { self.object } else { 0 })
    }

    /// Its key, and the others that it answers to.
    pub fn keys(&self) -> impl Iterator<Item = Key> + use<> {
        let graph = self.action == Action::GraphLaunch && self.object != 0;
        let first = self.is(Key::FIRST_AFTER_A_WAIT).then_some(Key::FIRST_AFTER_A_WAIT);
        [self.key()].into_iter().chain(graph.then_some(Key(self.action, self.object))).chain(first)
    }

    pub fn is(&self, key: Key) -> bool {
        match key {
            Key::FIRST_AFTER_A_WAIT => self.settled && self.action.is_launch(),
            _ => key == self.key() || key.is_one_graph() && key == Key(self.action, self.object),
        }
    }

    pub fn uploads_input(&self) -> bool {
        self.action == Action::Upload && !(1..SMALLEST_INPUT).contains(&self.object)
    }

    /// The bytes that it uploads, as far as that is known.
    pub fn uploaded(&self) -> u64 {
        if self.action == Action::Upload { self.object } else { 0 }
    }

    /// For how long the thread had nothing to do in the gap.
    pub fn rest(&self) -> Nanos {
        if self.slept && !self.helped { self.off_in_gap - self.queued } else { Nanos::ZERO }
    }

    /// The part of the gap that was the thread's own work. Being preempted is no rest.
    pub fn work_in_gap(&self) -> Nanos {
        let asleep =
            if self.slept { self.off_in_gap - self.queued + COST_OF_A_SLEEP } else { Nanos::ZERO };
        (self.gap - asleep).max(Nanos::ZERO)
    }
}

/// Works out from a thread's counters when it was off its core.
#[derive(Default)]
pub struct Timeline {
    /// Those that have come, and whose call has not.
    readings: Vec<Counters>,
    latest: Option<Counters>,
    returned: Option<Moment>,
    /// The calls that were lost since the latest step.
    pub lost: u64,
    /// The spans since the latest reading: the gap and the call of each step count as one each.
    unread: usize,
    /// The share of a wait that the thread sleeps through. A wait that spins has none.
    asleep_in_waits: f64,
}

impl Timeline {
    pub fn read(&mut self, counters: Counters) {
        self.readings.push(counters);
    }

    pub fn lose(&mut self, calls: u64) {
        let (lost, asleep_in_waits) = (self.lost.saturating_add(calls), self.asleep_in_waits);
        *self = Self { lost, asleep_in_waits, ..Self::default() };
    }

    pub fn push(&mut self, mut step: Step, steps: &mut Vec<Step>) {
        step.gap = self.returned.map_or(Nanos::ZERO, |at| (step.began - at).max(Nanos::ZERO));
        self.returned = Some(step.returned());
        step.lost = u32::try_from(std::mem::take(&mut self.lost)).unwrap_or(u32::MAX);
        steps.push(step);
        self.unread = (self.unread + 2).min(2 * MOST_UNREAD);
        for index in 0..self.readings.len() {
            let reading = self.readings[index];
            let before_the_call = usize::from(reading.at < step.returned());
            self.share_out(reading, steps, before_the_call);
            self.unread = before_the_call;
        }
        self.readings.clear();
    }

    /// Gives the time off the core since the previous reading to the spans between the two.
    /// `skipped` is 1 if the last step's call is not among them.
    fn share_out(&mut self, now: Counters, steps: &mut [Step], skipped: usize) {
        let Some(before) = self.latest.replace(now) else { return };
        let mut off = (now.at - before.at) - (now.cpu - before.cpu);
        let [sleeps, preemptions] =
            [(now.sleeps, before.sleeps), (now.preemptions, before.preemptions)]
                .map(|(now, before)| now.wrapping_sub(before).min(u16::MAX.into()) as u16);
        let spans = (2 * steps.len()).saturating_sub(self.unread)..2 * steps.len() - skipped;
        steps[spans.start / 2..].iter_mut().for_each(|step| step.counted = true);
        let length = |steps: &[Step], span: usize| match span % 2 {
            0 => steps[span / 2].gap,
            _ => steps[span / 2].took,
        };
        let mut long: Vec<usize> = spans.filter(|&span| length(steps, span) >= LONG).collect();
        long.sort_by_key(|&span| std::cmp::Reverse(length(steps, span)));
        let counted = &mut steps[long.first().map_or(steps.len() - 1, |span| span / 2)];
        counted.sleeps = counted.sleeps.saturating_add(sleeps);
        counted.preemptions = counted.preemptions.saturating_add(preemptions);

        let is_wait =
            |steps: &[Step], span: usize| span % 2 == 1 && steps[span / 2].action.is_wait();
        if long.iter().all(|&span| is_wait(steps, span)) && preemptions == 0 && !long.is_empty() {
            let waited: Nanos = long.iter().map(|&span| length(steps, span)).sum();
            let share = (off.as_f64() / waited.as_f64()).clamp(0.0, 1.0);
            self.asleep_in_waits += (share - self.asleep_in_waits) / 2.0;
        }
        // Waits take what they are known to take. Then the gaps, and last the calls, take the rest.
        for &span in &long {
            if is_wait(steps, span) {
                let step = &mut steps[span / 2];
                step.off_in_call = step.took.scaled(self.asleep_in_waits).min(off).max(Nanos::ZERO);
                off = off - step.off_in_call;
            }
        }
        long.sort_by_key(|span| span % 2);
        let mut queued = now.queued.max(Nanos::ZERO);
        for span in long {
            let step = &mut steps[span / 2];
            let (length, part) = match span % 2 {
                0 => (step.gap, &mut step.off_in_gap),
                _ => (step.took, &mut step.off_in_call),
            };
            let more = (length - *part).min(off).max(Nanos::ZERO);
            (*part, off) = (*part + more, off - more);
            if span % 2 == 0 {
                step.queued = queued.min(more);
                queued = queued - step.queued;
            }
            step.slept |= span % 2 == 0 && sleeps > 0 && more >= LONG / 2;
        }
    }
}
