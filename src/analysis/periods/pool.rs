//! The episodes that no settled source explains, and the subsets of them that are searched.

use std::collections::{BTreeMap, BTreeSet};

use super::episode::{Axis, Episode, Kind};
use crate::analysis::statistics::quantile;
use crate::model::{Moment, Nanos};

/// The most episodes in a view, and the fewest that are worth searching.
pub const VIEW: usize = 256;
const FEWEST: usize = 6;
const SIZE_CLASSES: usize = 64;

#[derive(Clone, Copy)]
pub struct Entry {
    pub episode: Episode,
    /// Whether a series has claimed the episode. A series that is not settled gives it back after
    /// the search.
    pub claimed: bool,
    pub seed: Seed,
}

/// Whether the next search should look back from an episode.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Seed {
    No,
    /// The episode is new, and is used if the search has seeds to spare.
    Maybe,
    /// The episode ended a chain in the previous search, and is always used.
    Yes,
}

/// The episodes, in order of time.
#[derive(Clone, Default)]
pub struct Pool {
    pub entries: Vec<Entry>,
    /// The kinds of episode that the search looks at.
    pub searched: BTreeSet<Kind>,
}

/// Episodes that may share a cause: those of one kind, from some size up.
#[derive(Clone)]
pub struct View {
    /// Indices into the pool.
    pub members: Vec<usize>,
    /// Where stalls come in bursts, a view has only the first of each. The others follow within
    /// this time of each other.
    pub burst_gap: Nanos,
}

/// Each class is twice as large as the one before.
fn size_class(episode: &Episode) -> usize {
    episode.size.0.max(1).ilog2() as usize
}

impl Pool {
    pub fn add(&mut self, episode: Episode) {
        let place = self.entries.partition_point(|entry| entry.episode.begins <= episode.begins);
        self.entries.insert(place, Entry { episode, claimed: false, seed: Seed::Maybe });
    }

    pub fn episode(&self, index: usize) -> &Episode {
        &self.entries[index].episode
    }

    pub fn choose_kinds(&mut self) {
        let new = self.entries.iter().filter(|entry| entry.seed == Seed::Maybe);
        self.searched = new.map(|entry| entry.episode.kind).collect();
    }

    /// Readies the pool for the next search, which starts from the `seeds` and from what is new by
    /// then. The `settled` episodes leave.
    pub fn carry_over(&mut self, seeds: &[usize], settled: &[usize]) {
        for entry in &mut self.entries {
            entry.claimed = false;
            if self.searched.contains(&entry.episode.kind) {
                entry.seed = Seed::No;
            }
        }
        seeds.iter().for_each(|&index| self.entries[index].seed = Seed::Yes);
        settled.iter().for_each(|&index| self.entries[index].claimed = true);
        self.entries.retain(|entry| !entry.claimed);
        self.trim();
    }

    /// Drops what no view can show any more. Small stalls never push out large ones, so a slow
    /// source is still found among many small stalls.
    fn trim(&mut self) {
        let mut newer: BTreeMap<Kind, [usize; SIZE_CLASSES]> = BTreeMap::new();
        self.entries.reverse();
        self.entries.retain(|entry| {
            let counts = newer.entry(entry.episode.kind).or_insert([0; SIZE_CLASSES]);
            let class = size_class(&entry.episode);
            counts[class] += 1;
            counts[class..].iter().sum::<usize>() <= VIEW
        });
        self.entries.reverse();
    }

    /// The unclaimed episodes that pass a test.
    pub fn free(&self, wanted: impl Fn(&Episode) -> bool) -> Vec<usize> {
        let entries = self.entries.iter().enumerate();
        entries.filter(|(_, e)| !e.claimed && wanted(&e.episode)).map(|(index, _)| index).collect()
    }

    /// The views that contain a seed. Each kind gets several, with ever larger minimum sizes, so
    /// that small stalls do not hide a period among the large ones.
    pub fn views(&self) -> Vec<View> {
        let seeded = |&index: &usize| self.entries[index].seed != Seed::No;
        let mut by_kind: BTreeMap<_, Vec<usize>> = BTreeMap::new();
        for index in self.free(|episode| self.searched.contains(&episode.kind)) {
            by_kind.entry(self.episode(index).kind).or_default().push(index);
        }
        let mut views = Vec::new();
        for mut members in by_kind.into_values() {
            let mut last_shown = usize::MAX;
            while members.len() >= FEWEST && members.iter().any(seeded) {
                if members.len() <= last_shown / 4 * 3 || members.len() > VIEW {
                    last_shown = members.len();
                    let latest = members[members.len().saturating_sub(VIEW)..].to_vec();
                    views.extend(self.view_of_bursts(&latest));
                    views.push(View { members: latest, burst_gap: Nanos::ZERO });
                }
                let class = |&index: &usize| size_class(self.episode(index));
                let smallest = members.iter().map(class).min();
                members.retain(|index| Some(class(index)) > smallest);
            }
        }
        views
    }

    fn view_of_bursts(&self, members: &[usize]) -> Option<View> {
        let begins = |index: usize| self.episode(index).begins;
        let gaps = members.windows(2).map(|pair| begins(pair[1]) - begins(pair[0]));
        let mean = gaps.clone().sum::<Nanos>() / gaps.len() as i64;
        // For random stalls, two fifths of the gaps are below half the mean. Bursts are assumed
        // only if as many are below a quarter of it.
        if quantile(gaps, 0.4)? > mean / 4 {
            return None;
        }
        let firsts = self.first_of_bursts(members, mean);
        (firsts.len() >= FEWEST).then_some(View { members: firsts, burst_gap: mean })
    }

    /// The members that do not follow another within `burst_gap`.
    pub fn first_of_bursts(&self, members: &[usize], burst_gap: Nanos) -> Vec<usize> {
        let mut previous: Option<Moment> = None;
        let mut firsts = members.to_vec();
        firsts.retain(|&index| {
            let begins = self.episode(index).begins;
            previous.replace(begins).is_none_or(|previous| begins - previous >= burst_gap)
        });
        firsts
    }

    /// Sorts the members by their place on an axis, and returns those places.
    pub fn places(&self, members: &mut [usize], axis: Axis) -> Vec<f64> {
        let place = |index: &usize| axis.place(self.episode(*index));
        members.sort_by(|one, other| place(one).total_cmp(&place(other)));
        members.iter().map(place).collect()
    }
}
