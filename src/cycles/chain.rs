//! Follows each frame from one stage to the next.

use std::collections::VecDeque;

use super::frame::Frame;
use super::hand_over::{Habit, HandOvers};
use super::relations::Link;
use super::stage::{StageId, Stages};
use super::turn::Turn;
use crate::model::{Moment, Nanos};

/// How long, and for how many later frames, a frame waits for a stage to take it up.
const PATIENCE: Nanos = Nanos::secs(20);
const MOST_WAITING: usize = 4_096;
/// When several frames wait for a stage, so many of its later turns, or this much time, show
/// whether it works them off or skips to the newest.
const LOOK_AHEAD: usize = 16;
const LOOK_AHEAD_FOR: Nanos = Nanos::secs(1);

/// The turns of one frame so far.
#[derive(Default)]
struct Partial {
    turns: Vec<Turn>,
    habits: Vec<Habit>,
}

pub struct Chain {
    links: Vec<Link>,
    prefetcher: Option<StageId>,
    /// For each stage, the frames that have passed those before it.
    waiting: Vec<VecDeque<Partial>>,
    /// The thread that began the previous frame, and when that was done.
    previous: Option<(u32, Moment)>,
    hand_overs: HandOvers,
    /// A new stage may still be at work on a frame that has been handed over without it.
    has_just_grown: bool,
}

impl Partial {
    fn began(&self) -> Moment {
        self.turns[0].first
    }

    /// From when a stage can have been working on it.
    fn ready_for(&self, link: Link) -> Moment {
        let last = &self.turns[self.turns.len() - 1];
        if link.is_nested { last.first } else { last.handed_on }
    }
}

impl Chain {
    pub fn new(mut links: Vec<Link>) -> Self {
        let prefetcher =
            links.iter().position(|link| link.fetches_ahead).filter(|_| links.len() > 1);
        Self {
            prefetcher: prefetcher.map(|at| links.remove(at).stage),
            waiting: links.iter().map(|_| VecDeque::new()).collect(),
            links,
            previous: None,
            hand_overs: HandOvers::default(),
            has_just_grown: false,
        }
    }

    /// Goes on with further stages, from the frame after the latest. No frame may be waiting.
    pub fn relink(&mut self, links: Vec<Link>, stages: &mut Stages) {
        let is_new = |link: &&Link| self.links.iter().all(|old| old.stage != link.stage);
        for link in links.iter().filter(is_new) {
            stages[link.stage].turns.retain(|turn| Some(turn.first) > self.previous.map(|it| it.1));
        }
        *self = Self { previous: self.previous, has_just_grown: true, ..Self::new(links) };
    }

    pub fn links(&self) -> &[Link] {
        &self.links
    }

    pub fn stages(&self) -> impl Iterator<Item = StageId> {
        self.links.iter().map(|link| link.stage).chain(self.prefetcher)
    }

    /// Hands over the frames that have passed every stage. Without `now`, all.
    pub fn advance(
        &mut self,
        stages: &mut Stages,
        now: Option<Moment>,
        mut take: impl FnMut(Frame),
    ) {
        self.prefetcher.inspect(|&id| stages[id].turns.clear());
        let is_pooled = stages[self.links[0].stage].is_pooled();
        let mut whole = |turns: &[Turn]| {
            let previous = self
                .previous
                .filter(|&(tid, _)| is_pooled || turns[0].shares_its_thread || tid != turns[0].tid);
            let frame = Frame::of(turns, previous.map(|(_, done)| done));
            self.previous = Some((turns[0].tid, frame.done));
            take(frame);
        };
        if let [only] = self.links[..] {
            return stages[only.stage].turns.drain(..).for_each(|turn| whole(&[turn]));
        }
        let (mut passed, mut complete_until) = (Vec::new(), Moment(i64::MAX));
        let mut is_counted = false;
        let has_own_thread = self.links.iter().any(|link| !stages[link.stage].is_pooled());
        for (&link, waiting) in self.links.iter().zip(&mut self.waiting) {
            waiting.extend(passed.drain(..));
            let stage = &mut stages[link.stage];
            let habit = Habit::of(stage, has_own_thread);
            // A frame that never reaches the main stage has been dropped, and so is absent.
            let pass_over =
                |frame: Partial, passed: &mut Vec<_>| passed.extend(is_counted.then_some(frame));
            while let Some(turn) = stage.turns.front().filter(|turn| turn.first < complete_until) {
                let may_wait = now.is_some_and(|now| now - turn.first < LOOK_AHEAD_FOR);
                let ready =
                    |turn: &Turn| waiting.partition_point(|it| it.ready_for(link) <= turn.first);
                let skipped = match ready(turn) {
                    0 | 1 => 0,
                    _ if turn.gap.rest == Nanos::ZERO => 0,
                    _ if may_wait && stage.turns.len() < LOOK_AHEAD => break,
                    _ => {
                        let ahead = stage.turns.iter().take(LOOK_AHEAD);
                        let ahead = ahead.take_while(|turn| turn.first < complete_until);
                        let spare =
                            ahead.enumerate().map(|(at, it)| ready(it).saturating_sub(at + 1));
                        spare.min().unwrap_or_default()
                    }
                };
                let is_for_a_frame = ready(turn) > 0;
                waiting.drain(..skipped).for_each(|frame| pass_over(frame, &mut passed));
                let begins_one = link == self.links[0] || link.is_main && !self.has_just_grown;
                self.has_just_grown &= !(link.is_main && is_for_a_frame);
                let frame = match is_for_a_frame {
                    true => waiting.pop_front(),
                    false => begins_one.then(Partial::default),
                };
                passed.extend(frame.zip(stage.turns.pop_front()).map(|(mut frame, turn)| {
                    frame.habits.push(habit);
                    frame.turns.push(turn);
                    frame
                }));
            }
            let is_stale = |frame: &Partial| now.is_none_or(|now| now - frame.began() > PATIENCE);
            while (waiting.front().is_some_and(is_stale) || waiting.len() > MOST_WAITING)
                && let Some(frame) = waiting.pop_front()
            {
                pass_over(frame, &mut passed);
            }
            let next_turn = stage.turns.front().map(|turn| turn.first);
            complete_until = complete_until.min(next_turn.unwrap_or(stage.complete_until));
            is_counted |= link.is_main;
        }
        for mut frame in passed {
            self.hand_overs.settle(&mut frame.turns, &frame.habits);
            whole(&frame.turns);
        }
    }
}
