//! Decides when one side's stalls are worth the cost of sampling other processes' threads.

use std::collections::VecDeque;

use crate::model::{Moment, Nanos, Side};
use crate::report::Stall;

/// How long a stall keeps the sampling going: enough for a source that comes every few seconds.
const HOLD: Nanos = Nanos::secs(6);
/// A host stall of this length is more than scheduling noise.
const LONG: Nanos = Nanos::millis(2);
/// So many short stalls within a second are more than noise too.
const FREQUENT: usize = 8;

#[derive(Clone, Default)]
pub struct SamplingTrigger {
    until: Option<Moment>,
    recent: VecDeque<Moment>,
}

impl SamplingTrigger {
    pub fn add_stall(&mut self, side: Side, stall: &Stall) {
        if self.recent.len() == FREQUENT {
            self.recent.pop_front();
        }
        self.recent.push_back(stall.at);
        let frequent = self.recent.len() == FREQUENT && stall.at - self.recent[0] < Nanos::secs(1);
        let long = match side {
            Side::Gpu => true,
            Side::Call => stall.excess >= LONG / 4,
            Side::Host | Side::Unknown => stall.excess >= LONG,
        };
        if frequent || long {
            self.fire(stall.at + stall.length);
        }
    }

    pub fn fire(&mut self, at: Moment) {
        self.until = self.until.max(Some(at + HOLD));
    }

    pub fn is_active(&self, now: Moment) -> bool {
        self.until.is_some_and(|until| now < until)
    }
}
