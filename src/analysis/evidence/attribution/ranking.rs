//! Picks, from the threads that wake with the stalls, the one that fits them best.
//!
//! Waking with the stalls is not enough, since a timer with the same period does so by accident.
//! Two things set the culprit apart. A thread that wakes a little before or after the stalls is
//! sometimes sampled outside them, and the culprit never is. And a thread that submits work and
//! waits for it wakes at both ends of a stall, or spins from one to the other, which no timer does.
//!
//! Of two threads that wake with the same stalls, luck decides which is the first to be proven. So
//! a proven thread is named alone only if it also fits better than those that are not proven yet.

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;

use super::coincidence::{Coincidence, CoincidenceTable, Column, Movement};
use super::history::Counter;
use crate::analysis::statistics::{leads, median};
use crate::model::system::{Client, Role, Signal};
use crate::model::{Moment, Nanos};
use crate::report::diagnosis::Waking;

const FEWEST_HITS: u64 = 8;
/// With fewer hits than this, a thread that is not proven could never be shown to fit worse.
const FEWEST_HITS_TO_COMPARE: u64 = 6;
/// A suspect must account for this share of the disturbances that are still unexplained.
pub const LEAST_SHARE: f64 = 0.25;
const MOST_SOURCES: usize = 4;

/// The clients of the GPU, by process id.
pub type Clients = BTreeMap<u32, SeenClient>;

/// A client, and since when it has been watched.
#[derive(Clone)]
pub struct SeenClient {
    pub client: Client,
    pub since: Moment,
}

#[derive(Clone)]
pub struct Suspect {
    pub client: Client,
    pub waking: Waking,
    /// The share of the stalls that the suspect accounts for.
    pub explains: f64,
    /// When the stalls that it woke with ended, in order.
    ends: Arc<[Moment]>,
}

impl Suspect {
    /// Whether most of its stalls come again after this time.
    pub fn recurs_after(&self, period: Nanos) -> bool {
        let slack = period / 16;
        let again = self.ends.iter().filter(|&&end| {
            let next = self.ends.partition_point(|&other| other < end + period - slack);
            self.ends.get(next).is_some_and(|&other| other <= end + period + slack)
        });
        again.count() * 2 > self.ends.len()
    }
}

/// Who wakes with the stalls.
#[derive(Clone, Default)]
pub struct Ranking {
    /// For each source of stalls, the processes that fit it. If there are several, the evidence
    /// cannot tell them apart.
    pub sources: Vec<Vec<Suspect>>,
    /// The processes that have the stalls' rhythm, but fit worse than another, or wake just outside
    /// them.
    pub near: BTreeMap<u32, Client>,
    /// Whether the user's own program wakes with most of the stalls that no other process explains.
    pub app: bool,
    /// Whether the sources leave over a third of the stalls unexplained.
    pub partial: bool,
}

struct Candidate<'a> {
    counter: Counter,
    column: &'a Column,
    seen: &'a SeenClient,
    /// The unexplained disturbances during which it was watched.
    rows: Vec<usize>,
    coincidence: Coincidence,
    /// Whether, in most disturbances, the thread ran for about as long as they lasted.
    keeps_running: bool,
}

impl Ranking {
    pub fn of(table: &CoincidenceTable, clients: &Clients) -> Self {
        let mut ranking = Self::default();
        let mut open: Vec<usize> = (0..table.disturbances.len()).collect();
        while ranking.sources.len() < MOST_SOURCES {
            let (proven, mut unproven): (Vec<_>, Vec<_>) =
                coinciding(table, clients, &open).partition(Candidate::is_proven);
            // The user's program is woken by the same delay as we are, so it is not ranked among
            // the suspects.
            let (app, others): (Vec<_>, Vec<_>) = proven.into_iter().partition(Candidate::is_app);
            ranking.app = app.iter().any(|candidate| candidate.coincidence.explains() >= 0.5);
            let (beside, mut candidates): (Vec<_>, Vec<_>) =
                others.into_iter().partition(Candidate::wakes_beside);
            ranking.near.extend(beside.iter().map(|it| (it.counter.pid, it.seen.client.clone())));
            let is_a_thread = |candidate: &Candidate| candidate.counter.tid.is_some();
            if candidates.iter().any(is_a_thread) {
                candidates.retain(is_a_thread);
                unproven.retain(is_a_thread);
            }
            candidates.sort_by(|a, b| b.fit().total_cmp(&a.fit()));
            let Some(best) = candidates.first() else { break };

            let overlapping: Vec<&Candidate> =
                candidates.iter().filter(|candidate| candidate.overlaps(best)).collect();
            let is_beaten = |it: &Candidate| {
                overlapping.iter().any(|by| by.counter.pid != it.counter.pid && by.beats(it))
            };
            let (beaten, mut fitting): (Vec<&Candidate>, Vec<_>) =
                overlapping.iter().partition(|it| is_beaten(it));
            ranking.near.extend(beaten.iter().map(|it| (it.counter.pid, it.seen.client.clone())));
            let is_new = |it: &&Candidate| !names(&ranking.sources, it.counter.pid);
            if fitting.iter().any(is_new) {
                fitting.retain(is_new);
            }
            // A thread that is not proven is only ever listed beside one that is.
            if !fitting.is_empty() {
                fitting.extend(unproven.iter().filter(is_new).filter(|it| {
                    !it.is_app() && !it.wakes_beside() && it.overlaps(best) && !is_beaten(it)
                }));
            }
            let processes = fitting.iter().unique_by(|it| it.counter.pid);
            let source: Vec<Suspect> = processes.map(|it| it.suspect(table)).collect();
            let distinct = overlapping.iter().find(|other| other.lengthens(best, table));
            open.retain(|&row| {
                let woke = |candidate: &&Candidate| candidate.column.movements[row].during();
                distinct.is_some_and(woke) || !overlapping.iter().any(woke)
            });
            ranking.sources.extend((!source.is_empty()).then_some(source));
        }
        let since = |suspect: &Suspect| Some(clients.get(&suspect.client.pid)?.since);
        if let Some(since) = ranking.sources.iter().flatten().filter_map(since).max() {
            let left =
                open.iter().filter(|&&row| table.disturbances[row].onset.to >= since).count();
            ranking.partial = left * 3 > table.rows_since(since).len();
        }
        ranking.near.retain(|&pid, _| !names(&ranking.sources, pid));
        ranking
    }

    /// Adds a culprit of an earlier round, which also settles any tie that it is part of.
    pub fn keep(&mut self, culprit: &Suspect) {
        let pid = culprit.client.pid;
        self.sources
            .retain(|source| source.len() == 1 || source.iter().all(|it| it.client.pid != pid));
        if !names(&self.sources, pid) {
            self.sources.push(vec![culprit.clone()]);
        }
        self.near.remove(&pid);
    }

    /// The suspects that are alone in fitting their source.
    pub fn certain(&self) -> impl Iterator<Item = &Suspect> {
        self.sources.iter().filter(|source| source.len() == 1).flatten()
    }

    /// Whether the process is a suspect, or has the rhythm of one.
    pub fn involves(&self, pid: u32) -> bool {
        names(&self.sources, pid) || self.near.contains_key(&pid)
    }
}

fn names(sources: &[Vec<Suspect>], pid: u32) -> bool {
    sources.iter().flatten().any(|suspect| suspect.client.pid == pid)
}

/// The threads that wake with the `open` disturbances unusually often.
fn coinciding<'a>(
    table: &'a CoincidenceTable,
    clients: &'a Clients,
    open: &[usize],
) -> impl Iterator<Item = Candidate<'a>> {
    let woke = table.columns.iter().filter(|(counter, _)| counter.signal == Signal::Woke);
    woke.filter_map(move |(&counter, column)| {
        let seen = clients.get(&counter.pid)?;
        let rows: Vec<usize> = open
            .iter()
            .copied()
            .filter(|&row| table.disturbances[row].onset.to >= seen.since)
            .collect();
        let coincidence = Coincidence::of(rows.iter().map(|&row| &column.movements[row]));
        let counts = coincidence.hits >= FEWEST_HITS_TO_COMPARE
            && coincidence.explains() >= LEAST_SHARE
            && coincidence.is_unusual();
        let ran = table.columns.get(&Counter { signal: Signal::RanUs, ..counter });
        let as_long = |&&row: &&usize| {
            let (ran, held) =
                (ran.map_or(0, |ran| ran.movements[row].amount), table.disturbances[row].held);
            (held / 2..held * 3 + Nanos::millis(1)).contains(&Nanos::micros(ran.into()))
        };
        let keeps_running = rows.iter().filter(as_long).count() as u64 * 4 >= coincidence.hits * 3;
        counts.then_some(Candidate { counter, column, seen, rows, coincidence, keeps_running })
    })
}

impl Candidate<'_> {
    fn is_proven(&self) -> bool {
        self.coincidence.hits >= FEWEST_HITS && self.coincidence.beyond_chance()
    }

    fn is_app(&self) -> bool {
        self.seen.client.role == Role::App
    }

    fn movements(&self) -> impl Iterator<Item = &Movement> {
        self.rows.iter().map(|&row| &self.column.movements[row])
    }

    /// The mean over the disturbances that it woke with.
    fn per_hit(&self, value: impl Fn(&Movement) -> f64) -> f64 {
        self.movements().filter(|movement| movement.during()).map(value).sum::<f64>()
            / self.coincidence.hits as f64
    }

    fn fit(&self) -> f64 {
        let edges = self
            .per_hit(|movement| f64::from(u8::from(movement.onset) + u8::from(movement.release)));
        self.coincidence.hits as f64 * (1.0 - self.coincidence.chance) * (2.0 + edges)
    }

    fn wakes_per_hit(&self) -> f64 {
        self.per_hit(|movement| movement.amount.min(3).into())
    }

    fn at_both_ends(&self) -> bool {
        self.per_hit(|movement| f64::from(movement.onset && movement.release)) >= 0.85
            && self.wakes_per_hit() >= 1.7
    }

    /// Whether the thread spins until the stalls end, as it would in CUDA's default wait.
    fn spins(&self) -> bool {
        self.keeps_running && self.per_hit(|movement| movement.release.into()) >= 0.95
    }

    /// Whether the thread wakes just before or just after the stalls more often than during them.
    fn wakes_beside(&self) -> bool {
        leads(self.movements().map(|movement| (movement.before, movement.during())))
            || leads(self.movements().map(|movement| (movement.after, movement.during())))
    }

    /// Whether both threads wake with the same disturbances, rather than each with its own.
    fn overlaps(&self, other: &Self) -> bool {
        let both = self.paired(other).filter(|(a, b)| a.during() && b.during()).count();
        both as f64 >= 0.6 * self.coincidence.hits.min(other.coincidence.hits) as f64
    }

    /// Whether the disturbances of `other` are far longer when this thread wakes too. That is the
    /// sign of a second culprit whose period is nearly a multiple of the first's, so those
    /// disturbances are ranked again.
    fn lengthens(&self, other: &Self, table: &CoincidenceTable) -> bool {
        let length = |with_this: bool| {
            let rows = other.rows.iter().filter(|&&row| {
                other.column.movements[row].during()
                    && self.column.movements[row].during() == with_this
            });
            let enough = rows.clone().count() as u64 >= FEWEST_HITS;
            median(rows.map(|&row| table.disturbances[row].held)).filter(|_| enough)
        };
        length(true).zip(length(false)).is_some_and(|(with, without)| with > without * 2)
    }

    fn beats(&self, other: &Self) -> bool {
        let ahead =
            |hit: fn(&Movement) -> bool| leads(self.paired(other).map(|(a, b)| (hit(a), hit(b))));
        let (onset, release) =
            (ahead(|movement| movement.onset), ahead(|movement| movement.release));
        ahead(Movement::during)
            || (onset && release)
            || (self.at_both_ends()
                && !other.spins()
                && (onset || release || other.wakes_per_hit() <= 1.3))
            || (self.spins() && !other.at_both_ends() && (release || !other.spins()))
    }

    /// The movements of both, for the disturbances in which both were watched.
    fn paired<'b>(&'b self, other: &'b Self) -> impl Iterator<Item = (&'b Movement, &'b Movement)> {
        let rows = if self.rows.len() < other.rows.len() { &self.rows } else { &other.rows };
        rows.iter().map(|&row| (&self.column.movements[row], &other.column.movements[row]))
    }

    fn suspect(&self, table: &CoincidenceTable) -> Suspect {
        let own = table
            .disturbances
            .iter()
            .zip(&self.column.movements)
            .filter(|(_, movement)| movement.during());
        Suspect {
            client: self.seen.client.clone(),
            waking: Waking {
                thread: self.counter.tid.map(|tid| (tid, self.column.thread_name.clone())),
                how_often: self.coincidence.into(),
                at_both_ends: self.at_both_ends(),
            },
            explains: self.coincidence.explains(),
            ends: own.map(|(disturbance, _)| disturbance.release.from).sorted().collect(),
        }
    }
}
