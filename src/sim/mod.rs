//! A seeded stand-in for the GPU and the machine, behind the same events.

use strum::{Display, EnumString, VariantNames};

use crate::model::{Command, Event, Moment};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum Scenario {
    Desktop,
    Quiet,
}

/// It has no clock of its own, and sends everything but `Event::Run`.
pub struct Simulator {}

impl Simulator {
    pub fn new(_scenario: Scenario, _seed: u64) -> Self {
        Self {}
    }

    /// Takes effect at the time that was last advanced to.
    pub fn command(&mut self, _command: Command) {}

    pub fn watch_closely(&mut self, _wanted: bool) {}

    pub fn advance(&mut self, _until: Moment, _events: &mut Vec<Event>) {}
}
