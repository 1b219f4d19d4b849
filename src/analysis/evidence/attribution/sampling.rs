//! Decides when one side's stalls are worth the CPU time of sampling other processes' threads.

use std::collections::VecDeque;

use crate::analysis::statistics::push_bounded;
use crate::model::system::Window;
use crate::model::{Moment, Nanos, Side};
use crate::report::Stall;

/// How long a stall keeps the sampling going: enough for a source that comes every few seconds.
const HOLD: Nanos = Nanos::secs(6);
/// A host stall of this length is more than scheduling noise.
const LONG: Nanos = Nanos::millis(2);
/// So many short stalls within a second are more than noise too.
const FREQUENT: usize = 8;
/// A program's own code jitters far more than the probe does, on any ordinary host. Its stalls there
/// count from this length, or when they are frequent and take this share of the time.
const LONG_IN_A_PROGRAM: Nanos = Nanos::millis(8);
const COSTLY_SHARE: f64 = 0.04;
/// Rare stalls take long to fill a round, so the sampling also rests after this time.
const LONGEST_ROUND: Nanos = Nanos::secs(60);
const REST_WITH_AN_ANSWER: Nanos = Nanos::secs(30);
const REST_WITHOUT: Nanos = Nanos::secs(10);
/// Each rest doubles, up to this. Stalls that go on for months are then sampled a third of the time,
/// which still gives the metrics' recent findings some evidence.
const LONGEST_REST: Nanos = Nanos::secs(120);

#[derive(Clone, Default)]
pub struct Sampling {
    recent_stalls: VecDeque<(Moment, Nanos)>,
    wanted_until: Option<Moment>,
    rests_until: Option<Moment>,
    last_rest: Nanos,
    /// When the sampling last began after a break.
    since: Option<Moment>,
}

impl Sampling {
    pub fn add_stall(&mut self, side: Side, stall: &Stall, in_a_program: bool) {
        let recent = &mut self.recent_stalls;
        push_bounded(recent, (stall.at, stall.excess), FREQUENT);
        let span = stall.at - recent[0].0;
        let is_costly = || recent.iter().map(|it| it.1).sum::<Nanos>() > span.scaled(COSTLY_SHARE);
        let frequent =
            recent.len() == FREQUENT && span < Nanos::secs(1) && (!in_a_program || is_costly());
        let long = stall.excess
            >= match (side, in_a_program) {
                (Side::Gpu, _) => Nanos::ZERO,
                (Side::Call, false) => LONG / 4,
                (Side::Call, true) | (Side::Host | Side::Unknown, false) => LONG,
                (Side::Host | Side::Unknown, true) => LONG_IN_A_PROGRAM,
            };
        if frequent || long {
            self.start(stall.at + stall.length);
        }
    }

    pub fn start(&mut self, at: Moment) {
        self.wanted_until = self.wanted_until.max(Some(at + HOLD));
    }

    pub fn is_wanted(&self, now: Moment) -> bool {
        Some(now) < self.wanted_until && self.rests_until <= Some(now)
    }

    /// Starts a rest if the sampling has gone on for too long. `watched` is the latest stretch
    /// without a break.
    pub fn limit(&mut self, watched: Window, answered: bool) {
        let restarted = watched.to - watched.from < Nanos::secs(1);
        if restarted || Some(watched.to) < self.rests_until {
            self.since = None;
        } else if watched.to - *self.since.get_or_insert(watched.to) >= LONGEST_ROUND {
            self.rest(watched.to, answered);
        }
    }

    pub fn rest(&mut self, now: Moment, answered: bool) {
        let shortest = if answered { REST_WITH_AN_ANSWER } else { REST_WITHOUT };
        self.last_rest = (self.last_rest * 2).clamp(shortest, LONGEST_REST);
        (self.rests_until, self.since) = (Some(now + self.last_rest), None);
    }

    pub fn end_the_rest(&mut self) {
        self.rests_until = None;
    }
}
