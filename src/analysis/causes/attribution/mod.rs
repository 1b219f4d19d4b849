//! Tests whose threads wake with the stalls, and which of the probe's own counters move with them.

mod alibi;
mod episode;
mod history;
mod inquiry;
mod ledger;
mod lineup;

use std::collections::BTreeMap;

use self::episode::Episodes;
pub use self::history::History;
pub use self::inquiry::Outcome;
use self::inquiry::{Inquiry, Sources};
pub use self::ledger::Coincidence;
use self::lineup::Known;
pub use self::lineup::Suspect;
use super::evidence::Side;
use crate::model::Moment;
use crate::model::system::Client;
use crate::report::Stall;

const MOST_CLIENTS: usize = 256;

#[derive(Clone, Default)]
pub struct Attribution {
    episodes: Episodes,
    clients: BTreeMap<u32, Known>,
    inquiries: [Inquiry; Side::COUNT],
}

impl Attribution {
    pub fn meet(&mut self, clients: &[Client], now: Moment) {
        if self.clients.len() + clients.len() > MOST_CLIENTS {
            self.clients.retain(|&pid, _| clients.iter().any(|client| client.pid == pid));
        }
        for client in clients.iter().take(MOST_CLIENTS) {
            let since = self.clients.get(&client.pid).map(|known| known.since);
            if since.is_none() {
                self.inquiries.iter_mut().for_each(|inquiry| inquiry.rest_until = None);
            }
            let known = Known { client: client.clone(), since: since.unwrap_or(now) };
            self.clients.insert(client.pid, known);
        }
    }

    pub fn add_start(&mut self, start: Moment) {
        self.episodes.add_start(start);
    }

    pub fn add_stall(&mut self, side: Side, stall: &Stall) {
        self.episodes.add_stall(side, stall);
    }

    /// Takes in the episodes that both the watch and the samples have passed.
    pub fn weigh(&mut self, history: &History, now: Moment) {
        let Some(watched) = history.span() else { return };
        let sources = Sources { history, watched, clients: &self.clients };
        for episode in self.episodes.take(watched, watched.to.min(now)) {
            self.inquiries[episode.side as usize].add(&episode, sources);
        }
        self.inquiries.iter_mut().for_each(|inquiry| inquiry.review(sources));
    }

    pub fn rests(&self, side: Side, now: Moment) -> bool {
        self.inquiries[side as usize].rests(now)
    }

    pub fn outcome(&self, side: Side) -> &Outcome {
        &self.inquiries[side as usize].outcome
    }

    /// Everyone who had the GPU open at some time in the segment.
    pub fn clients(&self) -> impl Iterator<Item = &Client> {
        self.clients.values().map(|known| &known.client)
    }
}
