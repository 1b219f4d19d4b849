//! Holds one thread's calls until they can be cut into turns.

use std::collections::VecDeque;

use super::stage::{StageId, Stages};
use super::step::{Step, Timeline};
use super::turn::{Finish, Turn};
use crate::model::facts::{Action, Function};
use crate::model::{Moment, Nanos};

/// About 16 MiB. It holds a dozen turns of a loop with 20,000 launches in each.
const MOST_STEPS: usize = 262_144;
/// A turn that looks complete is taken to be over when its thread has been silent for this long.
const SILENCE: Nanos = Nanos::secs(1);
const LONG_SILENCE: Nanos = Nanos::secs(20);

#[derive(Default)]
pub struct Thread {
    pub tid: u32,
    pub name: Option<String>,
    pub timeline: Timeline,
    /// From the beginning of the open turn, if there is one.
    pub steps: Vec<Step>,
    /// The steps that have been cut, while their loop may yet prove to be a warm-up.
    pub on_trial: Option<Vec<Step>>,
    /// The ends of its launches and host functions, in the order of the calls.
    pub finishes: VecDeque<Finish>,
    /// The stages that it works for.
    pub stages: Vec<StageId>,
    /// The stages whose code it runs in a loop of its own.
    pub twin_of: Vec<StageId>,
    /// When its latest launch began, and in which stream, while no wait has covered that.
    pub outstanding: Option<(Moment, u32)>,
    /// The stream of its latest launch, until it has waited itself.
    pub unawaited: Option<u32>,
    pub latest: Moment,
    /// When its latest launch or range began.
    pub launched: Moment,
    pub first_launched: Option<Moment>,
    /// The call that it has been inside for long.
    pub inside: Option<(Action, Moment)>,
    /// How many of its runs of launches up to a wait belong to no loop.
    pub bursts_outside: u64,
    /// Its launches since the process has had a loop.
    pub launches_beside_loops: u64,
    /// How many of `steps` have been looked at.
    pub cursor: usize,
    open: Option<OpenTurn>,
    after_loss: bool,
    /// How much of the work before the open turn was the tail of another timer's turn.
    tail_of_other: Nanos,
}

#[derive(Clone, Copy)]
struct OpenTurn {
    stage: StageId,
    begins: usize,
    /// The place of its latest mark, and how many it has had.
    mark: usize,
    marks: usize,
}

impl Thread {
    pub fn new(tid: u32) -> Self {
        Self { tid, ..Self::default() }
    }

    pub fn add_finish(&mut self, finish: Finish) {
        let later = self.finishes.iter().rev().take_while(|it| it.asked > finish.asked).count();
        self.finishes.insert(self.finishes.len() - later, finish);
    }

    pub fn is_in_a_range(&self) -> bool {
        let mut ends = self.steps.iter().rev().filter(|step| step.function == Function::Range);
        ends.next().is_some_and(|step| step.action == Action::BeginRange)
    }

    pub fn is_full(&self) -> bool {
        self.steps.len() >= MOST_STEPS
    }

    /// The stage and the beginning of the turn that it is in.
    pub fn open_turn(&self) -> Option<(StageId, Moment)> {
        self.open.map(|open| (open.stage, self.steps[open.begins].began))
    }

    /// The calls that have come since the end of its latest turn, had that been the loop's last.
    pub fn unclaimed(&self, stages: &Stages) -> &[Step] {
        let Some(open) = self.open else { return &self.steps };
        let own = stages[open.stage].pattern.last_turn(&self.steps[open.begins..]);
        &self.steps[own.map_or(open.mark + 1, |calls| open.begins + calls)..]
    }

    /// Gives each stage the turns that its latest calls complete.
    pub fn cut(&mut self, stages: &mut Stages, now: Moment) {
        if self.stages.is_empty() {
            return;
        }
        let mut taken = 0;
        for at in self.cursor..self.steps.len() {
            let step = self.steps[at];
            if step.lost > 0 {
                self.lose(taken, at, step.lost.into(), stages);
                taken = at;
            }
            if step.action == Action::EndRange {
                taken = self.close(taken, at + 1, None, stages);
            }
            let is_its_mark = |&&id: &&StageId| step.is(stages[id].pattern.mark);
            let Some(&stage) = self.stages.iter().find(is_its_mark) else { continue };
            let pattern = &stages[stage].pattern;
            let earliest = self.open.map_or(taken, |open| open.mark + 1);
            let Some(begins) = pattern.boundary(&self.steps[taken..=at], earliest - taken) else {
                self.open.iter_mut().for_each(|open| open.mark = at);
                continue;
            };
            let begins = taken + begins;
            if let Some(open) = self.open.as_mut().filter(|open| open.stage == stage)
                && pattern.repeats.is_none_or(|repeats| open.marks < repeats)
                && !pattern.rests(&self.steps[begins])
            {
                (open.mark, open.marks) = (at, open.marks + 1);
                continue;
            }
            taken = self.close(taken, begins, Some(stage), stages);
            self.open = Some(OpenTurn { stage, begins, mark: at, marks: 1 });
        }
        if let Some(open) = self.open {
            let (stage, steps) = (&stages[open.stage], &self.steps[open.begins..]);
            let silent = if self.inside.is_none() { now - self.latest } else { Nanos::ZERO };
            // A pool's other threads go on, and their turns wait for this one.
            let is_passed = stage.recent.back().is_some_and(|turn| turn.first > self.latest);
            let is_left = || is_passed && (silent > LONG_SILENCE || !stage.pattern.launches());
            let is_over = silent > SILENCE + stage.pattern.interval
                && (stage.pattern.is_complete(steps) || is_left());
            if is_over || self.steps.len() - open.begins >= MOST_STEPS {
                taken = self.close(taken, self.steps.len(), None, stages);
            }
        }
        self.cursor = self.steps.len();
        self.remove(taken);
    }

    /// Ends the open turn as the last of its loop. The calls after it stay for the next loop,
    /// unless this `is_final` and they are a run of further turns.
    pub fn end_loop(&mut self, stages: &mut Stages, is_final: bool) {
        if !self.stages.is_empty()
            && let lost @ 1.. = std::mem::take(&mut self.timeline.lost)
        {
            self.lose(0, self.steps.len(), lost, stages);
        }
        let Some(open) = self.open else { return };
        let (pattern, steps) = (&stages[open.stage].pattern, &self.steps[open.begins..]);
        let has_unmarked = is_final && pattern.unmarked_turns(steps).len() > 1;
        let calls = if has_unmarked { Some(steps.len()) } else { pattern.last_turn(steps) };
        let taken = calls.map_or(0, |calls| self.close(0, open.begins + calls, None, stages));
        self.open = None;
        self.remove(taken);
        self.cursor = 0;
    }

    /// Drops the open turn, of which the calls from the step `at` on were lost.
    fn lose(&mut self, taken: usize, at: usize, calls: u64, stages: &mut Stages) {
        let stage = self.open.take().map(|open| open.stage).or(self.stages.first().copied());
        stage.inspect(|&stage| stages[stage].lost_calls += calls + (at - taken) as u64);
        self.after_loss = true;
    }

    /// Takes back the steps that its loop had, as if that had never been found.
    pub fn begin_again(&mut self) {
        let mut steps = self.on_trial.take().unwrap_or_default();
        steps.append(&mut self.steps);
        (self.steps, self.open, self.cursor) = (steps, None, 0);
    }

    /// Forgets the oldest calls, which no loop has taken.
    pub fn discard(&mut self, count: usize) {
        if self.open.is_none() {
            self.count_as_outside(0, count);
            self.remove(count);
        }
    }

    /// Ends the open turn before the step `ends`, at which a turn of `next` may begin. Returns how
    /// many steps have been dealt with.
    fn close(
        &mut self,
        taken: usize,
        ends: usize,
        next: Option<StageId>,
        stages: &mut Stages,
    ) -> usize {
        let Some(OpenTurn { stage, begins, .. }) = self.open.take() else { return taken };
        match self.after_loss {
            true => stages[stage].lost_calls += (begins - taken) as u64,
            false => self.count_as_outside(taken, begins),
        }
        let other = next.filter(|&next| next != stage).and_then(|id| stages[id].pattern.own_code);
        let tail =
            stages[stage].pattern.own_code.zip(other).map_or(Nanos::ZERO, |(own, other)| {
                own.tail_in(self.steps[ends].work_in_gap(), other)
            });
        let (stage, steps) = (&mut stages[stage], &self.steps[begins..ends]);
        // Whatever a helper does after its job is some other job.
        let is_helper = stage.is_pooled() && !stage.pattern.launches();
        let steps =
            &steps[..stage.pattern.last_turn(steps).filter(|_| is_helper).unwrap_or(steps.len())];
        let mut from = 0;
        for to in stage.pattern.unmarked_turns(steps).into_iter().chain([steps.len()]) {
            let mut turn = Turn::of(self.tid, &steps[from..to], &stage.pattern, &self.finishes);
            if stage.pattern.is_of_ranges() {
                turn.follow(&self.steps[taken..=begins]);
            }
            let own_tail = if to == steps.len() { tail } else { Nanos::ZERO };
            turn.settle_own_code(std::mem::replace(&mut self.tail_of_other, own_tail), own_tail);
            turn.shares_its_thread = self.stages.len() > 1;
            turn.after_loss = std::mem::take(&mut self.after_loss);
            stage.push(turn);
            from = to;
        }
        ends
    }

    fn count_as_outside(&mut self, from: usize, to: usize) {
        let opens_a_burst = |step: &&Step| step.action.is_launch() && step.settled;
        self.bursts_outside += self.steps[from..to].iter().filter(opens_a_burst).count() as u64;
    }

    fn remove(&mut self, count: usize) {
        let removed = self.steps.drain(..count);
        match &mut self.on_trial {
            Some(kept) if kept.len() + count < MOST_STEPS => kept.extend(removed),
            _ => self.on_trial = (drop(removed), None).1,
        }
        self.cursor = self.cursor.saturating_sub(count);
        if let Some(open) = &mut self.open {
            (open.begins, open.mark) = (open.begins - count, open.mark - count);
        }
        if self.steps.capacity() > 16_384 + 4 * self.steps.len() {
            self.steps.shrink_to(8_192 + self.steps.len());
        }
    }
}
