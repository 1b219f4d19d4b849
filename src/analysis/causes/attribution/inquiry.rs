//! The inquiry into the stalls of one side. It goes in rounds, with a rest from watching between.

use std::collections::BTreeMap;

use super::alibi::{Alibis, TELLING};
use super::episode::Episode;
use super::history::History;
use super::ledger::{Coincidence, Ledger};
use super::lineup::{Known, Lineup, Suspect};
use crate::model::system::{Signal, Window};
use crate::model::{Moment, Nanos};

/// The episodes of one round.
const ROUND: usize = 400;
/// Rare stalls take long to fill a round, so the watch also rests after this time.
const SHIFT: Nanos = Nanos::secs(60);
const REST_WITH_AN_ANSWER: Nanos = Nanos::secs(30);
const REST_WITHOUT: Nanos = Nanos::secs(10);
const MOST_SOURCES_KEPT: usize = 8;

#[derive(Clone, Default)]
pub struct Inquiry {
    pub outcome: Outcome,
    pub rest_until: Option<Moment>,
    shift_began: Option<Moment>,
    ledger: Ledger,
    /// How many episodes of this round `outcome` rests on.
    weighed: usize,
    /// Sources that earlier rounds pinned on one process. It may have ended since.
    settled: Vec<Suspect>,
}

#[derive(Clone, Debug, Default)]
pub struct Outcome {
    pub lineup: Lineup,
    /// The probe's own counters that move with the stalls.
    pub signals: BTreeMap<Signal, Coincidence>,
    /// Absent until there have been enough episodes for silence to count.
    alibis: Option<Alibis>,
}

impl Outcome {
    /// Whether the watch has shown that this client is not behind the stalls.
    pub fn clears(&self, pid: u32) -> bool {
        self.alibis.as_ref().is_some_and(|alibis| alibis.asleep.contains(&pid))
            && !self.lineup.involves(pid)
    }

    pub fn is_restless(&self, pid: u32) -> bool {
        self.alibis.as_ref().is_some_and(|alibis| alibis.restless.contains(&pid))
    }

    /// Whether one of the probe's own counters stood still in the stalls.
    pub fn is_still(&self, signal: Signal) -> bool {
        self.alibis.as_ref().is_some_and(|alibis| alibis.still.contains(&signal))
            && !self.signals.contains_key(&signal)
    }
}

/// What an inquiry draws on.
#[derive(Clone, Copy)]
pub struct Sources<'a> {
    pub history: &'a History,
    pub watched: Window,
    pub clients: &'a BTreeMap<u32, Known>,
}

impl Inquiry {
    pub fn add(&mut self, episode: &Episode, sources: Sources) {
        self.ledger.add(episode, sources.history, sources.watched);
        if self.ledger.episodes.len() == ROUND {
            self.conclude(sources);
            let certain = self.outcome.lineup.sources.iter().filter(|source| source.len() == 1);
            self.settled = certain.flatten().take(MOST_SOURCES_KEPT).cloned().collect();
            (self.ledger, self.weighed) = (Ledger::default(), 0);
            self.rest(sources.watched.to);
        }
    }

    /// Brings the outcome up to date, when there is enough that is new.
    pub fn review(&mut self, sources: Sources) {
        let episodes = self.ledger.episodes.len();
        // After the first round, a few episodes must not replace what hundreds showed.
        let enough = self.outcome.alibis.is_none() || episodes >= TELLING;
        if enough && episodes > self.weighed + self.weighed / 16 {
            self.conclude(sources);
        }
        let now = sources.watched.to;
        let restarted = now - sources.watched.from < Nanos::secs(1);
        if restarted || self.rests(now) {
            self.shift_began = None;
        } else if now - *self.shift_began.get_or_insert(now) >= SHIFT {
            self.rest(now);
        }
    }

    pub fn rests(&self, now: Moment) -> bool {
        self.rest_until.is_some_and(|until| now < until)
    }

    fn rest(&mut self, now: Moment) {
        let Outcome { lineup, signals, .. } = &self.outcome;
        let answered = lineup.sources.iter().any(|source| source.len() == 1) || !signals.is_empty();
        self.rest_until = Some(now + if answered { REST_WITH_AN_ANSWER } else { REST_WITHOUT });
        self.shift_began = None;
    }

    fn conclude(&mut self, sources: Sources) {
        self.weighed = self.ledger.episodes.len();
        let mut lineup = Lineup::of(&self.ledger, sources.clients);
        for earlier in &self.settled {
            let includes = |source: &Vec<Suspect>| {
                source.iter().any(|suspect| suspect.client.pid == earlier.client.pid)
            };
            lineup.sources.retain(|source| source.len() == 1 || !includes(source));
            if !lineup.sources.iter().any(includes) {
                lineup.sources.push(vec![earlier.clone()]);
            }
            lineup.near.retain(|client| client.pid != earlier.client.pid);
        }
        self.outcome.lineup = lineup;

        self.outcome.signals.clear();
        for (counter, coincidence) in self.ledger.of_the_probe() {
            if counter.tid.is_none() && coincidence.beyond_chance() {
                self.outcome.signals.insert(counter.signal, coincidence);
            }
        }
        if self.weighed >= TELLING {
            self.outcome.alibis = Some(Alibis::of(&self.ledger, sources.history, sources.clients));
        }
    }
}
