//! Holds rounds back for a moment, so that those of all threads are judged in order of time.

use super::round::Round;
use crate::model::{Moment, Nanos, Subject};

/// How long a round is held back. It is longer than the probe's threads lag behind each other.
const HOLD: Nanos = Nanos::millis(60);
/// The first rounds to be released make the first baseline, so there must be at least this many.
const FIRST_RELEASE: usize = 16;
const CAPACITY: usize = 16_384;
/// A loop's first baseline spans this long, since its first cycles are seldom like the later ones.
const OPENING_OF_A_LOOP: Nanos = Nanos::secs(1);

#[derive(Clone)]
pub struct Reorder {
    /// How long the first release waits.
    opening: Nanos,
    rounds: Vec<Round>,
    next_release: Option<Moment>,
}

impl Reorder {
    pub fn new(subject: Subject) -> Self {
        let opening = if subject.is_a_loop() { OPENING_OF_A_LOOP } else { HOLD };
        Self { opening, rounds: Vec::new(), next_release: None }
    }

    /// Returns the rounds that have waited long enough.
    pub fn push(&mut self, round: Round) -> Vec<Round> {
        self.rounds.push(round);
        let full = self.rounds.len() >= CAPACITY;
        let due = match self.next_release {
            Some(release) => round.begins >= release,
            None => {
                self.rounds.len() >= FIRST_RELEASE
                    && round.begins - self.rounds[0].begins >= self.opening
            }
        };
        if !due && !full {
            return Vec::new();
        }
        self.rounds.sort_by_key(|round| round.begins);
        let old = self.rounds.partition_point(|held| held.begins < round.begins - HOLD);
        let least = match self.next_release.replace(round.begins + HOLD / 2) {
            _ if full => CAPACITY / 2,
            None => FIRST_RELEASE,
            Some(_) => 0,
        };
        self.rounds.drain(..old.max(least)).collect()
    }

    pub fn drain(&mut self) -> Vec<Round> {
        self.rounds.sort_by_key(|round| round.begins);
        std::mem::take(&mut self.rounds)
    }
}
