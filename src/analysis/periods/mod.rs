//! Finds the sources of repeating stalls. `docs/stalls.md` explains the method.
//!
//! Stalls gather in a pool. A few times a second of event time, the strands that are settled take
//! their next stalls out of it, and what is left is searched for new ones.

mod episode;
mod exposure;
mod memo;
mod pool;
mod search;
mod sources;
mod strand;
mod tracker;
mod vetting;

use std::collections::VecDeque;

use self::episode::{Episode, Hit};
use self::exposure::{Exposure, Pace};
use self::memo::Memo;
use self::pool::{Pool, Seed, VIEW};
use self::search::{Find, PARTNERS, Search};
use self::strand::Strand;
use self::vetting::Vetting;
use super::stalls::Found;
use crate::model::{Moment, Nanos};
use crate::report::{Period, Stall};

const INTERVAL: Nanos = Nanos::millis(250);
/// The bound on the chance, over a whole segment, of a period in random stalls. It is a loose one.
const FALSE_ALARM: f64 = 1e-2;
/// More brief waits in a row are one burst of work.
const MOST_PIECES: usize = 8;
const MOST_STRANDS: usize = 16;
/// These bound the work of one search.
const MOST_NEW_STRANDS: usize = 6;
const MOST_VETTED: usize = 12;
const SEEDS: usize = 8;
const LEADS: usize = 3;
const LAST_SEEDS: usize = 32;

#[derive(Clone, Default)]
pub struct Periods {
    imported: bool,
    exposure: Exposure,
    /// The next stall may still be part of it.
    open: Option<Episode>,
    /// Its stalls, as long as they are a few brief waits: a fast rival causes those one by one.
    pieces: Option<Vec<Episode>>,
    /// The first round after our own pause. Its stall would show our rhythm, not a source's.
    resumed_at: Option<u64>,
    pool: Pool,
    memo: Memo<Vec<Find>>,
    /// How many the search has seen.
    episodes: usize,
    unsearched: usize,
    next_search: Option<Moment>,
    settled: Vec<Strand>,
    found: Vec<Period>,
}

impl Periods {
    pub fn new(imported: bool) -> Self {
        Self { imported, ..Self::default() }
    }

    pub fn stalled(&mut self, found: &Found) {
        let episode = Episode::of(found);
        let ours = self.resumed_at == Some(found.rounds.0);
        if ours {
            return;
        }
        if !self.open.as_mut().is_some_and(|open| open.absorbs(&episode)) {
            self.close_episode();
            (self.open, self.pieces) = (Some(episode), Some(Vec::new()));
        }
        self.pieces.take_if(|pieces| pieces.len() == MOST_PIECES || !episode.is_a_brief_wait());
        self.pieces.iter_mut().for_each(|pieces| pieces.push(episode));
    }

    /// Takes every round in order of time, after the stall that it showed to be over.
    pub fn launched(&mut self, at: Moment, number: u64, resumed: bool, recent: &VecDeque<Stall>) {
        self.exposure.launched(at, number);
        if resumed {
            self.resumed_at = Some(number);
        }
        if self.open.is_some_and(|open| number > open.rounds.1 + 1) {
            self.close_episode();
        }
        let due = self.next_search.is_none_or(|next| at >= next);
        if self.unsearched >= if due { 1 } else { VIEW / 2 } {
            self.next_search = Some(at + INTERVAL);
            let now = self.open.map_or((at, number), |open| (open.begins, open.rounds.0));
            self.update(Some(now), recent);
        }
    }

    /// No more rounds are coming for now.
    pub fn flush(&mut self, recent: &VecDeque<Stall>) {
        self.close_episode();
        for entry in self.pool.entries.iter_mut().filter(|entry| entry.seed == Seed::No) {
            entry.seed = Seed::Maybe;
        }
        self.update(None, recent);
    }

    pub fn found(&self) -> &[Period] {
        &self.found
    }

    fn close_episode(&mut self) {
        let Some(whole) = self.open.take() else { return };
        for episode in self.pieces.take().unwrap_or_else(|| vec![whole]) {
            self.pool.add(episode);
            self.unsearched += 1;
        }
    }

    fn update(&mut self, now: Option<(Moment, u64)>, recent: &VecDeque<Stall>) {
        let new = std::mem::take(&mut self.unsearched);
        let Some(pace) = self.exposure.pace() else { return };
        for strand in self.settled.iter_mut().filter(|strand| !strand.lost) {
            strand.follow(&mut self.pool, now);
        }
        let before = self.pool.entries.len();
        self.pool.entries.retain(|entry| !entry.claimed);
        self.episodes += new.saturating_sub(before - self.pool.entries.len());
        let young = self.search(pace, now);
        self.found = sources::periods(self.settled.iter().chain(&young), recent, self.trials());
    }

    /// Returns the strands that are not settled yet. Their episodes stay in the pool.
    fn search(&mut self, pace: Pace, now: Option<(Moment, u64)>) -> Vec<Strand> {
        let mut young = Vec::new();
        let mut leads = Vec::new();
        let mut settled = Vec::new();
        let seeds = if now.is_some() { SEEDS } else { LAST_SEEDS };
        for _ in 0..MOST_NEW_STRANDS {
            let before = self.pool.free(|_| true);
            let Some(mut strand) = self.best_strand(pace, seeds) else { break };
            strand.follow(&mut self.pool, now);
            let own = before.into_iter().filter(|&index| self.pool.entries[index].claimed);
            if now.is_some_and(|(now, _)| strand.is_settled(&self.pool, now)) {
                settled.extend(own);
                self.settle(strand);
            } else {
                let latest = |hit: &Hit| hit.episode.begins;
                let latest: Vec<_> = strand.recent.iter().rev().take(LEADS).map(latest).collect();
                leads.extend(own.filter(|&at| latest.contains(&self.pool.episode(at).begins)));
                young.push(strand);
            }
        }
        self.pool.carry_over(&leads, &settled);
        self.memo.forget_unused();
        young
    }

    fn best_strand(&mut self, pace: Pace, seeds: usize) -> Option<Strand> {
        let bar = self.trials() - FALSE_ALARM.ln();
        let (pool, exposure) = (&self.pool, &self.exposure);
        let vetting = Vetting { pool, exposure, pace, bar, imported: self.imported };
        let chains = Search { pool, pace, bar, seeds }.chains(&mut self.memo);
        let mut candidates = chains.iter().take(MOST_VETTED);
        let (chain, vetted) = candidates.find_map(|chain| Some((chain, vetting.vet(chain)?)))?;
        Some(Strand::new(chain, &vetted, &mut self.pool, pace))
    }

    fn settle(&mut self, mut strand: Strand) {
        let earlier = self.settled.iter().position(|old| sources::continues(&strand, old));
        if let Some(earlier) = earlier {
            strand.resume(&self.settled.remove(earlier));
        }
        self.settled.push(strand);
        self.settled.sort_by_key(|strand| std::cmp::Reverse(strand.time_lost()));
        self.settled.truncate(MOST_STRANDS);
    }

    /// The logarithm of the number of pairs that chains have started from.
    fn trials(&self) -> f64 {
        let episodes = self.episodes.max(2) as f64;
        (episodes * (episodes / 2.0).min(PARTNERS as f64)).ln()
    }
}
