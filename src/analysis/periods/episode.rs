//! What the search works on: stalls, with those on consecutive launches taken as one.

use crate::analysis::stalls::{Found, SLICE_LIKE};
use crate::model::{Moment, Nanos, Phase};

#[derive(Clone, Copy, Debug)]
pub struct Episode {
    pub begins: Moment,
    pub ends: Moment,
    /// The numbers of its first and last round.
    pub rounds: (u64, u64),
    pub time_lost: Nanos,
    /// The excess and the phase of its largest stall.
    pub size: Nanos,
    pub phase: Option<Phase>,
}

impl Episode {
    pub fn of(found: &Found) -> Self {
        let stall = &found.stall;
        Self {
            begins: stall.at,
            ends: stall.at + stall.length,
            rounds: found.rounds,
            time_lost: stall.excess,
            size: stall.excess,
            phase: stall.phase,
        }
    }

    /// Takes in the next one, if no launch got through in between.
    pub fn absorbs(&mut self, next: &Self) -> bool {
        if next.rounds.0 > self.rounds.1 + 1 {
            return false;
        }
        // A small stall just before a large one would only blur when the large one began.
        if next.size > self.time_lost * 4 {
            (self.begins, self.rounds.0) = (next.begins, next.rounds.0);
        }
        if next.size > self.size / 4 {
            self.ends = self.ends.max(next.ends);
        }
        if next.size > self.size {
            (self.size, self.phase) = (next.size, next.phase);
        }
        self.rounds.1 = next.rounds.1;
        self.time_lost += next.time_lost;
        true
    }

    /// Too short for a time slice, so the rival's work was over. Another wait is for new work.
    pub fn is_a_brief_wait(&self) -> bool {
        self.phase == Some(Phase::Queue) && self.size < SLICE_LIKE
    }

    pub fn length(&self) -> Nanos {
        self.ends - self.begins
    }
}

/// What a source may keep regular.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Axis {
    Begins,
    /// A launch meets a rival at any point of its run, but is let go at its end.
    Ends,
    Launches,
}

impl Axis {
    pub fn place(self, episode: &Episode) -> f64 {
        match self {
            Self::Begins => episode.begins.0 as f64,
            Self::Ends => episode.ends.0 as f64,
            Self::Launches => episode.rounds.0 as f64,
        }
    }

    /// When an episode happened, for a source that is regular on this axis.
    pub fn moment(self, episode: &Episode) -> Moment {
        if self == Self::Ends { episode.ends } else { episode.begins }
    }
}

/// An episode that belongs to a source.
#[derive(Clone, Copy, Debug)]
pub struct Hit {
    pub cycle: i64,
    pub episode: Episode,
}
