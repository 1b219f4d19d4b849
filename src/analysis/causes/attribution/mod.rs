//! Tests whose threads wake with the stalls, and which of the probe's own counters move with them.
//!
//! The work goes in rounds. A round that found its answer is followed by a rest from watching.

mod episode;
mod history;
mod ledger;
mod lineup;

use std::collections::{BTreeMap, BTreeSet};

use self::episode::Episodes;
pub use self::history::History;
pub use self::ledger::Coincidence;
use self::ledger::Ledger;
use self::lineup::Known;
pub use self::lineup::{Lineup, Suspect};
use super::evidence::Side;
use crate::model::system::{Client, Signal};
use crate::model::{Moment, Nanos};
use crate::report::Stall;

/// The episodes of one round.
const ROUND: usize = 400;
const REST: Nanos = Nanos::secs(45);
/// With so many episodes, a counter that does not move with them is cleared.
const TELLING: usize = 20;
const MOST_CLIENTS: usize = 256;
const MOST_SOURCES_KEPT: usize = 8;

#[derive(Clone, Default)]
pub struct Attribution {
    episodes: Episodes,
    clients: BTreeMap<u32, Known>,
    inquiries: [Inquiry; Side::COUNT],
    rest_until: Option<Moment>,
}

/// Into the stalls of one side.
#[derive(Clone, Default)]
struct Inquiry {
    ledger: Ledger,
    /// How many episodes of this round `outcome` rests on.
    weighed: usize,
    /// Sources that earlier rounds pinned on one process. It may have ended since.
    settled: Vec<Suspect>,
    outcome: Outcome,
}

#[derive(Clone, Debug, Default)]
pub struct Outcome {
    pub lineup: Lineup,
    /// The probe's own counters that move with the stalls.
    pub signals: BTreeMap<Signal, Coincidence>,
    /// What was watched for long enough that its silence counts.
    pub tested: BTreeSet<Signal>,
}

impl Attribution {
    pub fn meet(&mut self, clients: &[Client], now: Moment) {
        if self.clients.len() + clients.len() > MOST_CLIENTS {
            self.clients.retain(|&pid, _| clients.iter().any(|client| client.pid == pid));
        }
        for client in clients.iter().take(MOST_CLIENTS) {
            let since = self.clients.get(&client.pid).map(|known| known.since);
            if since.is_none() {
                self.rest_until = None;
            }
            let known = Known { client: client.clone(), since: since.unwrap_or(now) };
            self.clients.insert(client.pid, known);
        }
    }

    pub fn add_start(&mut self, start: Moment) {
        self.episodes.add_start(start);
    }

    pub fn add_stall(&mut self, stall: &Stall) {
        self.episodes.add_stall(stall);
    }

    /// Takes in the episodes that both the watch and the samples have passed.
    pub fn weigh(&mut self, history: &History, now: Moment) {
        let Some(watched) = history.span() else { return };
        for episode in self.episodes.take(watched, watched.to.min(now)) {
            let inquiry = &mut self.inquiries[episode.side as usize];
            inquiry.ledger.add(&episode, history, watched);
            if inquiry.ledger.episodes.len() == ROUND {
                inquiry.conclude(history, &self.clients);
                if inquiry.close_round() {
                    self.rest_until = Some(now + REST);
                }
            }
        }
        for inquiry in &mut self.inquiries {
            // After the first round, a few episodes must not replace what hundreds showed.
            let enough =
                inquiry.outcome.tested.is_empty() || inquiry.ledger.episodes.len() >= TELLING;
            if enough && inquiry.ledger.episodes.len() > inquiry.weighed + inquiry.weighed / 16 {
                inquiry.conclude(history, &self.clients);
            }
        }
    }

    pub fn rests(&self, now: Moment) -> bool {
        self.rest_until.is_some_and(|until| now < until)
    }

    pub fn outcome(&self, side: Side) -> &Outcome {
        &self.inquiries[side as usize].outcome
    }

    /// Everyone who had the GPU open at some time in the segment.
    pub fn clients(&self) -> impl Iterator<Item = &Client> {
        self.clients.values().map(|known| &known.client)
    }
}

impl Inquiry {
    fn conclude(&mut self, history: &History, clients: &BTreeMap<u32, Known>) {
        self.weighed = self.ledger.episodes.len();
        let mut lineup = Lineup::of(&self.ledger, clients);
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
        for (counter, column) in &self.ledger.columns {
            let coincidence = Coincidence::of(column.marks.iter());
            let counts = match counter.signal {
                Signal::Woke | Signal::Unknown => false,
                // A stopped process stalls for certain, so this needs no statistics.
                Signal::Stopped => coincidence.hits > 0,
                _ => coincidence.beyond_chance(),
            };
            if counts && counter.tid.is_none() {
                self.outcome.signals.insert(counter.signal, coincidence);
            }
        }
        if self.weighed >= TELLING {
            self.outcome.tested.extend(&history.watched);
        }
    }

    /// Returns whether the round explained its stalls.
    fn close_round(&mut self) -> bool {
        let sources = self.outcome.lineup.sources.iter();
        let certain = sources.filter(|source| source.len() == 1).flatten();
        self.settled = certain.take(MOST_SOURCES_KEPT).cloned().collect();
        (self.ledger, self.weighed) = (Ledger::default(), 0);
        !self.settled.is_empty() || !self.outcome.signals.is_empty()
    }
}
