//! Searches for the culprits of one side's stalls. It collects a round of disturbances and then
//! rests, since sampling other processes' threads costs CPU time.

use std::collections::BTreeMap;

use super::coincidence::{Coincidence, CoincidenceTable};
use super::disturbance::Disturbance;
use super::exclusion::{ENOUGH_TO_EXCLUDE, Exclusions};
use super::history::ActivityHistory;
use super::ranking::{Clients, Ranking, Suspect};
use super::sampling::Sampling;
use crate::model::system::{Signal, Window};

/// The number of disturbances in one round.
const ROUND: usize = 400;
const MOST_SOURCES_KEPT: usize = 8;

#[derive(Clone, Default)]
pub struct CulpritSearch {
    pub outcome: Outcome,
    pub sampling: Sampling,
    table: CoincidenceTable,
    /// How many disturbances of this round `outcome` rests on.
    concluded_from: usize,
    /// The culprits that earlier rounds were certain of, which may have exited since. It is `None`
    /// during the first round.
    settled: Option<Vec<Suspect>>,
}

#[derive(Clone, Default)]
pub struct Outcome {
    pub ranking: Ranking,
    /// The submitting threads' own counters that move with the stalls.
    pub signals: BTreeMap<Signal, Coincidence>,
    pub exclusions: Exclusions,
}

impl CulpritSearch {
    pub fn add(
        &mut self,
        disturbance: &Disturbance,
        watched: Window,
        history: &ActivityHistory,
        clients: &Clients,
    ) {
        self.table.add(disturbance, history, watched);
        if self.table.disturbances.len() == ROUND {
            self.conclude(history, clients);
            let certain = self.outcome.ranking.certain().take(MOST_SOURCES_KEPT);
            self.settled = Some(certain.cloned().collect());
            (self.table, self.concluded_from) = (CoincidenceTable::default(), 0);
            self.sampling.rest(watched.to, self.is_answered());
        }
    }

    /// Brings the outcome up to date, when there is enough that is new.
    pub fn review(&mut self, watched: Window, history: &ActivityHistory, clients: &Clients) {
        let disturbances = self.table.disturbances.len();
        // After the first round, a few disturbances must not replace what hundreds showed.
        let enough = self.settled.is_none() || disturbances >= ENOUGH_TO_EXCLUDE;
        if enough && disturbances > self.concluded_from + self.concluded_from / 16 {
            self.conclude(history, clients);
        }
        self.sampling.limit(watched, self.is_answered());
    }

    fn is_answered(&self) -> bool {
        self.outcome.ranking.certain().next().is_some() || !self.outcome.signals.is_empty()
    }

    fn conclude(&mut self, history: &ActivityHistory, clients: &Clients) {
        self.concluded_from = self.table.disturbances.len();
        let mut ranking = Ranking::of(&self.table, clients);
        self.settled.iter().flatten().for_each(|earlier| ranking.keep(earlier));
        let own = self.table.of_own_threads().filter(|(counter, _)| counter.tid.is_none());
        let moving = own.filter(|(_, coincidence)| coincidence.beyond_chance());
        let signals: BTreeMap<_, _> = moving.map(|(counter, it)| (counter.signal, it)).collect();
        let mut exclusions = Exclusions::of(&self.table, history, clients);
        exclusions.cleared.retain(|&pid| !ranking.involves(pid));
        exclusions.still.retain(|signal| !signals.contains_key(signal));
        self.outcome = Outcome { ranking, signals, exclusions };
    }
}
