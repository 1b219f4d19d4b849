//! The stalls of one side, with all that is known about them.

use crate::analysis::evidence::StallTotals;
use crate::analysis::evidence::attribution::{Coincidence, Outcome, Suspect};
use crate::model::Reason;
use crate::model::system::{Client, Role, Signal};
use crate::model::{Nanos, Phase, Side, Subject};
use crate::report::cycle::Difference;
use crate::report::diagnosis::{Explanation, Fact, Loss, Place, Rhythm, Symptom};
use crate::report::remedy::Remedy;
use crate::report::{Confidence, Period};

/// Stalls without a period need so many to make a pattern.
pub const SEVERAL: u64 = 5;

pub struct StallGroup<'a> {
    pub side: Side,
    pub subject: Subject,
    pub totals: StallTotals,
    /// Worst first.
    pub periods: Vec<&'a Period>,
    pub lost: Nanos,
    /// The size of the worst period's stalls, or else the median of the recent ones.
    pub typical: Nanos,
    /// Who and what moved with them.
    pub outcome: &'a Outcome,
    /// The culprits of the same stalls in the segment before.
    pub named_earlier: Vec<&'a Client>,
    /// The process was stopped by a signal for much of the lost time.
    pub stopped: bool,
    /// What the source shows to be behind most of the lost time.
    pub reason: Option<Reason>,
    /// What was different in the cycles that lost most of the time, and how many those were.
    pub difference: Option<(Difference, u64)>,
    /// Most of the time is lost in the first cycle after a pause of the loop.
    pub after_pauses: bool,
    /// They are irregular, and no longer than the probe may wait for its own other streams.
    pub within_own_wait: bool,
    /// They are more than the noise of any machine.
    pub matters: bool,
}

impl<'a> StallGroup<'a> {
    /// The worst one.
    pub fn period(&self) -> Option<&'a Period> {
        self.periods.first().copied()
    }

    /// The worst period, if it follows the clock rather than the count of samples.
    pub fn interval(&self) -> Option<Nanos> {
        self.period().filter(|period| period.every_launches.is_none()).map(|period| period.period)
    }

    pub fn repeats_every(&self, expected: Nanos) -> bool {
        self.interval().and(self.period()).is_some_and(|period| period.matches(expected))
    }

    pub fn phase(&self) -> Option<Phase> {
        self.period().map_or(self.totals.worst_phase, |period| period.phase)
    }

    /// Whether there are enough stalls for their phase to be no accident.
    pub fn is_pattern(&self) -> bool {
        self.period().is_some() || self.totals.count >= SEVERAL
    }

    /// How often one of the submitting thread's own counters moved with the stalls, if more often
    /// than by chance.
    pub fn signal(&self, signal: Signal) -> Option<Coincidence> {
        self.outcome.signals.get(&signal).copied()
    }

    /// For each source of stalls, the processes that fit it: those that are monitors, or the rest.
    pub fn sources(&self, monitors: bool) -> Vec<&'a [Suspect]> {
        let is_monitor =
            |source: &&[Suspect]| source.iter().all(|s| s.client.role == Role::Monitor);
        let sources = self.outcome.ranking.sources.iter().map(Vec::as_slice);
        sources.filter(|source| is_monitor(source) == monitors).collect()
    }

    /// Whether monitors account for the stalls, so that no other cause need be sought.
    pub fn is_by_monitors(&self) -> bool {
        let explains = |source: &&[Suspect]| source[0].explains >= 0.5;
        self.sources(false).is_empty() && self.sources(true).first().is_some_and(explains)
    }

    /// Whether a period is the suspect's: the shortest after which its stalls come again. A longer
    /// one may be a multiple of that, and somebody else's.
    pub fn is_owned_by(&self, period: &Period, suspect: &Suspect) -> bool {
        let periods = self.periods.iter().map(|period| period.period);
        periods.filter(|&period| suspect.recurs_after(period)).min() == Some(period.period)
    }

    /// Whether the sampling has shown that this client is not behind them.
    pub fn clears(&self, client: &Client) -> bool {
        self.outcome.exclusions.cleared.contains(&client.pid)
    }

    /// Whether one of the submitting threads' own counters stood still in them.
    pub fn is_still(&self, signal: Signal) -> bool {
        self.outcome.exclusions.still.contains(&signal)
    }

    /// Whether the processes that were named leave some of the stalls unexplained.
    pub fn is_partly_explained(&self) -> bool {
        let ranking = &self.outcome.ranking;
        let is_owned = |period| ranking.certain().any(|one| self.is_owned_by(period, one));
        ranking.partial || (self.periods.len() > 1 && !self.periods.iter().copied().all(is_owned))
    }

    pub fn kind(&self) -> Option<Reason> {
        self.difference.map(|(difference, _)| difference.kind)
    }

    /// Whether the source itself shows what held up the call.
    pub fn has_a_shown_reason(&self) -> bool {
        self.reason.is_some() || self.kind().is_some_and(Reason::explains_the_call)
    }

    pub fn place(&self) -> Option<Place> {
        match self.difference {
            Some((one, count)) if count * 10 < self.totals.count * 9 => {
                Some(Place::Mostly(one.kind))
            }
            Some((one, _)) => Some(Place::Difference(one.kind)),
            None if self.within_own_wait => Some(Place::OwnStreams),
            None => self.phase().map(Place::Phase),
        }
    }

    /// Whether the kernel may have kept the thread from running, against its will.
    pub fn may_be_throttled(&self) -> bool {
        !self.stopped && self.kind() != Some(Reason::Computing)
    }

    pub fn symptom(&self) -> Symptom {
        self.symptom_at(self.place())
    }

    pub fn symptom_at(&self, place: Option<Place>) -> Symptom {
        let StallTotals { count, shortest, longest, .. } = self.totals;
        // A period stands for the group only if the repeating stalls are a fair part of its loss.
        let repeating: Nanos = self.periods.iter().map(|period| period.time_lost).sum();
        match self.period().filter(|_| repeating * 4 >= self.lost) {
            Some(period) => Symptom::Periodic(vec![Rhythm::of(period, self.subject)], place),
            None => Symptom::Stalls { count, shortest, longest, place },
        }
    }

    /// How often they come, if they repeat.
    pub fn rhythm(&self) -> Option<Symptom> {
        Some(self.symptom_at(None)).filter(|symptom| matches!(symptom, Symptom::Periodic(..)))
    }

    /// The evidence of a watched program's calls.
    pub fn what_was_different(&self) -> Option<Fact> {
        let (worst, count) = self.difference?;
        Some(Fact::Different { worst, count, of: self.totals.count })
    }

    /// An explanation that accounts for these stalls.
    pub fn explained(&self, confidence: Confidence, remedy: Remedy) -> Explanation {
        Explanation::new(confidence, self.symptom(), remedy)
            .losing(self.lost)
            .covering([Loss::Stalls(self.side)])
    }

    /// The same, for a cause that keeps the thread off its core. A thread that this befalls in its
    /// sleep looks paused in its own code.
    pub fn explained_as_off_its_core(&self, confidence: Confidence, remedy: Remedy) -> Explanation {
        let place = match self.kind() {
            Some(kind) if kind.is_own_code() => Some(Place::Phase(Phase::Wake)),
            _ => self.place(),
        };
        let explanation =
            self.explained(confidence, remedy).covering([Loss::Stalls(self.side), Loss::Core]);
        Explanation { symptom: self.symptom_at(place), ..explanation }
    }
}
