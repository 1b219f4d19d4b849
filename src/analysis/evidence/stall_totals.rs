//! The count and the sizes of some stalls. A size is the time lost, beyond the usual.

use crate::model::{Nanos, Phase};
use crate::report::Stall;
use crate::report::cycle::Difference;

#[derive(Clone, Copy, Debug, Default)]
pub struct StallTotals {
    pub count: u64,
    pub lost: Nanos,
    pub shortest: Nanos,
    pub longest: Nanos,
    /// The phase of the longest.
    pub worst_phase: Option<Phase>,
    /// What was different in the longest.
    pub worst_difference: Option<Difference>,
}

impl StallTotals {
    pub fn add(&mut self, stall: &Stall) {
        if stall.excess > self.longest {
            (self.worst_phase, self.worst_difference) = (stall.phase, stall.difference);
        }
        self.add_loss(stall.excess);
    }

    pub fn add_loss(&mut self, lost: Nanos) {
        self.count += 1;
        self.lost += lost;
        self.shortest = if self.count == 1 { lost } else { self.shortest.min(lost) };
        self.longest = self.longest.max(lost);
    }
}
