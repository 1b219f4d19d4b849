//! A stage is the work that one thread, or any thread of a pool, does for each frame of a loop.

use std::collections::{BTreeMap, VecDeque};
use std::ops::{Index, IndexMut};

use itertools::Itertools;

use super::pattern::Pattern;
use super::turn::{Finish, Turn};
use crate::model::{Moment, Nanos};

/// How long a turn waits to hear that its work is complete: if that is rare, and if it is the rule.
const PATIENCE: [Nanos; 2] = [Nanos::millis(500), Nanos::secs(20)];
const MOST_IN_FLIGHT: usize = 1_024;
/// So many of the latest turns show how the stages of a process relate.
const RECENT: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct StageId(u32);

#[derive(Default)]
pub struct Stages {
    all: BTreeMap<StageId, Stage>,
    added: u32,
}

pub struct Stage {
    pub pattern: Pattern,
    pub found: Moment,
    /// In the order of their first calls.
    in_flight: VecDeque<Turn>,
    /// Those of which all is known.
    pub turns: VecDeque<Turn>,
    pub recent: VecDeque<Turn>,
    /// No turn that is still to come begins before this.
    pub complete_until: Moment,
    /// Above zero while most turns are finished by a wait after their last call.
    finished_later: i32,
    /// Calls that were lost, and not yet reported as lost cycles.
    pub lost_calls: u64,
}

impl Stages {
    pub fn add(&mut self, pattern: Pattern, found: Moment) -> StageId {
        let id = StageId(self.added);
        self.added += 1;
        let (in_flight, turns, recent) = Default::default();
        let (complete_until, finished_later, lost_calls) = (Moment(i64::MIN), 0, 0);
        let stage = Stage {
            pattern,
            found,
            in_flight,
            turns,
            recent,
            complete_until,
            finished_later,
            lost_calls,
        };
        self.all.insert(id, stage);
        id
    }

    pub fn remove(&mut self, id: StageId) {
        self.all.remove(&id);
    }

    pub fn ids(&self) -> Vec<StageId> {
        self.all.keys().copied().collect()
    }
}

impl Index<StageId> for Stages {
    type Output = Stage;

    fn index(&self, id: StageId) -> &Stage {
        &self.all[&id]
    }
}

impl IndexMut<StageId> for Stages {
    fn index_mut(&mut self, id: StageId) -> &mut Stage {
        self.all.get_mut(&id).expect("a stage is removed only with all that refers to it")
    }
}

impl Stage {
    pub fn push(&mut self, turn: Turn) {
        let insert = |turns: &mut VecDeque<Turn>, turn: Turn| {
            let later = turns.iter().rev().take_while(|other| other.first > turn.first).count();
            turns.insert(turns.len() - later, turn);
        };
        insert(&mut self.recent, turn.clone());
        self.recent.drain(..self.recent.len().saturating_sub(RECENT));
        insert(&mut self.in_flight, turn);
    }

    /// Keeps only enough turns for the first frames of a loop that is still to be found.
    pub fn keep_the_latest(&mut self) {
        self.turns.drain(..self.turns.len().saturating_sub(MOST_IN_FLIGHT));
    }

    /// Whether its turns move between threads.
    pub fn is_pooled(&self) -> bool {
        !self.recent.iter().map(|turn| turn.tid).all_equal()
    }

    /// Releases the turns of which all is known. Threads have no open turn that began before
    /// `cut_until`. Without `now`, no more facts are coming.
    pub fn settle<'a>(
        &mut self,
        cut_until: Moment,
        now: Option<Moment>,
        finishes_of: impl Fn(u32) -> Option<&'a VecDeque<Finish>>,
    ) {
        while let Some(turn) = self.in_flight.front().filter(|turn| turn.first <= cut_until) {
            let (finished, is_known) =
                finishes_of(turn.tid).map_or((None, true), |it| end_of(turn, it));
            let patience = PATIENCE[usize::from(self.finished_later > 0)];
            let is_crowded = self.in_flight.len() > MOST_IN_FLIGHT;
            if !is_known && !is_crowded && now.is_some_and(|now| now - turn.ended < patience) {
                break;
            }
            let Some(mut turn) = self.in_flight.pop_front() else { break };
            let is_later = finished > Some(turn.ended);
            // A rare later wait, such as the one at a program's end, is not for this frame.
            if is_later && self.finished_later >= 0 {
                turn.finished = finished;
            }
            self.finished_later =
                (self.finished_later + if is_later { 1 } else { -1 }).clamp(-4, 4);
            self.turns.push_back(turn);
        }
        self.complete_until =
            self.in_flight.front().map_or(cut_until, |it| it.first.min(cut_until));
    }
}

/// When the last of a turn's work was seen to end, and whether no later end can come. A wait that
/// also covers a later turn is for that one.
fn end_of(turn: &Turn, finishes: &VecDeque<Finish>) -> (Option<Moment>, bool) {
    // A host function has told of the launches before it, whoever waits for them later.
    let is_open = |began| turn.finished.is_none() && turn.host_functions.last() < Some(&began);
    let launches = turn.last_launches.iter().filter(|launch| is_open(launch.began));
    let (mut latest, mut is_known) = (None, true);
    for asked in launches.map(|launch| launch.began).chain(turn.host_functions.iter().copied()) {
        let found = finishes.get(finishes.partition_point(|finish| finish.asked < asked));
        latest = latest.max(found.filter(|finish| finish.asked == asked).map(|finish| finish.at));
        let is_passed = finishes.back().is_some_and(|finish| finish.asked > turn.ended);
        is_known &= is_passed || found.is_some_and(|finish| finish.asked == asked);
    }
    (latest, is_known)
}
