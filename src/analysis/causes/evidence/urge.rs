//! Whether one side has stalls to explain right now.

use std::collections::VecDeque;

use super::Side;
use crate::model::{Moment, Nanos};
use crate::report::Stall;

/// How long a stall keeps the watch going: enough for a source that comes every few seconds.
const LINGER: Nanos = Nanos::secs(6);
/// A host stall this long is no scheduling noise.
const LONG: Nanos = Nanos::millis(2);
/// Nor are so many short ones within a second.
const CROWD: usize = 8;

#[derive(Clone, Default)]
pub struct Urge {
    until: Option<Moment>,
    recent: VecDeque<Moment>,
}

impl Urge {
    pub fn add(&mut self, side: Side, stall: &Stall) {
        if self.recent.len() == CROWD {
            self.recent.pop_front();
        }
        self.recent.push_back(stall.at);
        let crowded = self.recent.len() == CROWD && stall.at - self.recent[0] < Nanos::secs(1);
        let long = match side {
            Side::Gpu => true,
            Side::Call => stall.excess >= LONG / 4,
            Side::Host | Side::Unknown => stall.excess >= LONG,
        };
        if crowded || long {
            self.raise(stall.at + stall.length);
        }
    }

    pub fn raise(&mut self, at: Moment) {
        self.until = self.until.max(Some(at + LINGER));
    }

    pub fn felt(&self, now: Moment) -> bool {
        self.until.is_some_and(|until| now < until)
    }
}
