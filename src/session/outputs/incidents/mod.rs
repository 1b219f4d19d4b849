//! The flight recorder: it saves the time around a missed deadline, a long stall or a blocked call.

mod folder;
mod rate_limit;
#[cfg(test)]
mod tests;
mod triggers;

use std::path::PathBuf;

use self::folder::{Folder, Incident};
use self::rate_limit::RateLimit;
use self::triggers::{Trigger, Triggers};
use super::Output;
use super::notices::Notifier;
use super::worker::Worker;
use crate::analysis::Options;
use crate::model::{Event, Failure, Moment, Nanos};
use crate::report::Report;
use crate::session::Tempo;
use crate::session::history::{self, History};
use crate::session::pipeline::Sink;

const BEFORE: Nanos = Nanos::secs(30);
/// An incident ends this long after its last trigger, so triggers closer than this merge.
const AFTER: Nanos = Nanos::secs(5);
/// In a storm, an incident ends this long after its first trigger.
const LONGEST: Nanos = Nanos::secs(30);
/// For so long after the first trigger, other processes are sampled, to name a culprit.
const SAMPLE_ACTIVITY_FOR: Nanos = Nanos::secs(10);

pub struct IncidentRules {
    pub folder: PathBuf,
    /// A stall longer than this is an incident. `None` leaves that to the default rule.
    pub stall_over: Option<Nanos>,
    pub max_bytes: u64,
}

pub struct Incidents {
    triggers: Triggers,
    open: Option<Open>,
    rate_limit: RateLimit,
    /// Incidents that were left out since the last one that was saved.
    skipped: u64,
    saver: Worker<Incident>,
    tempo: Tempo,
    now: Moment,
    notifier: Notifier,
}

/// An incident that is under way.
struct Open {
    first: Moment,
    last: Moment,
    worst: Trigger,
}

impl Incidents {
    pub fn open(
        rules: IncidentRules,
        options: &Options,
        tempo: Tempo,
        notifier: &Notifier,
    ) -> (Self, Result<(), Failure>) {
        let mut folder = Folder::new(rules.folder, rules.max_bytes, options, notifier.clone());
        let checked = folder.check();
        let incidents = Self {
            triggers: Triggers::new(rules.stall_over, options),
            open: None,
            rate_limit: RateLimit::default(),
            skipped: 0,
            saver: Worker::spawn("incidents", 2, move |incident| folder.save(incident)),
            tempo,
            now: Moment::START,
            notifier: notifier.clone(),
        };
        (incidents, checked)
    }

    fn add(&mut self, trigger: Trigger) {
        // Analysis may find a stall late, and a blocked call is told while it lasts.
        let (first, last) = (trigger.at.max(self.now - LONGEST), trigger.at + trigger.length);
        let open = self.open.get_or_insert(Open { first, last, worst: trigger });
        (open.first, open.last) = (open.first.min(first), open.last.max(last));
        if trigger.length > open.worst.length {
            open.worst = trigger;
        }
    }

    fn save(&mut self, open: &Open, history: &mut History, may_wait: bool) {
        let skipped = self.skipped;
        let excerpt = history.since(open.first - BEFORE);
        let incident =
            Incident { worst: open.worst, age: self.now - open.worst.at, skipped, excerpt };
        let taken = if may_wait { self.saver.submit(incident) } else { self.saver.offer(incident) };
        if taken {
            self.skipped = 0;
        } else {
            self.skipped += 1;
            self.notifier.trouble(TOO_SLOW.to_owned());
        }
    }
}

const TOO_SLOW: &str = "an incident was lost to a slow disk. Give --incidents a faster one";

impl Sink for Incidents {
    fn ingest(&mut self, event: &Event) {
        if let Some(trigger) = self.triggers.in_event(event) {
            self.add(trigger);
        }
    }
}

impl Output for Incidents {
    fn review(&mut self, now: Moment, report: &Report, history: &mut History) {
        self.now = now;
        self.triggers.in_report(now, report).into_iter().for_each(|trigger| self.add(trigger));
        let is_over = |open: &mut Open| {
            // At very high rates, waiting longer would push the trigger out of the history.
            let crowded = history.bytes_since(open.first) > history::KEEP_BYTES / 2;
            now >= (open.last + AFTER).min(open.first + LONGEST) || crowded
        };
        let Some(open) = self.open.take_if(is_over) else { return };
        if self.rate_limit.admit(now, open.worst.length) {
            self.save(&open, history, self.tempo == Tempo::Virtual);
        } else {
            self.skipped += 1;
        }
    }

    fn wants_activity(&self) -> bool {
        self.open.as_ref().is_some_and(|open| {
            self.now < open.first + SAMPLE_ACTIVITY_FOR
                && self.rate_limit.would_admit(self.now, open.worst.length)
        })
    }

    /// The last incident may be why the run ends, so the rate limit does not apply to it.
    fn close(mut self: Box<Self>, history: &mut History) {
        if let Some(open) = self.open.take() {
            self.save(&open, history, true);
        }
        if !self.saver.finish() {
            self.notifier.trouble(TOO_SLOW.to_owned());
        }
    }
}
