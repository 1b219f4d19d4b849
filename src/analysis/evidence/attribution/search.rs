//! The search for the culprits of one side's stalls. It goes in rounds, with a rest after each.

use std::collections::BTreeMap;

use super::coincidence::{Coincidence, CoincidenceTable};
use super::episode::Episode;
use super::exclusion::{ENOUGH_TO_EXCLUDE, Exclusions};
use super::history::ActivityHistory;
use super::ranking::{Clients, Ranking, Suspect};
use super::sampling::Sampling;
use crate::model::system::{Signal, Window};

/// The episodes of one round.
const ROUND: usize = 400;
const MOST_SOURCES_KEPT: usize = 8;

#[derive(Clone, Default)]
pub struct CulpritSearch {
    pub outcome: Outcome,
    pub sampling: Sampling,
    table: CoincidenceTable,
    /// How many episodes of this round `outcome` rests on.
    concluded_from: usize,
    /// Sources that earlier rounds pinned on one process. It may have ended since. Absent in the
    /// first round.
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
        episode: &Episode,
        watched: Window,
        history: &ActivityHistory,
        clients: &Clients,
    ) {
        self.table.add(episode, history, watched);
        if self.table.episodes.len() == ROUND {
            self.conclude(history, clients);
            let certain = self.outcome.ranking.certain().take(MOST_SOURCES_KEPT);
            self.settled = Some(certain.cloned().collect());
            (self.table, self.concluded_from) = (CoincidenceTable::default(), 0);
            self.sampling.rest(watched.to, self.is_answered());
        }
    }

    /// Brings the outcome up to date, when there is enough that is new.
    pub fn review(&mut self, watched: Window, history: &ActivityHistory, clients: &Clients) {
        let episodes = self.table.episodes.len();
        // After the first round, a few episodes must not replace what hundreds showed.
        let enough = self.settled.is_none() || episodes >= ENOUGH_TO_EXCLUDE;
        if enough && episodes > self.concluded_from + self.concluded_from / 16 {
            self.conclude(history, clients);
        }
        self.sampling.limit(watched, self.is_answered());
    }

    fn is_answered(&self) -> bool {
        self.outcome.ranking.certain().next().is_some() || !self.outcome.signals.is_empty()
    }

    fn conclude(&mut self, history: &ActivityHistory, clients: &Clients) {
        self.concluded_from = self.table.episodes.len();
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
