//! Finds what one late turn holds in excess of a usual one.
//!
//! Looks say where the time went. Only the counters say whether a runnable thread computed or
//! waited for a core, and only the cycles say exactly how long the loop rested.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::history::{Seen, Usage};
use super::suspect::{Suspect, blamable, is_computing};
use super::turns::Turn;
use super::usual::Usual;
use crate::analysis::parts::addition_behind;
use crate::model::Nanos;
use crate::model::stacks::{Activity, Awaited, Frame, State};

/// A suspect must account for this share of the loss.
const FAIR_SHARE: f64 = 0.3;
/// On a crowded machine, work can take ten times as long as it would alone.
const LEAST_SHARE: f64 = 0.08;
/// With a major fault in each such time, running means handling them.
const TIME_FOR_A_FAULT: Nanos = Nanos::millis(1);
/// The counter of a running thread's CPU time moves only at the kernel's tick.
const COUNTER_LAG: Nanos = Nanos::millis(5);

pub struct LateTurn<'a> {
    pub turn: Turn,
    /// More than one where a delay held up several cycles.
    pub turns: usize,
    pub lost: Nanos,
    pub looks: Vec<&'a Seen>,
    pub usage: Usage,
    pub threads: &'a BTreeSet<u32>,
    pub usual: &'a Usual,
    /// The time from one cycle to the next.
    pub period: Nanos,
    /// The cycle's own, exact count of CPU time says that most of the loss was not computing.
    pub was_off_its_core: bool,
}

pub struct Verdict<'a> {
    pub suspect: Suspect,
    /// The looks that show it.
    pub looks: Vec<&'a Seen>,
    /// Minus the logarithm of the chance that a usual turn gives so many of them.
    pub surprise: f64,
}

impl<'a> LateTurn<'a> {
    /// Beyond those of as many usual turns.
    pub fn extra_usage(&self) -> Usage {
        let (own, usual) = (self.usage, self.usual.usage_of(self.turns));
        let is_noise = self.was_off_its_core && self.lost.scaled(FAIR_SHARE) < COUNTER_LAG;
        Usage {
            ran: if is_noise { Nanos::ZERO } else { (own.ran - usual.ran).max(Nanos::ZERO) },
            queued: (own.queued - usual.queued).clamp(Nanos::ZERO, self.lost),
            maybe_queued: own.maybe_queued.min(self.lost),
            major_faults: (own.major_faults - usual.major_faults).max(0.0),
            timed: own.timed,
        }
    }

    pub fn verdict(&self) -> Option<Verdict<'a>> {
        let extra = self.extra_usage();
        let (resting, busy): (Vec<_>, Vec<_>) =
            self.looks.iter().partition(|look| self.usual.rests_in(&look.state));
        if let Some(reason) = addition_behind(self.turn.additions, self.lost) {
            return Some(Verdict {
                suspect: Suspect::AddedWork(reason),
                looks: busy,
                surprise: 0.0,
            });
        }
        let excesses = self
            .by_suspect(&busy, extra)
            .into_iter()
            .map(|(suspect, looks)| (self.excess(&suspect, &looks, extra), suspect, looks));
        // When one of the loop's threads is held up, the others soon wait for it.
        let worst =
            excesses.filter(|(excess, ..)| self.accounts_for_it(*excess, extra)).max_by_key(
                |(excess, suspect, _)| (!matches!(suspect, Suspect::OtherThread(_)), *excess),
            );
        if let Some((_, suspect, looks)) = worst {
            let (suspect, looks) = self.narrowed(suspect, looks);
            return Some(Verdict { surprise: self.surprise(&suspect, &looks), suspect, looks });
        }
        if extra.queued * 2 > self.lost {
            let looks = busy.into_iter().filter(|look| is_computing(&look.state)).collect();
            return Some(Verdict { suspect: Suspect::Preempted, looks, surprise: 0.0 });
        }
        let had_a_core = extra.queued + extra.maybe_queued < self.lost.scaled(FAIR_SHARE);
        let looks = self.overdue(resting).filter(|_| had_a_core)?;
        Some(Verdict { suspect: Suspect::LateInput, looks, surprise: 0.0 })
    }

    /// Whatever a thread does on a busy machine brings waits for a core with it. So a clear excess
    /// need only account for most of the time that was not lost in the run queue.
    fn accounts_for_it(&self, excess: Nanos, extra: Usage) -> bool {
        let is_clear = excess >= (COUNTER_LAG * 2).max(self.usual.usage_of(self.turns).ran);
        let share = excess.as_f64() / self.lost.as_f64();
        share >= FAIR_SHARE
            || (is_clear && share >= LEAST_SHARE && excess * 2 >= self.lost - extra.queued)
    }

    fn by_suspect(&self, looks: &[&'a Seen], extra: Usage) -> BTreeMap<Suspect, Vec<&'a Seen>> {
        let is_faulting = TIME_FOR_A_FAULT.scaled(extra.major_faults)
            >= (self.lost - extra.queued).max(TIME_FOR_A_FAULT * 4);
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for &look in looks {
            let suspect = match Suspect::of(&look.state) {
                _ if self.waits_for_own_thread(&look.state) => continue,
                Some(Suspect::Computing(_)) | None if is_faulting => Suspect::Faults,
                // A thread that a cgroup freezes is outside any system call too.
                Some(Suspect::Faults) if self.usage.major_faults == 0.0 => continue,
                Some(suspect) => suspect,
                None => continue,
            };
            groups.entry(suspect).or_default().push(look);
        }
        groups
    }

    /// The looks at that other thread say what it was doing.
    fn waits_for_own_thread(&self, state: &State) -> bool {
        let Activity::Locked { holder: Some(holder), .. } = &state.activity else { return false };
        self.threads.contains(&holder.thread.tid)
    }

    fn excess(&self, suspect: &Suspect, looks: &[&Seen], extra: Usage) -> Nanos {
        let excess = time_of(looks) - self.usual_time(|state| suspect.matches(state));
        let on_own_core = |look: &&Seen| !matches!(look.state.activity, Activity::Locked { .. });
        match suspect {
            // Native code is not seen while it runs in the kernel, so the counter says more.
            Suspect::Computing(_) if extra.timed > 0 => extra.ran,
            Suspect::Collecting if extra.timed > 0 && looks.iter().all(on_own_core) => {
                // It must not lose to the counter's figure, which holds its time too.
                let other = self.looks.iter().filter(|look| is_computing(&look.state)).copied();
                let other = time_of(&other.collect_vec()) - self.usual_time(is_computing);
                if excess > other { extra.ran + Nanos(1) } else { excess.min(extra.ran) }
            }
            Suspect::Faults => excess + extra.ran.min(TIME_FOR_A_FAULT.scaled(extra.major_faults)),
            Suspect::Computing(_) => excess,
            // A thread that waits for a core is not asleep, so a wait has only the time left over.
            _ => excess.min(self.lost - extra.queued),
        }
    }

    /// The loop's rest is left out, as it is from the late turn: it may be in the same function.
    fn usual_time(&self, wanted: impl Fn(&State) -> bool) -> Nanos {
        let is_wanted = |state: &State| wanted(state) && !self.usual.rests_in(state);
        self.usual.time_in(is_wanted).scaled(self.turns as f64)
    }

    /// Of the functions that hold most of the extra computing, the innermost.
    fn narrowed(&self, suspect: Suspect, looks: Vec<&'a Seen>) -> (Suspect, Vec<&'a Seen>) {
        if suspect != Suspect::Computing(None) {
            return (suspect, looks);
        }
        let has_a_stack = |state: &State| is_computing(state) && !state.stack.0.is_empty();
        let read = looks.iter().filter(|look| has_a_stack(&look.state)).copied().collect_vec();
        let whole = time_of(&read) - self.usual_time(has_a_stack);
        let frames = looks.iter().flat_map(|look| {
            let frames = blamable(&look.state.stack).collect_vec();
            frames
                .into_iter()
                .rev()
                .enumerate()
                .map(|(depth, frame)| (frame.function_alone(), depth))
        });
        let depths: BTreeMap<Frame, usize> = frames.collect();
        let candidates = depths.into_iter().filter_map(|(function, depth)| {
            let suspect = Suspect::Computing(Some(function));
            let own =
                looks.iter().filter(|look| suspect.matches(&look.state)).copied().collect_vec();
            let excess = time_of(&own) - self.usual_time(|state| suspect.matches(state));
            (excess > Nanos::ZERO && excess * 5 >= whole * 3).then_some((
                (depth, excess),
                suspect,
                own,
            ))
        });
        let innermost = candidates.max_by_key(|(rank, ..)| *rank);
        innermost.map_or((suspect, looks), |(_, suspect, own)| (suspect, own))
    }

    /// Chernoff's bound for a Poisson count.
    fn surprise(&self, suspect: &Suspect, looks: &[&Seen]) -> f64 {
        let usual = self.usual_time(|state| suspect.matches(state)) + self.usual.resolution();
        let (seen, ratio) = (looks.len() as f64, time_of(looks).as_f64() / usual.as_f64().max(1.0));
        if ratio > 1.0 { seen * (ratio.ln() - 1.0 + 1.0 / ratio) } else { 0.0 }
    }

    /// The looks that found the loop resting when it should have begun, if that is where the time
    /// went.
    fn overdue(&self, resting: Vec<&'a Seen>) -> Option<Vec<&'a Seen>> {
        let Turn { from, begins, to, .. } = self.turn;
        let longer_by = self.turn.rest() - (self.period - (to - begins)).max(Nanos::ZERO);
        let is_overdue = |look: &&Seen| ((begins - self.lost).max(from)..begins).contains(&look.at);
        let looks = resting.into_iter().filter(is_overdue).collect_vec();
        let all = self.looks.iter().copied().filter(is_overdue).count();
        // A timer that fires a little late is the machine's doing. One that is set for a later
        // period stands for a frame that did not come. A timeout is a timer too.
        let by_a_timer = |look: &&Seen| {
            matches!(
                look.state.activity,
                Activity::Blocked { on: Awaited::Timer, .. }
                    | Activity::Blocked { timed_out: true, .. }
            )
        };
        let least =
            if looks.iter().any(by_a_timer) { self.period.scaled(0.75) } else { Nanos::ZERO };
        let is_the_loss = longer_by * 2 >= self.lost && self.lost >= least;
        (is_the_loss && !looks.is_empty() && looks.len() * 3 >= all * 2).then_some(looks)
    }
}

pub fn time_of(looks: &[&Seen]) -> Nanos {
    looks.iter().map(|look| look.covers).sum()
}
