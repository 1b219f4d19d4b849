//! Turns the user's requests into commands for the source, one change of knobs at a time.

use crate::model::{Command, Event, Failure, GapReason, Knobs, Plan};
use crate::report::Health;

pub struct Control {
    health: Health,
    /// As the flags gave them: a segment names only its own. `None` for a source without knobs.
    devices: Option<Vec<u32>>,
    /// Sent to the source and not answered yet.
    sent: Option<Knobs>,
    /// Only the latest request waits, so a key that is held down builds no backlog.
    waiting: Option<Knobs>,
    halt_wanted: bool,
    halt_sent: bool,
    has_measured: bool,
}

impl Control {
    pub fn new(knobs: Option<Knobs>) -> Self {
        Self {
            health: Health::Starting,
            devices: knobs.as_ref().map(|knobs| knobs.devices.clone()),
            sent: None,
            waiting: knobs,
            halt_wanted: false,
            halt_sent: false,
            has_measured: false,
        }
    }

    pub fn has_knobs(&self) -> bool {
        self.devices.is_some()
    }

    pub fn want(&mut self, knobs: Knobs) {
        self.waiting = self.devices.clone().map(|devices| Knobs { devices, ..knobs });
    }

    pub fn want_halt(&mut self, halt: bool) {
        self.halt_wanted = halt && self.has_knobs();
    }

    /// New knobs would set the GPU to work again, so during a halt they wait.
    pub fn next_command(&mut self) -> Option<Command> {
        if self.halt_wanted != self.halt_sent {
            self.halt_sent = self.halt_wanted;
            return Some(if self.halt_wanted { Command::Halt } else { Command::Resume });
        }
        if self.sent.is_some() || self.halt_wanted {
            return None;
        }
        self.sent = self.waiting.take();
        self.sent.clone().map(|knobs| Plan::endless(knobs).into())
    }

    /// Says whether the event changed the health or the pending knobs.
    pub fn observe(&mut self, event: &Event) -> bool {
        match event {
            Event::SegmentStart(start) => {
                // With several devices, a change is answered by several starts.
                let device = start.device.as_ref().map(|device| device.index);
                let first = start.knobs.as_ref().and_then(|knobs| knobs.devices.first().copied());
                if device.zip(first).is_none_or(|(device, first)| device == first) {
                    self.sent = None;
                }
                (self.health, self.has_measured) = (Health::Measuring, true);
            }
            Event::Refused { reason, .. } if !self.has_measured => {
                self.fail(Failure::input(reason.clone()));
            }
            Event::Refused { .. } => self.sent = None,
            Event::Halted { .. } => self.health = Health::Halted,
            Event::Gap { reason: GapReason::Halt, .. } => self.health = Health::Measuring,
            _ => return false,
        }
        true
    }

    /// The source has ended without an error.
    pub fn end(&mut self) {
        if self.failure().is_none() {
            self.health = Health::Ended;
        }
    }

    /// Keeps the first failure, since later ones follow from it.
    pub fn fail(&mut self, failure: Failure) {
        if self.failure().is_none() {
            self.health = Health::Failed(failure);
        }
    }

    pub fn failure(&self) -> Option<&Failure> {
        match &self.health {
            Health::Failed(failure) => Some(failure),
            _ => None,
        }
    }

    pub fn health(&self) -> Health {
        self.health.clone()
    }

    pub fn pending(&self) -> Option<Knobs> {
        self.waiting.as_ref().or(self.sent.as_ref()).filter(|_| self.failure().is_none()).cloned()
    }
}
