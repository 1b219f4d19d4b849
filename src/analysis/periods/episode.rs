//! An episode is one stall, or several on consecutive launches. The search works on episodes, so
//! that a long disturbance counts once.

use crate::model::{Moment, Nanos, Phase, SHORTEST_TIME_SLICE, Side};
use crate::report::Stall;

/// More brief waits in a row than this are one burst of another process's GPU work.
const MOST_BRIEF_WAITS: usize = 8;

#[derive(Clone, Copy, Debug)]
pub struct Episode {
    pub begins: Moment,
    pub ends: Moment,
    /// The numbers of its first and last round.
    pub rounds: (u64, u64),
    pub time_lost: Nanos,
    /// The excess, the phase and the kind of its largest stall.
    pub size: Nanos,
    pub phase: Option<Phase>,
    pub kind: Kind,
}

/// Stalls of one kind may share a source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// Another process can delay a kernel before it starts or while it runs. In a watched program,
    /// that also shows in a wait between two launches, and in cycles whose GPU work was not timed.
    /// So all waits for the GPU are one kind, whatever their phase.
    Gpu,
    Other(Option<Phase>),
}

impl Kind {
    fn of(stall: &Stall) -> Self {
        match (stall.side(), Side::of(stall.phase)) {
            (Side::Gpu, _) | (_, Side::Gpu) => Self::Gpu,
            _ => Self::Other(stall.phase),
        }
    }
}

impl Episode {
    pub fn of(stall: &Stall, rounds: (u64, u64)) -> Self {
        Self {
            begins: stall.at,
            ends: stall.at + stall.length,
            rounds,
            time_lost: stall.excess,
            size: stall.excess,
            phase: stall.phase,
            kind: Kind::of(stall),
        }
    }

    /// Merges `next` into this episode if it follows directly, and returns whether it did.
    fn absorbs(&mut self, next: &Self) -> bool {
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
            (self.size, self.phase, self.kind) = (next.size, next.phase, next.kind);
        }
        self.rounds.1 = next.rounds.1;
        self.time_lost += next.time_lost;
        true
    }

    /// Whether the launch waited for the GPU for much less than a time slice. The other process had
    /// then finished its work, so a wait on the next launch is a separate event.
    fn is_a_brief_wait(&self) -> bool {
        self.phase == Some(Phase::Queue) && self.size < SHORTEST_TIME_SLICE / 2
    }

    pub fn length(&self) -> Nanos {
        self.ends - self.begins
    }
}

/// An episode that the next stall may still extend.
#[derive(Clone)]
pub struct OpenEpisode {
    pub whole: Episode,
    /// The separate stalls, while they are all brief waits and few. They then stay separate
    /// episodes, since a process with a short period causes each of them anew.
    brief_waits: Option<Vec<Episode>>,
}

impl OpenEpisode {
    pub fn new(first: Episode) -> Self {
        Self { whole: first, brief_waits: first.is_a_brief_wait().then(|| vec![first]) }
    }

    /// Adds the next stall and returns true, unless a launch was on time in between.
    pub fn extend(&mut self, next: Episode) -> bool {
        let absorbed = self.whole.absorbs(&next);
        if absorbed {
            self.brief_waits
                .take_if(|waits| waits.len() == MOST_BRIEF_WAITS || !next.is_a_brief_wait());
            self.brief_waits.iter_mut().for_each(|waits| waits.push(next));
        }
        absorbed
    }

    pub fn close(self) -> Vec<Episode> {
        self.brief_waits.unwrap_or_else(|| vec![self.whole])
    }
}

/// The coordinate in which a source's stalls may be evenly spaced: the time at which they begin,
/// the time at which they end, or the number of the launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Axis {
    Begins,
    /// A launch can run into another process's kernel at any point, but always waits until that
    /// kernel ends. So the ends of such stalls are more regular than their beginnings.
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
