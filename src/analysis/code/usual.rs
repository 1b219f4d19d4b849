//! What the loop's threads do in a usual turn.

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;

use super::history::{Seen, Usage};
use super::suspect::is_computing;
use super::turns::Turn;
use crate::model::Nanos;
use crate::model::stacks::{Activity, Awaited, Frame, State};
use crate::report::code::UsualCode;

const MOST_STATES: usize = 1_024;
/// Beyond so many looks, older ones count half, since the usual turn may drift.
const REMEMBERED: f64 = 8_192.0;
/// With fewer looks, too much that is usual has not been seen yet.
const ENOUGH: f64 = 40.0;
const MOST_LISTED: usize = 8;

#[derive(Clone, Default)]
pub struct Usual {
    states: BTreeMap<Arc<State>, Tally>,
    all: Tally,
    turns: f64,
    usage: Usage,
}

#[derive(Clone, Copy, Default, derive_more::AddAssign, derive_more::Add, derive_more::Sum)]
pub struct Tally {
    pub looks: f64,
    pub time: Nanos,
    /// The part of `time` that lay between cycles.
    between: Nanos,
    /// The part of `between` in which the thread ran on straight after a cycle's last call.
    trailing: Nanos,
}

impl Tally {
    /// The time between cycles, once the earlier one's last lines are done.
    fn idle(self) -> Nanos {
        self.between - self.trailing
    }

    fn halved(self) -> Self {
        let Self { looks, time, between, trailing } = self;
        Self { looks: looks / 2.0, time: time / 2, between: between / 2, trailing: trailing / 2 }
    }
}

impl Usual {
    /// `turns` follow one another, and `looks` were taken in them.
    pub fn add<'a>(&mut self, turns: &[Turn], looks: impl Iterator<Item = &'a Seen>, usage: Usage) {
        for look in looks {
            let turn = turns.get(turns.partition_point(|turn| turn.to < look.at));
            let is_between = turn.is_some_and(|turn| look.at < turn.begins);
            let between = if is_between { look.covers } else { Nanos::ZERO };
            let trails =
                is_computing(&look.state) && turn.is_some_and(|it| it.may_trail_at(look.at));
            let trailing = if trails { between } else { Nanos::ZERO };
            let tally = Tally { looks: 1.0, time: look.covers, between, trailing };
            *self.states.entry(look.state.clone()).or_default() += tally;
            self.all += tally;
        }
        self.turns += turns.len() as f64;
        self.usage = Usage { timed: 0, ..self.usage + usage };
        while self.all.looks > REMEMBERED || self.states.len() > MOST_STATES {
            self.states.values_mut().for_each(|tally| *tally = tally.halved());
            self.states.retain(|_, tally| tally.looks > 0.2);
            (self.all, self.turns) = (self.all.halved(), self.turns / 2.0);
            self.usage = self.usage.scaled(0.5);
        }
    }

    pub fn is_known(&self) -> bool {
        self.all.looks >= ENOUGH
    }

    pub fn tally(&self, wanted: impl Fn(&State) -> bool) -> Tally {
        self.states.iter().filter(|(state, _)| wanted(state)).map(|(_, &tally)| tally).sum()
    }

    /// The time that one turn spends in these states.
    pub fn time_in(&self, wanted: impl Fn(&State) -> bool) -> Nanos {
        self.tally(wanted).time.scaled(1.0 / self.turns.max(1.0))
    }

    /// The time in one turn that could have escaped all looks.
    pub fn resolution(&self) -> Nanos {
        self.all.time.scaled(1.0 / (self.all.looks * self.turns).max(1.0))
    }

    pub fn usage_of(&self, turns: usize) -> Usage {
        self.usage.scaled(turns as f64 / self.turns.max(1.0))
    }

    /// Whether the loop rests here between its cycles. A write or a file is never its input.
    pub fn rests_in(&self, state: &State) -> bool {
        use Awaited::{Input, Thread, Timer};
        if !matches!(state.activity, Activity::Blocked { on: Timer | Thread | Input, .. }) {
            return false;
        }
        let here = self.tally(|other| is_same_wait(other, state));
        // Where cycles overlap there is no time between them, but threads still wait for work.
        let (part, whole) = match self.has_time_between() {
            true => (here.idle(), self.all.idle()),
            false => (here.time, self.all.time),
        };
        here.looks >= 3.0 && part * 10 >= whole
    }

    /// Whether these states fill most of the time between cycles, as code that polls for input does.
    pub fn passes_the_time_in(&self, wanted: impl Fn(&State) -> bool) -> bool {
        self.has_time_between() && self.tally(wanted).idle() * 2 > self.all.idle()
    }

    fn has_time_between(&self) -> bool {
        self.all.idle() * 50 > self.all.time
    }

    /// The user's functions that fill a usual cycle, the costliest first.
    pub fn code(&self) -> Vec<UsualCode> {
        let mut functions = BTreeMap::<Frame, BTreeMap<Option<u32>, Tally>>::new();
        let rests = self.states.keys().filter(|state| self.rests_in(state)).collect_vec();
        // A loop that spins until its next cycle runs on after the last call too, but does no work.
        let spins = self.passes_the_time_in(is_computing);
        let trailing = |tally: &Tally| if spins { Nanos::ZERO } else { tally.trailing };
        let inside = |tally: &Tally| tally.time - tally.between + trailing(tally);
        let mut whole = Nanos::ZERO;
        for (state, &tally) in self.states.iter().filter(|(state, _)| !rests.contains(state)) {
            whole += inside(&tally);
            let Some(frame) = state.stack.own().next() else { continue };
            let lines = functions.entry(frame.function_alone()).or_default();
            *lines.entry(frame.line).or_default() += tally;
        }
        let listed = functions.into_iter().filter_map(|(frame, lines)| {
            let all: Tally = lines.values().copied().sum();
            let looks = all.looks * inside(&all).as_f64() / all.time.as_f64().max(1.0);
            let (&line, _) = lines.iter().max_by_key(|(_, tally)| inside(tally))?;
            // With fewer looks, the time would be off by more than half.
            (looks >= 5.0).then(|| UsualCode {
                place: (&Frame { line, ..frame }).into(),
                time: inside(&all).scaled(1.0 / self.turns.max(1.0)),
                share: inside(&all).as_f64() / whole.as_f64(),
            })
        });
        listed.sorted_by_key(|code| std::cmp::Reverse(code.time)).take(MOST_LISTED).collect()
    }
}

/// A library's frames vary with the way in which it waits, so the user's own decide.
fn is_same_wait(one: &State, other: &State) -> bool {
    let awaited = |state: &State| match state.activity {
        Activity::Blocked { on, .. } => Some(on),
        _ => None,
    };
    awaited(one) == awaited(other)
        && one.stack.own().eq(other.stack.own())
        && (one.stack.own().next().is_some() || one.stack == other.stack)
}

impl Usage {
    fn scaled(self, factor: f64) -> Self {
        let (ran, queued) = (self.ran.scaled(factor), self.queued.scaled(factor));
        let maybe_queued = self.maybe_queued.scaled(factor);
        Self {
            ran,
            queued,
            maybe_queued,
            major_faults: self.major_faults * factor,
            timed: self.timed,
        }
    }
}
