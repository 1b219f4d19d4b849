//! Tests whose threads wake with the stalls, and which of the submitting threads' own counters move
//! with them.
//!
//! Stalls are joined into `episode`s. `coincidence` notes which counters of the `history` moved in
//! each. From that table, `ranking` picks the culprits and `exclusion` clears the others.

mod coincidence;
mod episode;
mod exclusion;
mod history;
mod ranking;
mod search;

use std::collections::BTreeMap;

pub use self::coincidence::Coincidence;
use self::episode::Episodes;
pub use self::history::History;
use self::ranking::SeenClient;
pub use self::ranking::Suspect;
pub use self::search::Outcome;
use self::search::{Inputs, Search};
use crate::model::system::Client;
use crate::model::{Moment, Side};
use crate::report::Stall;

const MOST_CLIENTS: usize = 256;

#[derive(Clone, Default)]
pub struct Attribution {
    /// The process that is measured, which is never its own culprit.
    own_pid: Option<u32>,
    episodes: Episodes,
    clients: BTreeMap<u32, SeenClient>,
    searches: [Search; Side::COUNT],
}

impl Attribution {
    pub fn new(own_pid: Option<u32>) -> Self {
        Self { own_pid, ..Self::default() }
    }

    pub fn add_clients(&mut self, clients: &[Client], now: Moment) {
        if self.clients.len() + clients.len() > MOST_CLIENTS {
            self.clients.retain(|&pid, _| clients.iter().any(|client| client.pid == pid));
        }
        for client in clients.iter().filter(|one| Some(one.pid) != self.own_pid).take(MOST_CLIENTS)
        {
            let since = self.clients.get(&client.pid).map(|seen| seen.since);
            if since.is_none() {
                self.searches.iter_mut().for_each(|search| search.rest_until = None);
            }
            let seen = SeenClient { client: client.clone(), since: since.unwrap_or(now) };
            self.clients.insert(client.pid, seen);
        }
    }

    pub fn add_start(&mut self, start: Moment) {
        self.episodes.add_start(start);
    }

    pub fn add_stall(&mut self, side: Side, stall: &Stall) {
        self.episodes.add_stall(side, stall);
    }

    /// Takes in the episodes that both the sampling and the samples have passed.
    pub fn update(&mut self, history: &History, now: Moment) {
        let Some(watched) = history.span() else { return };
        let inputs = Inputs { history, watched, clients: &self.clients };
        for episode in self.episodes.take(watched, watched.to.min(now)) {
            self.searches[episode.side as usize].add(&episode, inputs);
        }
        self.searches.iter_mut().for_each(|search| search.review(inputs));
    }

    pub fn rests(&self, side: Side, now: Moment) -> bool {
        self.searches[side as usize].rests(now)
    }

    pub fn outcome(&self, side: Side) -> &Outcome {
        &self.searches[side as usize].outcome
    }

    /// Everyone who had the GPU open at some time in the segment.
    pub fn clients(&self) -> impl Iterator<Item = &Client> {
        self.clients.values().map(|seen| &seen.client)
    }
}
