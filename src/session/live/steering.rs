//! Turns the user's wishes into commands, one change of knobs at a time.

use crate::model::{Command, Event, Failure, GapReason, Knobs, Plan};
use crate::report::Health;

pub struct Steering {
    health: Health,
    /// They stay as the flags gave them, whatever a segment says.
    devices: Vec<u32>,
    /// Sent to the source and not answered yet.
    sent: Option<Knobs>,
    /// Only the latest wish waits, so a key that is held down builds no backlog.
    waiting: Option<Knobs>,
    halt_wanted: bool,
    halt_sent: bool,
    has_measured: bool,
}

impl Steering {
    pub fn new(knobs: Knobs) -> Self {
        Self {
            health: Health::Starting,
            devices: knobs.devices.clone(),
            sent: None,
            waiting: Some(knobs),
            halt_wanted: false,
            halt_sent: false,
            has_measured: false,
        }
    }

    pub fn want(&mut self, knobs: Knobs) {
        self.waiting = Some(Knobs { devices: self.devices.clone(), ..knobs });
    }

    pub fn want_halt(&mut self, halt: bool) {
        self.halt_wanted = halt;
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

    /// The first failure is the one that explains.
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
