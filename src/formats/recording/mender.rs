//! Makes the events around a lost block a sound stream again. Until a loss it changes nothing.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::context::Context;
use crate::model::system::{Machine, SystemEvent};
use crate::model::{
    Event, GapReason, Moment, RunInfo, Sample, SegmentId, SegmentStart, SourceKind,
};

#[derive(Clone, Default)]
pub struct Mender {
    pub ready: VecDeque<Event>,
    /// What a reminder after the latest loss says.
    spare: Option<Context>,
    introduced: bool,
    machine: Option<Box<Machine>>,
    started: BTreeSet<SegmentId>,
    /// How far each open segment is known.
    open: BTreeMap<SegmentId, Moment>,
    /// The open segments that have had no sample since a loss.
    interrupted: BTreeSet<SegmentId>,
}

impl Mender {
    /// Some events could not be read. `reminder` is the next one in the file.
    pub fn expect_holes(&mut self, reminder: Context, source: SourceKind) {
        if !self.introduced {
            let unknown =
                || RunInfo { version: "unknown".into(), ..RunInfo::new(source, None, None) };
            self.pass(Event::Run(reminder.run.clone().unwrap_or_else(unknown)));
        }
        if let Some(machine) = reminder.machine.clone().filter(|_| self.machine.is_none()) {
            self.pass(Event::System(SystemEvent::Machine(machine)));
        }
        self.spare = Some(reminder);
    }

    /// Samples were lost too: the time until the next ones must not look like a quiet stretch.
    pub fn interrupt(&mut self) {
        self.interrupted = self.open.keys().copied().collect();
    }

    /// Makes up for the starts, the ends and the machine that `reminder` shows to be missing.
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
            Event::Run(_) if self.introduced => return,
            Event::Run(_) => self.introduced = true,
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

    /// With no reminder left, the segment's device and knobs are unknown.
    fn ensure_started(&mut self, id: SegmentId, at: Moment) {
        if let Some(spare) = self.spare.as_mut().filter(|_| !self.started.contains(&id)) {
            let unknown = || Box::new(SegmentStart { id, at, ..SegmentStart::default() });
            let start = spare.segments.remove(&id).unwrap_or_else(unknown);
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
