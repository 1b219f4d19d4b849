//! Stalls counted by where they lose their time.

use crate::model::{Nanos, Phase};
use crate::report::Stall;

/// Below this, a stall is the everyday jitter of an ordinary kernel, and no rule counts it.
pub const NOTABLE: Nanos = Nanos::micros(100);

/// The phases, grouped by the causes that show in them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Host,
    Call,
    Gpu,
    /// The source lacks the instants that would tell.
    Unknown,
}

impl Side {
    pub const COUNT: usize = 4;
    pub const ALL: [Self; Self::COUNT] = [Self::Host, Self::Call, Self::Gpu, Self::Unknown];

    pub fn of(phase: Option<Phase>) -> Self {
        match phase {
            Some(Phase::Wake | Phase::Notify) => Self::Host,
            Some(Phase::Call) => Self::Call,
            Some(Phase::Queue | Phase::Exec) => Self::Gpu,
            None => Self::Unknown,
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    pub count: u64,
    pub lost: Nanos,
    pub worst: Option<Stall>,
    pub shortest: Option<Nanos>,
}

impl Tally {
    pub fn add(&mut self, stall: &Stall) {
        self.count += 1;
        self.lost += stall.excess;
        self.shortest = Some(self.shortest.map_or(stall.excess, |least| least.min(stall.excess)));
        if stall.excess > self.longest() {
            self.worst = Some(*stall);
        }
    }

    pub fn longest(&self) -> Nanos {
        self.worst.map_or(Nanos::ZERO, |stall| stall.excess)
    }

    pub fn mean(&self) -> Nanos {
        self.lost / self.count.max(1) as i64
    }
}
