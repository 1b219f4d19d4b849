//! The late turns that have one suspect, and whether chance could have picked it.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;

use super::examine::{Verdict, time_of};
use super::history::Usage;
use super::suspect::{Suspect, blamable, is_computing};
use super::usual::Usual;
use crate::analysis::evidence::StallTotals;
use crate::analysis::statistics::divergence;
use crate::model::Nanos;
use crate::model::stacks::{Activity, Frame, Rival, Stack, State};
use crate::report::Confidence;
use crate::report::code::{Code, Place};

const MOST_STATES: usize = 64;
/// One in ten thousand, since there are many suspects and the test is made again and again.
const SURPRISING: f64 = 9.2;
/// One in fifty, for the second test that a function must pass.
const UNLIKELY: f64 = 3.9;

#[derive(Clone, Default)]
pub struct Pool {
    pub totals: StallTotals,
    /// The part of the loss that is counted among the stalls. A missing frame need not be a stall.
    pub in_stalls: StallTotals,
    pub looks: u64,
    /// Of all the looks in these turns, at threads that did not rest.
    pub out_of: u64,
    pub extra: Usage,
    time: Nanos,
    surprise: f64,
    states: BTreeMap<Arc<State>, Nanos>,
}

/// How many late turns there were to pick from.
#[derive(Clone, Copy, Default)]
pub struct Trials {
    pub late: u64,
    pub computing: u64,
}

impl Pool {
    pub fn add(&mut self, lost: Nanos, verdict: &Verdict, out_of: usize, extra: Usage) {
        self.totals.add_loss(lost);
        self.looks += verdict.looks.len() as u64;
        self.out_of += out_of as u64;
        self.extra = Usage { timed: extra.timed, ..self.extra + extra };
        self.time += time_of(&verdict.looks);
        self.surprise += verdict.surprise;
        for look in &verdict.looks {
            *self.states.entry(look.state.clone()).or_default() += look.covers;
        }
        if self.states.len() > MOST_STATES {
            let by_time = std::mem::take(&mut self.states).into_iter();
            self.states = by_time.k_largest_by_key(MOST_STATES / 2, |(_, time)| *time).collect();
        }
    }

    /// Absent while the looks are too few, or no more than chance would give.
    pub fn confidence(
        &self,
        suspect: &Suspect,
        trials: Trials,
        usual: &Usual,
    ) -> Option<Confidence> {
        let count = self.totals.count as f64;
        // These turns were picked from all the late ones for having such looks.
        let by_picking = count * (1.0 + (trials.late as f64 / count).max(1.0).ln());
        let stands_out = self.looks >= 4 && self.surprise - by_picking >= SURPRISING;
        let holds = match suspect {
            Suspect::Computing(None) => false,
            Suspect::Computing(Some(function)) => {
                let polls = usual.passes_the_time_in(|state| suspect.matches(state));
                stands_out && !polls && self.is_no_freeze(suspect, function, trials, usual)
            }
            Suspect::LateInput | Suspect::AddedWork(_) => self.looks >= 4,
            Suspect::Faults => self.looks >= 4 && self.extra.major_faults >= count,
            Suspect::Preempted => return Some(Confidence::Confirmed),
            _ => stands_out,
        };
        holds.then_some(match (self.totals.count, self.looks) {
            (3.., 10..) => Confidence::Confirmed,
            (2.., 6..) | (_, 20..) => Confidence::Likely,
            _ => Confidence::Possible,
        })
    }

    /// A thread that the machine slows or freezes is late wherever it happens to be, and so mostly
    /// where it usually is. A culprit gets more of the late turns than its usual share of the time,
    /// or else takes several times as long as usual in nearly all of them.
    fn is_no_freeze(
        &self,
        suspect: &Suspect,
        function: &Frame,
        trials: Trials,
        usual: &Usual,
    ) -> bool {
        let line = self.heaviest(|state| frame_in(&state.stack, function).cloned());
        let line = line.filter(|&(_, share)| share >= 0.6).map(|(line, _)| line);
        let is_here = |state: &State| {
            suspect.matches(state) && line.as_ref().is_none_or(|line| state.stack.0.contains(line))
        };
        let usual_share =
            (usual.tally(is_here).looks + 1.0) / (usual.tally(is_computing).looks + 2.0);
        let (count, all) =
            (self.totals.count as f64, trials.computing.max(self.totals.count) as f64);
        let is_rare =
            count / all > usual_share && all * divergence(count / all, usual_share) >= UNLIKELY;
        let usual_time = usual.time_in(is_here).scaled(count);
        is_rare || (count >= 3.0 && self.time >= usual_time * 4)
    }

    /// The value that holds most of the time among the states that have one, and its share of that.
    pub fn heaviest<K: Ord>(&self, key: impl Fn(&State) -> Option<K>) -> Option<(K, f64)> {
        let mut times = BTreeMap::<K, Nanos>::new();
        for (state, &time) in &self.states {
            if let Some(key) = key(state) {
                *times.entry(key).or_default() += time;
            }
        }
        let all: Nanos = times.values().copied().sum();
        let (key, time) = times.into_iter().min_by_key(|&(_, time)| Reverse(time))?;
        Some((key, time.as_f64() / all.as_f64().max(1.0)))
    }

    /// Where the loop's own thread was.
    pub fn own_code(&self, suspect: &Suspect) -> Code {
        let function = match suspect {
            Suspect::Computing(function) => function.as_ref(),
            _ => None,
        };
        self.code(|state| Some((&state.thread.name, &state.stack)), function)
    }

    pub fn holders_code(&self) -> Code {
        self.code(
            |state| match &state.activity {
                Activity::Locked { holder: Some(it), .. } => Some((&it.thread.name, &it.stack)),
                _ => None,
            },
            None,
        )
    }

    /// `of` gives a thread's name and stack. Without `function`, the innermost one is blamed.
    fn code(
        &self,
        of: impl Fn(&State) -> Option<(&Arc<str>, &Stack)>,
        function: Option<&Frame>,
    ) -> Code {
        let innermost =
            || self.heaviest(|state| Some(blamable(of(state)?.1).next()?.function_alone()));
        let function = function.cloned().or_else(|| Some(innermost()?.0));
        let frame =
            function.and_then(|it| self.heaviest(|state| frame_in(of(state)?.1, &it).cloned()));
        let frame = frame.map(|(frame, _)| frame);
        let call = frame.as_ref().and_then(|frame| {
            self.heaviest(|state| {
                let frames = &of(state)?.1.0;
                let index = frames.iter().position(|other| other == frame)?;
                Some(index.checked_sub(1).and_then(|below| frames[below].function.clone()))
            })
        });
        let target = self.heaviest(|state| match &state.activity {
            Activity::Blocked { target, .. } => target.clone(),
            _ => None,
        });
        Code {
            place: frame.as_ref().map(Place::from).unwrap_or_default(),
            thread: self.heaviest(|state| Some(of(state)?.0.clone())).map(|(name, _)| name),
            call: call.filter(|&(_, share)| share > 0.5).and_then(|(call, _)| call),
            target: target.map(|(target, _)| target),
            share: 1.0,
        }
    }

    /// The process that was runnable on the core in most of the looks that found one, if those are
    /// a fair part of the wait. The thread is the one of it that was seen most.
    pub fn rival(&self) -> Option<Rival> {
        let rival = |state: &State| match &state.activity {
            Activity::Behind(rival) => Some(rival.clone()),
            _ => None,
        };
        let (pid, share) = self.heaviest(|state| Some(rival(state)?.pid))?;
        let of_it = |state: &State| rival(state).filter(|rival| rival.pid == pid);
        let seen = self.states.iter().filter(|(state, _)| of_it(state).is_some());
        let seen: Nanos = seen.map(|(_, &time)| time).sum();
        let (main, _) = self.heaviest(of_it)?;
        (share > 0.5 && self.looks >= 4 && seen * 4 >= self.extra.queued).then_some(main)
    }
}

fn frame_in<'a>(stack: &'a Stack, function: &Frame) -> Option<&'a Frame> {
    blamable(stack).find(|frame| frame.is_in_function_of(function))
}
