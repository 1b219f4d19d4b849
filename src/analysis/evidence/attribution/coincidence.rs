//! A table with a row for each disturbance and a column for each counter. It says whether the
//! counter rose during the disturbance, just beside it, and at unrelated times.

use std::collections::BTreeMap;

use super::disturbance::Disturbance;
use super::history::{ActivityHistory, Counter, CounterMoves, MOST_COUNTERS};
use crate::analysis::statistics::divergence;
use crate::model::system::Window;
use crate::model::{Moment, Nanos};
use crate::report::diagnosis::HowOften;

/// How many windows at unrelated times, each as long as the disturbance, measure what chance gives.
const CONTROLS: usize = 4;
const NEARBY: Nanos = Nanos::millis(3);
/// Positions the control windows. Its multiples spread evenly, and line up with no period.
const GOLDEN_RATIO: f64 = 0.618_033_988_749_895;
/// The natural logarithm of the odds against chance that a coincidence needs: a million to one.
const LEAST_ODDS: f64 = 13.8;
/// The same for a coincidence that may yet prove real: a hundred to one.
const UNUSUAL_ODDS: f64 = 4.6;

#[derive(Clone, Default)]
pub struct CoincidenceTable {
    pub disturbances: Vec<Disturbance>,
    pub columns: BTreeMap<Counter, Column>,
}

#[derive(Clone, Default)]
pub struct Column {
    pub thread_name: String,
    /// One for each disturbance.
    pub movements: Vec<Movement>,
}

#[derive(Clone, Copy, Default)]
pub struct Movement {
    /// How far the counter moved over the whole disturbance.
    pub amount: u32,
    pub onset: bool,
    pub release: bool,
    pub before: bool,
    pub after: bool,
    controls: u8,
}

/// How often a counter moved with some disturbances, against how often it would by chance.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Coincidence {
    pub hits: u64,
    pub disturbances: u64,
    pub chance: f64,
}

impl CoincidenceTable {
    /// The disturbances that began from `since` on.
    pub fn rows_since(&self, since: Moment) -> Vec<usize> {
        (0..self.disturbances.len())
            .filter(|&row| self.disturbances[row].onset.to >= since)
            .collect()
    }

    /// How often each of the submitting threads' own counters moved with the disturbances.
    pub fn of_own_threads(&self) -> impl Iterator<Item = (&Counter, Coincidence)> {
        let own = self.columns.iter().filter(|(counter, _)| counter.signal.is_the_probes());
        own.map(|(counter, column)| (counter, Coincidence::of(column.movements.iter())))
    }

    pub fn add(&mut self, disturbance: &Disturbance, history: &ActivityHistory, watched: Window) {
        let row = self.disturbances.len();
        self.disturbances.push(*disturbance);
        let length = disturbance.whole().to - disturbance.whole().from;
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
                column.movements.push(Movement::new(recorded, disturbance, &controls));
            }
        }
        self.columns
            .values_mut()
            .for_each(|column| column.movements.resize(row + 1, Movement::default()));
    }
}

impl Movement {
    fn new(recorded: &CounterMoves, disturbance: &Disturbance, controls: &[Window]) -> Self {
        let whole = disturbance.whole();
        let moved = |zone: Window| recorded.moved(zone) > 0;
        Self {
            amount: recorded.moved(whole),
            onset: moved(disturbance.onset),
            release: moved(disturbance.release),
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
        let (mut hits, mut disturbances, mut controls) = (0, 0, 0);
        for movement in movements {
            hits += u64::from(movement.during());
            disturbances += 1;
            controls += u64::from(movement.controls);
        }
        // Laplace's rule of succession keeps the chance above zero, since a few controls cannot
        // prove that it is zero.
        let chance = (controls as f64 + 1.0) / (disturbances as f64 * CONTROLS as f64 + 2.0);
        Self { hits, disturbances, chance }
    }

    pub fn share(&self) -> f64 {
        self.hits as f64 / self.disturbances.max(1) as f64
    }

    pub fn beyond_chance(&self) -> bool {
        self.has_odds(LEAST_ODDS)
    }

    pub fn is_unusual(&self) -> bool {
        self.has_odds(UNUSUAL_ODDS)
    }

    fn has_odds(&self, least: f64) -> bool {
        let odds = self.disturbances as f64 * divergence(self.share(), self.chance);
        self.share() > self.chance && odds >= least
    }

    /// The share of the disturbances that the counter accounts for, beyond what chance would give.
    pub fn explains(&self) -> f64 {
        ((self.share() - self.chance) / (1.0 - self.chance)).max(0.0)
    }
}

impl From<Coincidence> for HowOften {
    fn from(Coincidence { hits, disturbances, chance }: Coincidence) -> Self {
        Self { hits, stalls: disturbances, chance }
    }
}
