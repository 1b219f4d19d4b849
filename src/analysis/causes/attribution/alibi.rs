//! Who and what the watch can clear.
//!
//! A lack of coincidence is not enough: a thread that never sleeps, or that wakes all the time, has
//! none even when it causes every stall. Only one that was seen asleep is cleared.

use std::collections::{BTreeMap, BTreeSet};

use super::history::{Counter, History, MOST_COUNTERS};
use super::ledger::{Coincidence, Ledger};
use super::lineup::{Known, LEAST_SHARE};
use crate::model::system::Signal;

/// With so many episodes, silence counts.
pub const TELLING: usize = 20;
/// A client that wakes in this share of the episodes, if only by chance, could be behind them all.
const NEARLY_ALL: f64 = 0.75;

#[derive(Clone, Debug, Default)]
pub struct Alibis {
    /// The clients that slept through too many episodes to have caused them.
    pub asleep: BTreeSet<u32>,
    /// The clients that sleep too little for timing to tell.
    pub restless: BTreeSet<u32>,
    /// The probe's own counters that seldom moved in an episode.
    pub still: BTreeSet<Signal>,
}

impl Alibis {
    pub fn of(ledger: &Ledger, history: &History, clients: &BTreeMap<u32, Known>) -> Self {
        let mut alibis = Self::default();
        // With no room left, a counter may have moved unrecorded.
        if ledger.columns.len() >= MOST_COUNTERS {
            return alibis;
        }
        for (&pid, known) in clients {
            let rows = ledger.rows_since(known.since);
            if rows.len() < TELLING {
                continue;
            }
            let share = |signal| {
                let column = ledger.columns.get(&Counter { signal, pid, tid: None });
                let marks = column.iter().flat_map(|it| rows.iter().map(|&row| &it.marks[row]));
                Coincidence::of(marks).share()
            };
            if share(Signal::Awake) >= LEAST_SHARE || share(Signal::Woke) >= NEARLY_ALL {
                alibis.restless.insert(pid);
            } else if history.watched.contains(&Signal::Awake) && !history.unwatched.contains(&pid)
            {
                alibis.asleep.insert(pid);
            }
        }
        alibis.still.extend(history.watched.iter().filter(|signal| signal.is_the_probes()));
        for (counter, coincidence) in ledger.of_the_probe() {
            if coincidence.share() >= LEAST_SHARE {
                alibis.still.remove(&counter.signal);
            }
        }
        alibis
    }
}
