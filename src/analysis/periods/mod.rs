//! Finds the sources of repeating stalls. `docs/stalls.md` explains the method.
//!
//! Stalls on consecutive launches are merged into an *episode*, and episodes gather in a *pool*.
//! The search looks there for a *chain* of evenly spaced episodes, starting from recent ones, its
//! *seeds*. A chain that passes the checks becomes a *series*. A series is *settled* once more
//! searching could not improve it. A few times a second of event time, each settled series takes
//! its next episodes out of the pool, and what is left is searched for new series.

mod checks;
mod episode;
mod launches;
mod pool;
mod search;
mod series;
mod sources;
#[cfg(test)]
mod tests;
mod tracker;

use std::collections::VecDeque;

use self::episode::{Episode, Hit, OpenEpisode};
use self::launches::{LaunchTimes, Spacing};
use self::pool::{Pool, Seed, VIEW};
use self::search::{ChainSearch, PARTNERS};
use self::series::Series;
use crate::model::{Moment, Nanos, Subject};
use crate::report::{Period, Stall};

const SEARCH_EVERY: Nanos = Nanos::millis(250);
/// An upper bound on the chance that a segment of random stalls is given a period.
const FALSE_ALARM: f64 = 1e-2;
const MOST_SERIES: usize = 16;
/// These bound the work of one search.
const MOST_NEW_SERIES: usize = 6;
const MOST_CHECKED: usize = 12;
/// A search starts from this many new episodes of each view, and the last search from more.
const SEEDS: usize = 8;
const LAST_SEEDS: usize = 32;
/// It also starts from the latest few episodes of each series that is not settled yet.
const CARRIED_SEEDS: usize = 3;

#[derive(Clone, Default)]
pub struct PeriodFinder {
    /// Whether the launches may come in bursts, one for each step of a program. The probe's never
    /// do.
    may_have_steps: bool,
    launches: LaunchTimes,
    open: Option<OpenEpisode>,
    /// The first round after gpulat paused the probe. Its stall is ignored, since the pauses would
    /// otherwise be found as a period.
    resumed_at: Option<u64>,
    pool: Pool,
    /// How many episodes have been searched so far, and how many are waiting for the next search.
    episodes: usize,
    unsearched: usize,
    next_search: Option<Moment>,
    settled: Vec<Series>,
    /// The series that are not settled yet. Their episodes stay in the pool, and each search of
    /// their kind finds them anew.
    young: Vec<Series>,
    found: Vec<Period>,
}

impl PeriodFinder {
    pub fn new(subject: Subject) -> Self {
        Self { may_have_steps: subject != Subject::Probe, ..Self::default() }
    }

    /// Adds a stall. `rounds` are the numbers of the first and the last round that it delayed.
    pub fn stalled(&mut self, stall: &Stall, rounds: (u64, u64)) {
        let episode = Episode::of(stall, rounds);
        let after_our_pause = self.resumed_at == Some(rounds.0);
        if !after_our_pause && !self.open.as_mut().is_some_and(|open| open.extend(episode)) {
            self.close_episode();
            self.open = Some(OpenEpisode::new(episode));
        }
    }

    /// Adds a round, and searches if that is due. Rounds must come in order of time, and a stall
    /// must be added before the first round that follows it.
    pub fn launched(&mut self, at: Moment, number: u64, resumed: bool, recent: &VecDeque<Stall>) {
        self.launches.launched(at, number);
        if resumed {
            self.resumed_at = Some(number);
        }
        if self.open.as_ref().is_some_and(|open| number > open.whole.rounds.1 + 1) {
            self.close_episode();
        }
        let due = self.next_search.is_none_or(|next| at >= next);
        if self.unsearched >= if due { 1 } else { VIEW / 2 } {
            self.next_search = Some(at + SEARCH_EVERY);
            let now = self
                .open
                .as_ref()
                .map_or((at, number), |open| (open.whole.begins, open.whole.rounds.0));
            self.update(Some(now), recent);
        }
    }

    /// Searches the whole pool once more, since no more rounds are coming for now.
    pub fn flush(&mut self, recent: &VecDeque<Stall>) {
        self.close_episode();
        for entry in self.pool.entries.iter_mut().filter(|entry| entry.seed == Seed::No) {
            entry.seed = Seed::Maybe;
        }
        self.young.clear();
        self.update(None, recent);
    }

    pub fn found(&self) -> &[Period] {
        &self.found
    }

    fn close_episode(&mut self) {
        for episode in self.open.take().into_iter().flat_map(OpenEpisode::close) {
            self.pool.add(episode);
            self.unsearched += 1;
        }
    }

    fn update(&mut self, now: Option<(Moment, u64)>, recent: &VecDeque<Stall>) {
        let new = std::mem::take(&mut self.unsearched);
        let Some(spacing) = self.launches.spacing() else { return };
        for series in self.settled.iter_mut().filter(|series| !series.lost) {
            series.follow(&mut self.pool, now);
        }
        let before = self.pool.entries.len();
        self.pool.entries.retain(|entry| !entry.claimed);
        self.episodes += new.saturating_sub(before - self.pool.entries.len());
        self.search(spacing, now);
        let all = self.settled.iter().chain(&self.young);
        self.found = sources::periods(all, recent, self.trials(), spacing);
    }

    fn search(&mut self, spacing: Spacing, now: Option<(Moment, u64)>) {
        // A search is costly, so only kinds with a new episode are searched. The others keep their
        // series.
        self.pool.choose_kinds();
        self.young.retain(|series| !self.pool.searched.contains(&series.kind()));
        let mut carried = Vec::new();
        let mut settled = Vec::new();
        let seeds = if now.is_some() { SEEDS } else { LAST_SEEDS };
        for _ in 0..MOST_NEW_SERIES {
            let before = self.pool.free(|_| true);
            let Some(mut series) = self.best_series(spacing, seeds) else { break };
            series.follow(&mut self.pool, now);
            let own = before.into_iter().filter(|&index| self.pool.entries[index].claimed);
            if now.is_some_and(|(now, _)| series.is_settled(&self.pool, now)) {
                settled.extend(own);
                self.settle(series);
            } else {
                let latest = |hit: &Hit| hit.episode.begins;
                let latest: Vec<_> =
                    series.recent.iter().rev().take(CARRIED_SEEDS).map(latest).collect();
                carried.extend(own.filter(|&at| latest.contains(&self.pool.episode(at).begins)));
                self.young.push(series);
            }
        }
        self.pool.carry_over(&carried, &settled);
    }

    fn best_series(&mut self, spacing: Spacing, seeds: usize) -> Option<Series> {
        let min_score = self.trials() - FALSE_ALARM.ln();
        let Self { ref pool, ref launches, may_have_steps, .. } = *self;
        let search = ChainSearch { pool, launches, spacing, may_have_steps, min_score, seeds };
        let mut best = search.chains().into_iter().take(MOST_CHECKED);
        let ((in_step_with, score), chain) = best.find_map(|it| Some((search.accept(&it)?, it)))?;
        Some(Series::new(&chain, in_step_with, score, &mut self.pool, spacing))
    }

    fn settle(&mut self, mut series: Series) {
        let earlier = self.settled.iter().position(|old| sources::continues(&series, old));
        if let Some(earlier) = earlier {
            series.resume(&self.settled.remove(earlier));
        }
        self.settled.push(series);
        self.settled.sort_by_key(|series| std::cmp::Reverse(series.time_lost()));
        self.settled.truncate(MOST_SERIES);
    }

    /// The logarithm of the number of pairs that chains have started from. The more are tried, the
    /// higher a chain must score, or one would pass by chance.
    fn trials(&self) -> f64 {
        let episodes = self.episodes.max(2) as f64;
        (episodes * (episodes / 2.0).min(PARTNERS as f64)).ln()
    }
}
