//! What is known of the machine, for all segments alike.

use std::sync::Arc;

use super::attribution::ActivityHistory;
use crate::model::system::{Machine, Reading, SystemEvent, Tegrastats};

#[derive(Clone, Default)]
pub struct System {
    pub machine: Option<Machine>,
    /// The latest.
    pub reading: Option<Reading>,
    pub tegrastats: Option<Arc<Tegrastats>>,
    pub(super) history: ActivityHistory,
}

impl System {
    pub fn add(&mut self, event: &SystemEvent) {
        match event {
            SystemEvent::Machine(machine) => self.machine = Some(Machine::clone(machine)),
            SystemEvent::Reading(reading) => self.reading = Some(Reading::clone(reading)),
            SystemEvent::Activity(activity) => self.history.add(activity),
        }
    }
}
