//! The search for the culprits of one side's stalls. It goes in rounds, and the sampling rests
//! between them to save CPU time.

use std::collections::BTreeMap;

use super::coincidence::{Coincidence, CoincidenceTable};
use super::episode::Episode;
use super::exclusion::{ENOUGH_TO_EXCLUDE, Exclusions};
use super::history::History;
use super::ranking::{Ranking, SeenClient, Suspect};
use crate::model::system::{Signal, Window};
use crate::model::{Moment, Nanos};

/// The episodes of one round.
const ROUND: usize = 400;
/// Rare stalls take long to fill a round, so the sampling also rests after this time.
const LONGEST_ROUND: Nanos = Nanos::secs(60);
const REST_WITH_AN_ANSWER: Nanos = Nanos::secs(30);
const REST_WITHOUT: Nanos = Nanos::secs(10);
/// Each rest doubles, up to this. Stalls that go on for months are then sampled a third of the time,
/// which still gives the metrics' recent findings some evidence.
const LONGEST_REST: Nanos = Nanos::secs(120);
const MOST_SOURCES_KEPT: usize = 8;

#[derive(Clone, Default)]
pub struct Search {
    pub outcome: Outcome,
    pub rest_until: Option<Moment>,
    last_rest: Nanos,
    sampling_since: Option<Moment>,
    table: CoincidenceTable,
    /// How many episodes of this round `outcome` rests on.
    concluded_from: usize,
    /// Sources that earlier rounds pinned on one process. It may have ended since.
    settled: Vec<Suspect>,
}

#[derive(Clone, Debug, Default)]
pub struct Outcome {
    pub ranking: Ranking,
    /// The submitting threads' own counters that move with the stalls.
    pub signals: BTreeMap<Signal, Coincidence>,
    /// Absent until there have been enough episodes to exclude anyone.
    exclusions: Option<Exclusions>,
}

impl Outcome {
    /// Whether the sampling has shown that this client is not behind the stalls.
    pub fn clears(&self, pid: u32) -> bool {
        self.exclusions.as_ref().is_some_and(|exclusions| exclusions.asleep.contains(&pid))
            && !self.ranking.involves(pid)
    }

    pub fn is_restless(&self, pid: u32) -> bool {
        self.exclusions.as_ref().is_some_and(|exclusions| exclusions.restless.contains(&pid))
    }

    /// Whether one of the submitting threads' own counters stood still in the stalls.
    pub fn is_still(&self, signal: Signal) -> bool {
        self.exclusions.as_ref().is_some_and(|exclusions| exclusions.still.contains(&signal))
            && !self.signals.contains_key(&signal)
    }
}

/// What a search draws on.
#[derive(Clone, Copy)]
pub struct Inputs<'a> {
    pub history: &'a History,
    pub watched: Window,
    pub clients: &'a BTreeMap<u32, SeenClient>,
}

impl Search {
    pub fn add(&mut self, episode: &Episode, inputs: Inputs) {
        self.table.add(episode, inputs.history, inputs.watched);
        if self.table.episodes.len() == ROUND {
            self.conclude(inputs);
            self.settled =
                self.outcome.ranking.certain().take(MOST_SOURCES_KEPT).cloned().collect();
            (self.table, self.concluded_from) = (CoincidenceTable::default(), 0);
            self.rest(inputs.watched.to);
        }
    }

    /// Brings the outcome up to date, when there is enough that is new.
    pub fn review(&mut self, inputs: Inputs) {
        let episodes = self.table.episodes.len();
        // After the first round, a few episodes must not replace what hundreds showed.
        let enough = self.outcome.exclusions.is_none() || episodes >= ENOUGH_TO_EXCLUDE;
        if enough && episodes > self.concluded_from + self.concluded_from / 16 {
            self.conclude(inputs);
        }
        let now = inputs.watched.to;
        let restarted = now - inputs.watched.from < Nanos::secs(1);
        if restarted || self.rests(now) {
            self.sampling_since = None;
        } else if now - *self.sampling_since.get_or_insert(now) >= LONGEST_ROUND {
            self.rest(now);
        }
    }

    pub fn rests(&self, now: Moment) -> bool {
        self.rest_until.is_some_and(|until| now < until)
    }

    fn rest(&mut self, now: Moment) {
        let Outcome { ranking, signals, .. } = &self.outcome;
        let answered = ranking.certain().next().is_some() || !signals.is_empty();
        let shortest = if answered { REST_WITH_AN_ANSWER } else { REST_WITHOUT };
        self.last_rest = (self.last_rest * 2).clamp(shortest, LONGEST_REST);
        self.rest_until = Some(now + self.last_rest);
        self.sampling_since = None;
    }

    fn conclude(&mut self, inputs: Inputs) {
        self.concluded_from = self.table.episodes.len();
        let mut ranking = Ranking::of(&self.table, inputs.clients);
        for earlier in &self.settled {
            let includes = |source: &Vec<Suspect>| {
                source.iter().any(|suspect| suspect.client.pid == earlier.client.pid)
            };
            ranking.sources.retain(|source| source.len() == 1 || !includes(source));
            if !ranking.sources.iter().any(includes) {
                ranking.sources.push(vec![earlier.clone()]);
            }
            ranking.near.retain(|client| client.pid != earlier.client.pid);
        }
        self.outcome.ranking = ranking;

        self.outcome.signals.clear();
        for (counter, coincidence) in self.table.of_own_threads() {
            if counter.tid.is_none() && coincidence.beyond_chance() {
                self.outcome.signals.insert(counter.signal, coincidence);
            }
        }
        if self.concluded_from >= ENOUGH_TO_EXCLUDE {
            self.outcome.exclusions =
                Some(Exclusions::of(&self.table, inputs.history, inputs.clients));
        }
    }
}
