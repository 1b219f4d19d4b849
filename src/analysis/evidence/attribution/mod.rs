//! Finds the process behind the stalls, by testing whose threads wake when they happen. It also
//! tests which of the submitting threads' own counters rise with the stalls.
//!
//! A *client* is a process that has the GPU open. Consecutive stalls are joined into a
//! `Disturbance`. `coincidence` makes a table of which counters in the `history` rose during each
//! disturbance. From that table, `ranking` picks the culprits and `exclusion` clears the others.

mod coincidence;
mod disturbance;
mod exclusion;
mod history;
mod ranking;
mod sampling;
mod search;

pub use self::coincidence::Coincidence;
use self::disturbance::Disturbances;
pub use self::history::ActivityHistory;
pub use self::ranking::Suspect;
use self::ranking::{Clients, SeenClient};
use self::search::CulpritSearch;
pub use self::search::Outcome;
use crate::model::system::{Client, Machine};
use crate::model::{
    BEHIND_A_RIVAL, Load, Metric, Moment, Nanos, Phase, Point, Sample, SegmentStart, Side,
};
use crate::report::Stall;

const MOST_CLIENTS: usize = 256;
/// Thread activity is reported in batches, so the samples run up to this far ahead of it.
const ACTIVITY_LAG: Nanos = Nanos::secs(2);

#[derive(Clone, Default)]
pub struct Attribution {
    /// The process that is measured, which is never its own culprit.
    own_pid: Option<u32>,
    /// Whether the probe itself keeps other streams busy. A long wait is then no sign of another
    /// process.
    own_load: bool,
    now: Moment,
    disturbances: Disturbances,
    clients: Clients,
    /// Indexed by `Side`.
    searches: [CulpritSearch; Side::COUNT],
}

impl Attribution {
    pub fn new(start: &SegmentStart, machine: Option<&Machine>) -> Self {
        let mut attribution = Self {
            own_pid: start.program.as_ref().map(|program| program.pid),
            own_load: start.knobs.as_ref().is_some_and(|knobs| knobs.load == Load::Streams),
            now: start.at,
            ..Self::default()
        };
        attribution.add_clients(machine.map_or(&[], |machine| &machine.clients));
        attribution
    }

    pub fn add_clients(&mut self, clients: &[Client]) {
        if self.clients.len() + clients.len() > MOST_CLIENTS {
            self.clients.retain(|&pid, _| clients.iter().any(|client| client.pid == pid));
        }
        let others = clients.iter().filter(|client| Some(client.pid) != self.own_pid);
        for client in others.take(MOST_CLIENTS) {
            let since = self.clients.get(&client.pid).map(|seen| seen.since);
            if since.is_none() {
                self.searches.iter_mut().for_each(|search| search.sampling.end_the_rest());
            }
            let seen = SeenClient { client: client.clone(), since: since.unwrap_or(self.now) };
            self.clients.insert(client.pid, seen);
        }
    }

    pub fn add_samples(&mut self, samples: &[Sample], history: &ActivityHistory) {
        let sampled_until = history.span.map(|span| span.to + ACTIVITY_LAG);
        for start in samples.iter().filter_map(|sample| sample.at(Point::Start)) {
            self.now = self.now.max(start);
            if Some(start) < sampled_until {
                self.disturbances.add_start(start);
            }
        }
        // A process that uses the GPU all the time delays every launch alike, which makes no
        // stalls. So a long wait starts the sampling too.
        let wait = samples.iter().rfind(|it| it.slot == 0).and_then(|it| it.metric(Metric::Queue));
        if !self.own_load && wait >= Some(BEHIND_A_RIVAL) {
            self.add_wait(Phase::Queue, self.now);
        }
    }

    /// Starts the sampling, because a launch has waited long in this phase, or is still waiting.
    pub fn add_wait(&mut self, phase: Phase, at: Moment) {
        self.searches[Side::of(Some(phase)) as usize].sampling.start(at);
    }

    pub fn add_stall(&mut self, side: Side, stall: &Stall) {
        self.searches[side as usize].sampling.add_stall(side, stall, self.own_pid.is_some());
        self.disturbances.add_stall(side, stall);
    }

    /// Adds the disturbances that are over, and that the sampling of threads has covered.
    pub fn update(&mut self, history: &ActivityHistory) {
        let Some(watched) = history.span else { return };
        for disturbance in self.disturbances.take(watched, watched.to.min(self.now)) {
            self.searches[disturbance.side as usize].add(
                &disturbance,
                watched,
                history,
                &self.clients,
            );
        }
        self.searches.iter_mut().for_each(|search| search.review(watched, history, &self.clients));
    }

    /// Whether the threads of other processes should be sampled now.
    pub fn wants_sampling(&self) -> bool {
        self.searches.iter().any(|search| search.sampling.is_wanted(self.now))
    }

    pub fn outcome(&self, side: Side) -> &Outcome {
        &self.searches[side as usize].outcome
    }

    /// Everyone who had the GPU open at some time in the segment.
    pub fn clients(&self) -> impl Iterator<Item = &Client> {
        self.clients.values().map(|seen| &seen.client)
    }
}
