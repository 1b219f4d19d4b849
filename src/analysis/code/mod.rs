//! Names the code behind a watched program's late cycles, from looks at its threads.
//!
//! Each late turn is set beside the usual ones and gets a suspect. Turns with the same suspect are
//! pooled, and a pool becomes a culprit when its looks are more than chance would give. Blaming
//! whatever runs when a cycle is overdue would pick the innocent code that comes last.

mod examine;
mod history;
mod pool;
mod suspect;
#[cfg(test)]
mod tests;
mod turns;
mod usual;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use itertools::Itertools;

use self::examine::{LateTurn, Verdict};
pub use self::history::{Histories, History};
use self::history::{Seen, Usage};
pub use self::pool::Pool;
use self::pool::Trials;
pub use self::suspect::Suspect;
use self::turns::{Turn, Turns};
use self::usual::Usual;
use super::statistics::push_bounded;
use crate::model::program::{Cycle, CycleRole, Pace};
use crate::model::push_sparing_largest;
use crate::model::stacks::{Hidden, MemoryState};
use crate::model::{Moment, Nanos, Reason, Sample};
use crate::report::code::{LateCode, UsualCode, why_hidden};
use crate::report::cycle::Difference;
use crate::report::{Confidence, SegmentReport, Stall};

/// Hardly any look falls into a shorter stall.
const SHORTEST: Nanos = Nanos::micros(300);
const MOST_POOLS: usize = 64;
const MOST_THREADS: usize = 32;
/// As many as the dashboard lists.
const MOST_KEPT: usize = 256;
/// The counters that cover a turn's end are read within this time after it.
const NEXT_READING: Nanos = Nanos::millis(20);

#[derive(Clone, Default)]
pub struct CodeEvidence {
    /// The pools that stand out, the costliest first.
    pub culprits: Vec<Culprit>,
    pub hidden: Vec<Hidden>,
    pub memory: Option<MemoryState>,
    pub timed: TimedLoss,
    /// The loop's own period, and the one that it has now, while that is longer.
    pub slowed: Option<(Nanos, Nanos)>,
    threads: BTreeSet<u32>,
    turns: Turns,
    usual: Usual,
    usual_code: Vec<UsualCode>,
    /// These wait for their looks.
    waiting: VecDeque<Stall>,
    pools: BTreeMap<Suspect, Pool>,
    trials: Trials,
    /// The latest. A late turn may turn out to be a stall too, and counts only once.
    examined: VecDeque<(Turn, Option<Sighted>)>,
    seen: VecDeque<Arc<LateCode>>,
}

/// The loss of the late turns for which the scheduler's counters were read.
#[derive(Clone, Copy, Default)]
pub struct TimedLoss {
    pub all: Nanos,
    pub in_run_queue: Nanos,
    /// Further time in the run queue, which the counters cannot tell from that of other turns.
    pub maybe_in_run_queue: Nanos,
    /// Of the turns that computed more than usual, whether or not their code has a name.
    pub of_computing: Nanos,
}

#[derive(Clone)]
pub struct Culprit {
    pub suspect: Suspect,
    pub confidence: Confidence,
    pub pool: Pool,
}

/// What was found in one late turn.
#[derive(Clone)]
struct Sighted {
    suspect: Suspect,
    code: Option<LateCode>,
}

impl CodeEvidence {
    pub fn set_pace(&mut self, pace: Pace) {
        self.slowed = pace.expected.zip(pace.period).filter(|(expected, now)| expected < now);
        let has_timer = pace.kind.has_timer();
        let own = pace.expected.filter(|&expected| pace.period.is_none_or(|now| expected < now));
        self.turns.period = own.or(pace.period.filter(|_| has_timer));
    }

    pub fn add_cycles(&mut self, cycles: &[Cycle]) {
        let cycles = cycles.iter().filter(|cycle| cycle.role != CycleRole::WarmUp);
        cycles.clone().for_each(|cycle| self.turns.expect(cycle));
        for &tid in cycles.flat_map(|cycle| cycle.other_tids.iter().chain([&cycle.tid])) {
            // A program may start a thread for each cycle, and ids mostly rise.
            if self.threads.insert(tid) && self.threads.len() > MOST_THREADS {
                self.threads.pop_first();
            }
        }
    }

    pub fn add_samples(&mut self, samples: &[Sample]) {
        // Only a watched program has threads.
        if !self.threads.is_empty() {
            samples.iter().for_each(|sample| self.turns.add(sample));
        }
    }

    /// For a stall on the host.
    pub fn add_stall(&mut self, stall: &Stall) {
        if stall.excess >= SHORTEST && !self.threads.is_empty() {
            push_bounded(&mut self.waiting, *stall, 4 * MOST_KEPT);
        }
    }

    /// Matches the turns and the stalls so far with the looks that have come.
    pub fn settle(&mut self, history: &History) {
        let until = history.until - NEXT_READING;
        let mut turns = self.turns.take(until);
        turns.retain(|turn| turn.from >= history.since());
        for run in turns.chunk_by(|one, next| self.turns.is_usual(one) && self.turns.is_usual(next))
        {
            let (from, to) = (run[0].from, run[run.len() - 1].to);
            if self.turns.is_usual(&run[0]) {
                let looks = looks_at(&self.threads, history, from, to);
                self.usual.add(run, looks, usage(&self.threads, history, from, to));
            }
        }
        (self.hidden, self.memory) = (history.hidden.clone(), history.memory);
        if !self.usual.is_known() {
            return;
        }
        while let Some(stall) = self.waiting.front().copied()
            && stall.at + stall.length <= until
        {
            self.waiting.pop_front();
            self.examine_stall(&stall, history);
        }
        turns.iter().for_each(|&turn| self.examine_if_late(turn, history));
        self.conclude();
    }

    fn examine_stall(&mut self, stall: &Stall, history: &History) {
        let span = self.turns.spanning(stall.at, stall.at + stall.length);
        let Some((turn, count)) = span.filter(|(turn, _)| turn.from >= history.since()) else {
            return;
        };
        let overlaps = |(other, _): &&(Turn, _)| other.from < turn.to && turn.from < other.to;
        let sighted = match self.examined.iter().rfind(overlaps) {
            Some((_, sighted)) => sighted.clone(),
            None => self.examine(turn, count, stall.excess, stall.difference, history),
        };
        let Some(Sighted { suspect, code }) = sighted else { return };
        self.pools.entry(suspect).and_modify(|pool| pool.in_stalls.add(stall));
        if let Some(code) = code {
            let code =
                Arc::new(LateCode { stall_at: stall.at, stall_length: stall.length, ..code });
            push_sparing_largest(&mut self.seen, code, (MOST_KEPT, Stall::WORST_DRAWN), |it| {
                it.stall_length
            });
        }
    }

    fn examine_if_late(&mut self, turn: Turn, history: &History) {
        let is_examined = |(other, _): &(Turn, _)| other.from < turn.to && turn.from < other.to;
        let Self { turns, .. } = self;
        if let Some(lost) =
            turns.overlong_rest(&turn).or(turns.overrun(&turn)).or(turns.held_back(&turn))
            && !self.examined.iter().any(is_examined)
        {
            self.examine(turn, 1, lost, None, history);
        }
    }

    fn examine(
        &mut self,
        turn: Turn,
        turns: usize,
        lost: Nanos,
        difference: Option<Difference>,
        history: &History,
    ) -> Option<Sighted> {
        let late = LateTurn {
            turn,
            turns,
            lost,
            looks: looks_at(&self.threads, history, turn.from, turn.to).collect(),
            usage: usage(&self.threads, history, turn.from, turn.to),
            threads: &self.threads,
            usual: &self.usual,
            period: self.turns.period.unwrap_or(self.turns.usual.length),
            was_off_its_core: difference.is_some_and(|it| {
                matches!(it.kind, Reason::Preempted | Reason::Sleeping | Reason::LateResult)
            }),
        };
        let extra = late.extra_usage();
        let verdict = late.verdict();
        let computed =
            verdict.as_ref().is_some_and(|it| matches!(it.suspect, Suspect::Computing(_)));
        if extra.timed > 0 {
            self.timed.all += lost;
            self.timed.in_run_queue += extra.queued;
            self.timed.maybe_in_run_queue += extra.maybe_queued;
            self.timed.of_computing += if computed { lost } else { Nanos::ZERO };
        }
        self.trials.late += 1;
        self.trials.computing += u64::from(computed);
        let sighted = verdict.map(|verdict| {
            let pool = self.pools.entry(verdict.suspect.clone()).or_default();
            let busy = late.looks.iter().filter(|look| !late.usual.rests_in(&look.state)).count();
            pool.add(lost, &verdict, busy.max(verdict.looks.len()), extra);
            Sighted { code: most_seen(&verdict), suspect: verdict.suspect }
        });
        push_bounded(&mut self.examined, (turn, sighted.clone()), MOST_KEPT);
        sighted
    }

    fn conclude(&mut self) {
        if self.pools.len() > MOST_POOLS {
            let pools = std::mem::take(&mut self.pools).into_iter();
            self.pools =
                pools.k_largest_by_key(MOST_POOLS / 2, |(_, pool)| pool.totals.lost).collect();
        }
        let culprits = self.pools.iter().filter_map(|(suspect, pool)| {
            let confidence = pool.confidence(suspect, self.trials, &self.usual)?;
            Some(Culprit { suspect: suspect.clone(), confidence, pool: pool.clone() })
        });
        self.culprits = culprits.sorted_by_key(|it| Reverse(it.pool.totals.lost)).collect();
        self.usual_code = self.usual.code();
    }

    /// Whether the looks show which functions compute.
    pub fn sees_computing(&self) -> bool {
        let hides_it = |it: &Hidden| !matches!(it, Hidden::SystemCalls | Hidden::Lines { .. });
        !self.usual_code.is_empty() && !self.hidden.iter().any(hides_it)
    }

    pub fn fill(&self, report: &mut SegmentReport) {
        report.usual_code.clone_from(&self.usual_code);
        report.detail.late_code = self.seen.iter().cloned().collect();
        report.notes.extend(self.hidden.iter().map(why_hidden));
    }
}

fn looks_at<'a>(
    threads: &'a BTreeSet<u32>,
    history: &'a History,
    from: Moment,
    to: Moment,
) -> impl Iterator<Item = &'a Seen> {
    history.looks(from, to).filter(|look| threads.contains(&look.state.thread.tid))
}

fn usage(threads: &BTreeSet<u32>, history: &History, from: Moment, to: Moment) -> Usage {
    threads.iter().filter_map(|&tid| history.usage(tid, from, to)).sum()
}

fn most_seen(verdict: &Verdict) -> Option<LateCode> {
    let states = verdict.looks.iter().map(|look| &look.state).sorted().dedup_with_count();
    let (looks, state) = states.max_by_key(|&(count, _)| count)?;
    Some(LateCode {
        stall_at: Moment::START,
        stall_length: Nanos::ZERO,
        state: state.clone(),
        looks,
    })
}
