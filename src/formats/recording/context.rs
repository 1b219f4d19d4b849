//! The state that later events depend on: the run, the machine and the open segments.

use std::collections::BTreeMap;

use crate::model::system::{Machine, SystemEvent};
use crate::model::{Event, RunInfo, SegmentId, SegmentStart, SourceKind};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Context {
    pub run: Option<RunInfo>,
    pub machine: Option<Box<Machine>>,
    /// The segments that have not ended.
    pub segments: BTreeMap<SegmentId, Box<SegmentStart>>,
}

impl Context {
    pub fn of(events: &[Event]) -> Self {
        let mut context = Self::default();
        events.iter().for_each(|event| context.follow(event));
        context
    }

    pub fn is_changed_by(event: &Event) -> bool {
        matches!(
            event,
            Event::Run(_)
                | Event::System(SystemEvent::Machine(_))
                | Event::SegmentStart(_)
                | Event::SegmentEnd { .. }
        )
    }

    pub fn follow(&mut self, event: &Event) {
        match event {
            Event::Run(run) => self.run = Some(run.clone()),
            Event::System(SystemEvent::Machine(machine)) => self.machine = Some(machine.clone()),
            Event::SegmentStart(start) => drop(self.segments.insert(start.id, start.clone())),
            Event::SegmentEnd { segment, .. } => drop(self.segments.remove(segment)),
            _ => {}
        }
    }

    /// The events that recreate this state.
    pub fn into_events(self) -> impl Iterator<Item = Event> {
        let machine = self.machine.map(|machine| Event::System(SystemEvent::Machine(machine)));
        let starts = self.segments.into_values().map(Event::SegmentStart);
        self.run.map(Event::Run).into_iter().chain(machine).chain(starts)
    }

    pub fn source(&self) -> SourceKind {
        self.run.as_ref().map_or(SourceKind::Imported, |run| run.kind)
    }
}
