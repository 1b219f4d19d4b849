//! Tells a loop's new level from its stalls, by waiting to see whether the change lasts.

use super::baseline::Usual;
use super::round::Round;
use crate::model::{Nanos, Phase};

/// A change must last for this many rounds, and for this long, to be a new level.
const FEWEST_ROUNDS: usize = 16;
const SHORTEST: Nanos = Nanos::millis(500);
const CAPACITY: usize = 16_384;

#[derive(Clone, Default)]
pub struct Lookahead {
    /// The rounds that are held back, starting with the first that was far from the usual length.
    held: Vec<Round>,
    slower: bool,
    /// Rises by one for each round that stays away from the usual length, and falls by two for each
    /// that does not. At zero the change is over.
    evidence: i64,
}

/// What to do with the round that was just pushed.
pub enum Release {
    /// Nothing is held, and the round is usual.
    Now,
    /// The round is held back, since it is too early to tell.
    Later,
    /// The change did not last.
    SameLevel(Vec<Round>),
    /// The change lasted, and these rounds are the first of the new level.
    NewLevel(Vec<Round>),
}

impl Lookahead {
    pub fn push(&mut self, round: Round, usual: &Usual) -> Release {
        let (margin, off) = (usual.threshold - usual.length, round.length() - usual.length);
        // A round that is catching up after a stall, or that waited for another process, says
        // nothing about the loop's own speed.
        let waited = usual.excess_in(&round, Phase::Queue).is_some_and(|wait| wait > off / 2);
        let slower_by = if round.overlaps_the_last() || waited { Nanos::ZERO } else { off };
        let faster_by = Nanos::ZERO - off;
        if self.held.is_empty() {
            if slower_by.max(faster_by) <= margin {
                return Release::Now;
            }
            (self.slower, self.evidence) = (off > Nanos::ZERO, 0);
        }
        let stays_off = if self.slower { slower_by } else { faster_by } > margin / 3;
        self.evidence += if stays_off { 1 } else { -2 };
        self.held.push(round);
        let lasted = round.begins - self.held[0].begins >= SHORTEST || self.held.len() == CAPACITY;
        match self.evidence {
            ..=0 => Release::SameLevel(self.drain()),
            // A level that has already ended must not become the baseline for what follows it.
            _ if lasted && stays_off && self.held.len() >= FEWEST_ROUNDS => {
                Release::NewLevel(self.drain())
            }
            _ if self.held.len() == CAPACITY => Release::SameLevel(self.drain()),
            _ => Release::Later,
        }
    }

    pub fn drain(&mut self) -> Vec<Round> {
        std::mem::take(&mut self.held)
    }
}
