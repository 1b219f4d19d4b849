//! Keeps the last few seconds of sampled thread activity, to look up which counters rose when.

use std::collections::{BTreeMap, VecDeque};

use crate::model::Nanos;
use crate::model::system::{Activity, Signal, Window, is_driver_thread};

/// Stalls are found well within this time of their samples.
const KEPT: Nanos = Nanos::secs(4);
pub const MOST_COUNTERS: usize = 1_024;

/// One counter of one thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Counter {
    pub signal: Signal,
    pub pid: u32,
    /// The thread, or `None` for the sum over a process, since the threads of a pool take turns.
    pub tid: Option<u32>,
}

#[derive(Clone, Default)]
pub struct ActivityHistory {
    /// The latest stretch of time that was sampled without a break.
    pub span: Option<Window>,
    pub watched: Vec<Signal>,
    /// The clients that the latest batch could not see in full.
    pub unwatched: Vec<u32>,
    pub counters: BTreeMap<Counter, CounterMoves>,
}

#[derive(Clone, Default)]
pub struct CounterMoves {
    pub name: String,
    moves: VecDeque<(Window, u32)>,
}

impl ActivityHistory {
    pub fn add(&mut self, activity: &Activity) {
        let Some(batch) = activity.span() else { return };
        let unbroken = self.span.filter(|span| (span.from..=span.to).contains(&batch.from));
        if unbroken.is_none() {
            self.counters.clear();
        }
        let from = unbroken.map_or(batch.from, |span| span.from).max(batch.to - KEPT);
        self.span = Some(Window { from, to: batch.to });
        self.watched.clone_from(&activity.watched);
        self.unwatched.clone_from(&activity.unwatched);

        let mut processes: BTreeMap<Counter, BTreeMap<u32, u32>> = BTreeMap::new();
        for track in activity.tracks.iter().filter(|track| !is_driver_thread(&track.name)) {
            let thread = Counter { signal: track.signal, pid: track.pid, tid: Some(track.tid) };
            self.extend(thread, &track.name, activity, track.moves.iter().copied());
            let together = processes.entry(Counter { tid: None, ..thread }).or_default();
            for &(window, amount) in &track.moves {
                let sum = together.entry(window).or_default();
                *sum = sum.saturating_add(amount);
            }
        }
        for (process, moves) in processes {
            self.extend(process, "", activity, moves.into_iter());
        }
        self.counters.retain(|_, recorded| {
            let stale = recorded.moves.partition_point(|(window, _)| window.to < from);
            recorded.moves.drain(..stale);
            !recorded.moves.is_empty()
        });
    }

    /// Whether the probe was seen stopped at some time within `span`.
    pub fn saw_stopped(&self, span: Window) -> bool {
        let first = Counter { signal: Signal::Stopped, pid: 0, tid: None };
        let stopped =
            self.counters.range(first..).take_while(|(key, _)| key.signal == first.signal);
        let mut looks = stopped.flat_map(|(_, recorded)| &recorded.moves);
        looks.any(|(look, _)| (span.from..=span.to).contains(&look.to))
    }

    fn extend(
        &mut self,
        counter: Counter,
        name: &str,
        activity: &Activity,
        moves: impl Iterator<Item = (u32, u32)>,
    ) {
        if self.counters.len() >= MOST_COUNTERS && !self.counters.contains_key(&counter) {
            return;
        }
        let recorded = self.counters.entry(counter).or_default();
        name.clone_into(&mut recorded.name);
        recorded.moves.extend(moves.filter_map(|(index, by)| Some((activity.window(index)?, by))));
    }
}

impl CounterMoves {
    /// How far the counter moved in the windows that touch `zone`.
    pub fn moved(&self, zone: Window) -> u32 {
        let first = self.moves.partition_point(|(window, _)| window.to < zone.from);
        let touching = self.moves.range(first..).take_while(|(window, _)| window.from <= zone.to);
        touching.fold(0, |sum, (_, amount)| sum.saturating_add(*amount))
    }
}
