//! Restores the run, machine and segment events of a lost block, so that the stream stays valid.
//! An undamaged stream passes unchanged.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::context::Context;
use crate::model::system::{Machine, SystemEvent};
use crate::model::{
    Event, GapReason, Moment, RunInfo, Sample, SegmentId, SegmentStart, SourceKind,
};

const LOST_START: &str = "The start of this segment was lost, and with it its subject, device and \
    knobs. It is judged as a log, so some causes cannot be found.";

#[derive(Clone, Default)]
pub struct Recovery {
    pub ready: VecDeque<Event>,
    /// The context in the first reminder after the latest loss.
    next_reminder: Option<Context>,
    run_sent: bool,
    machine: Option<Box<Machine>>,
    started: BTreeSet<SegmentId>,
    /// The latest time read in each open segment.
    open: BTreeMap<SegmentId, Moment>,
    /// The open segments that have had no sample since a loss.
    interrupted: BTreeSet<SegmentId>,
}

impl Recovery {
    /// Some events could not be read. `reminder` is the next one in the file.
    pub fn prepare_for_loss(&mut self, reminder: Context, source: SourceKind) {
        if !self.run_sent {
            let unknown =
                || RunInfo { version: "unknown".into(), ..RunInfo::new(source, None, None) };
            self.pass(Event::Run(reminder.run.clone().unwrap_or_else(unknown)));
        }
        if let Some(machine) = reminder.machine.clone().filter(|_| self.machine.is_none()) {
            self.pass(Event::System(SystemEvent::Machine(machine)));
        }
        self.next_reminder = Some(reminder);
    }

    /// Marks a gap in every open segment, so that lost samples do not look like time without stalls.
    pub fn interrupt(&mut self) {
        self.interrupted = self.open.keys().copied().collect();
    }

    /// Adds the starts, the ends and the machine that `reminder` shows to be missing.
    pub fn catch_up(&mut self, reminder: Context) {
        let ended = self.open.iter().filter(|(id, _)| !reminder.segments.contains_key(id));
        let ends: Vec<_> = ended.map(|(&segment, &at)| Event::SegmentEnd { segment, at }).collect();
        ends.into_iter().for_each(|end| self.pass(end));
        if let Some(machine) = reminder.machine.filter(|new| self.machine.as_ref() != Some(new)) {
            self.pass(Event::System(SystemEvent::Machine(machine)));
        }
        reminder.segments.into_values().for_each(|start| self.restore(start));
    }

    pub fn pass(&mut self, event: Event) {
        match &event {
            Event::Run(_) if self.run_sent => return,
            Event::Run(_) => self.run_sent = true,
            Event::System(SystemEvent::Machine(machine)) => self.machine = Some(machine.clone()),
            Event::SegmentStart(start) => {
                self.started.insert(start.id);
                self.open.insert(start.id, start.at);
            }
            Event::SegmentEnd { segment, .. } => drop(self.open.remove(segment)),
            Event::Samples { segment, samples } => self.follow_samples(*segment, samples),
            Event::Clock { segment, at, .. }
            | Event::Dropped { segment, at, .. }
            | Event::Backoff { segment, at, .. }
            | Event::Blocked { segment, at, .. }
            | Event::Gap { segment, from: at, .. } => self.ensure_started(*segment, *at),
            _ => {}
        }
        self.ready.push_back(event);
    }

    fn follow_samples(&mut self, segment: SegmentId, samples: &[Sample]) {
        let Some(to) = samples.first().and_then(Sample::begins) else { return };
        self.ensure_started(segment, to);
        let Some(known) = self.open.get_mut(&segment) else { return };
        if self.interrupted.remove(&segment) && *known < to {
            self.ready.push_back(Event::Gap { segment, from: *known, to, reason: GapReason::Lost });
        }
        *known = samples.last().and_then(Sample::ends).map_or(*known, |ends| ends.max(*known));
    }

    /// Starts a segment whose start was lost. Without a reminder, its device and knobs are unknown.
    fn ensure_started(&mut self, id: SegmentId, at: Moment) {
        if let Some(next_reminder) =
            self.next_reminder.as_mut().filter(|_| !self.started.contains(&id))
        {
            let unknown = || {
                let notes = vec![LOST_START.to_owned()];
                Box::new(SegmentStart { id, at, notes, ..SegmentStart::default() })
            };
            let start = next_reminder.segments.remove(&id).unwrap_or_else(unknown);
            self.restore(start);
        }
    }

    fn restore(&mut self, start: Box<SegmentStart>) {
        if !self.started.contains(&start.id) {
            self.interrupted.insert(start.id);
            self.pass(Event::SegmentStart(start));
        }
    }
}
