//! Sets apart the stalls with which a program begins: it loads code and allocates then.

use super::stall_totals::StallTotals;
use crate::model::{Moment, Nanos, Sample};
use crate::report::Stall;

/// A first sample that is this much slower than the rest paid for something.
const COLD: Nanos = Nanos::millis(1);
/// Frameworks tune and capture over their first few cycles.
const MOST_SAMPLES: usize = 16;

#[derive(Clone, Default)]
pub struct OpeningStalls {
    pub stalls: StallTotals,
    /// The length of the first sample, if it stalled.
    pub first: Option<Nanos>,
    expected: bool,
    /// When the first few samples began.
    begins: Vec<Moment>,
}

impl OpeningStalls {
    pub fn new(expected: bool) -> Self {
        Self { expected, ..Self::default() }
    }

    pub fn add_samples(&mut self, samples: &[Sample]) {
        let wanted = MOST_SAMPLES - self.begins.len();
        self.begins.extend(samples.iter().filter_map(Sample::begins).take(wanted));
    }

    /// Counts the stall if it is part of the warm-up, and says whether it is.
    pub fn takes(&mut self, stall: &Stall) -> bool {
        if self.expected && self.begins.first() == Some(&stall.at) && stall.excess >= COLD {
            self.first = Some(stall.length);
        }
        // The first sample that does not stall ends the warm-up.
        let next = self.begins.get(self.stalls.count as usize);
        let is_part = self.first.is_some() && next == Some(&stall.at);
        if is_part {
            self.stalls.add(stall);
        }
        is_part
    }
}
