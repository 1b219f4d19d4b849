//! For each episode and each counter: whether it moved then, nearby, and at random times.

use std::collections::BTreeMap;

use super::episode::Episode;
use super::history::{ActivityHistory, Counter, CounterMoves, MOST_COUNTERS};
use crate::analysis::statistics::divergence;
use crate::model::system::Window;
use crate::model::{Moment, Nanos};
use crate::report::diagnosis::HowOften;

/// How many windows at unrelated times, each as long as the episode, measure what chance gives.
const CONTROLS: usize = 4;
const NEARBY: Nanos = Nanos::millis(3);
/// Places the controls: its multiples spread evenly, and lock phase with no period.
const GOLDEN_RATIO: f64 = 0.618_033_988_749_895;
/// The natural logarithm of the odds against chance that a coincidence needs: a million to one.
const LEAST_ODDS: f64 = 13.8;

#[derive(Clone, Default)]
pub struct CoincidenceTable {
    pub episodes: Vec<Episode>,
    pub columns: BTreeMap<Counter, Column>,
}

#[derive(Clone, Default)]
pub struct Column {
    pub thread_name: String,
    /// One for each episode.
    pub movements: Vec<Movement>,
}

#[derive(Clone, Copy, Default)]
pub struct Movement {
    /// How far the counter moved over the whole episode.
    pub amount: u32,
    pub onset: bool,
    pub release: bool,
    pub before: bool,
    pub after: bool,
    controls: u8,
}

/// How often a counter moved with some episodes, against how often it would by chance.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Coincidence {
    pub hits: u64,
    pub episodes: u64,
    pub chance: f64,
}

impl CoincidenceTable {
    /// The episodes that began from `since` on.
    pub fn rows_since(&self, since: Moment) -> Vec<usize> {
        (0..self.episodes.len()).filter(|&row| self.episodes[row].onset.to >= since).collect()
    }

    /// How often each of the submitting threads' own counters moved with the episodes.
    pub fn of_own_threads(&self) -> impl Iterator<Item = (&Counter, Coincidence)> {
        let own = self.columns.iter().filter(|(counter, _)| counter.signal.is_the_probes());
        own.map(|(counter, column)| (counter, Coincidence::of(column.movements.iter())))
    }

    pub fn add(&mut self, episode: &Episode, history: &ActivityHistory, watched: Window) {
        let row = self.episodes.len();
        self.episodes.push(*episode);
        let length = episode.whole().to - episode.whole().from;
        let controls: [Window; CONTROLS] = std::array::from_fn(|index| {
            let place = ((row * CONTROLS + index + 1) as f64 * GOLDEN_RATIO).fract();
            let from = watched.from + (watched.to - watched.from - length).scaled(place);
            Window { from, to: from + length }
        });
        for (counter, recorded) in &history.counters {
            if self.columns.len() < MOST_COUNTERS || self.columns.contains_key(counter) {
                let column = self.columns.entry(*counter).or_default();
                column.thread_name.clone_from(&recorded.name);
                column.movements.resize(row, Movement::default());
                column.movements.push(Movement::new(recorded, episode, &controls));
            }
        }
        self.columns
            .values_mut()
            .for_each(|column| column.movements.resize(row + 1, Movement::default()));
    }
}

impl Movement {
    fn new(recorded: &CounterMoves, episode: &Episode, controls: &[Window]) -> Self {
        let whole = episode.whole();
        let moved = |zone: Window| recorded.moved(zone) > 0;
        Self {
            amount: recorded.moved(whole),
            onset: moved(episode.onset),
            release: moved(episode.release),
            before: moved(Window { from: whole.from - NEARBY, to: whole.from }),
            after: moved(Window { from: whole.to, to: whole.to + NEARBY }),
            controls: controls.iter().filter(|&&zone| moved(zone)).count() as u8,
        }
    }

    pub fn during(&self) -> bool {
        self.amount > 0
    }
}

impl Coincidence {
    pub fn of<'a>(movements: impl Iterator<Item = &'a Movement>) -> Self {
        let (mut hits, mut episodes, mut controls) = (0, 0, 0);
        for movement in movements {
            hits += u64::from(movement.during());
            episodes += 1;
            controls += u64::from(movement.controls);
        }
        // Laplace's rule keeps the chance above zero, which a few controls cannot prove.
        let chance = (controls as f64 + 1.0) / (episodes as f64 * CONTROLS as f64 + 2.0);
        Self { hits, episodes, chance }
    }

    pub fn share(&self) -> f64 {
        self.hits as f64 / self.episodes.max(1) as f64
    }

    pub fn beyond_chance(&self) -> bool {
        let odds = self.episodes as f64 * divergence(self.share(), self.chance);
        self.share() > self.chance && odds >= LEAST_ODDS
    }

    /// The share of the episodes that it accounts for, over and above chance.
    pub fn explains(&self) -> f64 {
        ((self.share() - self.chance) / (1.0 - self.chance)).max(0.0)
    }
}

impl From<Coincidence> for HowOften {
    fn from(Coincidence { hits, episodes, chance }: Coincidence) -> Self {
        Self { hits, stalls: episodes, chance }
    }
}
