//! Finds the moments that start an incident or prolong it.

use std::collections::BTreeMap;
use std::fmt;

use crate::analysis::Options;
use crate::model::{Event, Moment, Nanos, SegmentId};
use crate::report::{Report, SegmentReport, Stall};

/// Without any limit from the user, a stall must lose this much: half of a GPU's shortest time
/// slice. That catches a rival's turn, and leaves out timer ticks.
const DEFAULT_LOSS: Nanos = Nanos::micros(500);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Trigger {
    pub reason: Reason,
    pub at: Moment,
    /// How long the launch or the cycle took, or has been blocked. It ranks incidents.
    pub length: Nanos,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reason {
    Stall,
    /// A stall that is longer than the deadline.
    LateCycle,
    /// Any other miss. Its length is unknown, and the deadline stands in for it.
    Miss,
    Blocked,
    Stop,
    /// A call that failed. It has no length.
    Failure,
}

pub struct Triggers {
    stall_over: Option<Nanos>,
    has_deadline: bool,
    seen: BTreeMap<SegmentId, Seen>,
}

/// How much of a segment has been looked at.
#[derive(Clone, Copy, Default)]
struct Seen {
    stalls: u64,
    misses: u64,
    blocked_since: Option<Moment>,
    stopped_since: Option<Moment>,
    last_failure: Option<Moment>,
}

impl Triggers {
    pub fn new(stall_over: Option<Nanos>, options: &Options) -> Self {
        Self {
            stall_over: stall_over.or(options.stall_threshold),
            has_deadline: options.deadline.is_some(),
            seen: BTreeMap::new(),
        }
    }

    /// Trouble that lasts stops triggering after a while, so that a hang is one incident.
    pub fn in_event(&mut self, event: &Event) -> Option<Trigger> {
        match *event {
            Event::Blocked { segment, since, at, .. } => {
                let earlier = self.seen.entry(segment).or_default().blocked_since.replace(since);
                let trigger = Trigger { reason: Reason::Blocked, at: since, length: at - since };
                (earlier != Some(since) || trigger.length <= super::LONGEST / 2).then_some(trigger)
            }
            Event::Stopped { segment, ref stop } => {
                let earlier =
                    self.seen.entry(segment).or_default().stopped_since.replace(stop.since);
                let trigger = Trigger { reason: Reason::Stop, at: stop.since, length: stop.so_far };
                (earlier != Some(stop.since)).then_some(trigger)
            }
            Event::Failed { segment, ref cycles } => {
                let at = cycles.first;
                let earlier = self.seen.entry(segment).or_default().last_failure.replace(at);
                let is_new = earlier.is_none_or(|earlier| at - earlier > super::LONGEST);
                is_new.then_some(Trigger { reason: Reason::Failure, at, length: Nanos::ZERO })
            }
            _ => None,
        }
    }

    /// The triggers that are new since the last report.
    pub fn in_report(&mut self, now: Moment, report: &Report) -> Vec<Trigger> {
        let earlier = std::mem::take(&mut self.seen);
        let mut triggers = Vec::new();
        for segment in &report.segments {
            let seen = earlier.get(&segment.id).copied().unwrap_or_default();
            // A stop and failing calls go on missing, and have their own triggers.
            let failed: u64 = segment.failed_cycles.iter().map(|cycles| cycles.count).sum();
            let undone = failed + segment.stopped.as_ref().map_or(0, |stop| stop.lost_cycles);
            let misses = segment.deadline.map_or(0, |it| it.misses.saturating_sub(undone));
            self.seen.insert(segment.id, Seen { stalls: segment.stalls.count, misses, ..seen });
            let stalls = new_stalls(segment, seen.stalls);
            triggers.extend(stalls.iter().filter(|stall| self.counts(stall)).map(|stall| {
                Trigger { reason: Reason::Stall, at: stall.at, length: stall.length }
            }));
            if let Some(deadline) = segment.deadline.filter(|_| misses > seen.misses) {
                // A miss that is no stall has no record of its own, but it is recent.
                let longest = stalls.iter().max_by_key(|stall| stall.length);
                let late = longest.filter(|stall| stall.length > deadline.limit);
                let (reason, at, length) = match late {
                    Some(stall) => (Reason::LateCycle, stall.at, stall.length),
                    None => (Reason::Miss, now, deadline.limit),
                };
                triggers.insert(0, Trigger { reason, at, length });
            }
        }
        triggers
    }

    fn counts(&self, stall: &Stall) -> bool {
        match self.stall_over {
            Some(limit) => stall.length > limit,
            None => !self.has_deadline && stall.excess > DEFAULT_LOSS,
        }
    }
}

/// The stalls after the first `seen`. If the log has dropped some, the worst stand in for them.
fn new_stalls(segment: &SegmentReport, seen: u64) -> Vec<Stall> {
    let (log, count) = (&segment.stalls.recent, segment.stalls.count.saturating_sub(seen) as usize);
    let mut stalls = log[log.len().saturating_sub(count)..].to_vec();
    if count > log.len() {
        let recently = segment.start + segment.duration - super::AFTER;
        stalls.extend(segment.stalls.worst.iter().filter(|stall| stall.at > recently));
    }
    stalls
}

impl fmt::Display for Trigger {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let length = self.length;
        match self.reason {
            Reason::Stall => write!(f, "a stall of {length}"),
            Reason::LateCycle => write!(f, "a missed deadline, in a cycle of {length}"),
            Reason::Miss => write!(f, "a skipped or late cycle, under a deadline of {length}"),
            Reason::Blocked => write!(f, "a call that was blocked for at least {length}"),
            Reason::Stop => write!(f, "a loop that stopped for at least {length}"),
            Reason::Failure => f.write_str("a driver call that failed"),
        }
    }
}
