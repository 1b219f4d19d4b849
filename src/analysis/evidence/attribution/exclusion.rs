//! Decides which processes and counters the sampling rules out as the cause.
//!
//! A lack of coincidence is not enough: a thread that never sleeps, or that wakes all the time, has
//! none even when it causes every stall. Only one that was seen asleep is cleared.

use std::collections::BTreeSet;

use super::coincidence::{Coincidence, CoincidenceTable};
use super::history::{ActivityHistory, Counter, MOST_COUNTERS};
use super::ranking::{Clients, LEAST_SHARE};
use crate::model::system::Signal;

/// A thread that slept through so many disturbances did not do so by chance.
pub const ENOUGH_TO_EXCLUDE: usize = 20;
/// A client that wakes in this share of the disturbances, if only by chance, could be behind them
/// all.
const NEARLY_ALL: f64 = 0.75;

#[derive(Clone, Debug, Default)]
pub struct Exclusions {
    /// The clients that slept through too many disturbances to have caused them.
    pub cleared: BTreeSet<u32>,
    /// The clients that sleep too little for timing to tell.
    pub restless: BTreeSet<u32>,
    /// The submitting threads' own counters that seldom rose during a disturbance.
    pub still: BTreeSet<Signal>,
}

impl Exclusions {
    pub fn of(table: &CoincidenceTable, history: &ActivityHistory, clients: &Clients) -> Self {
        let mut exclusions = Self::default();
        // A full table drops counters, so one that is absent may have moved.
        if table.columns.len() >= MOST_COUNTERS || table.disturbances.len() < ENOUGH_TO_EXCLUDE {
            return exclusions;
        }
        for (&pid, seen) in clients {
            let rows = table.rows_since(seen.since);
            if rows.len() < ENOUGH_TO_EXCLUDE {
                continue;
            }
            let share = |signal| {
                let column = table.columns.get(&Counter { signal, pid, tid: None });
                let movements =
                    column.iter().flat_map(|it| rows.iter().map(|&row| &it.movements[row]));
                Coincidence::of(movements).share()
            };
            if share(Signal::Awake) >= LEAST_SHARE || share(Signal::Woke) >= NEARLY_ALL {
                exclusions.restless.insert(pid);
            } else if history.watched.contains(&Signal::Awake) && !history.unwatched.contains(&pid)
            {
                exclusions.cleared.insert(pid);
            }
        }
        exclusions.still.extend(history.watched.iter().filter(|signal| signal.is_the_probes()));
        for (counter, coincidence) in table.of_own_threads() {
            if coincidence.share() >= LEAST_SHARE {
                exclusions.still.remove(&counter.signal);
            }
        }
        exclusions
    }
}
