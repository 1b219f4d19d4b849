//! Turns stalls into findings, in the same steps for every source.
//!
//! 1. `evidence` gathers as events pass, and `attribution` tests who wakes with the stalls.
//! 2. `classify` sorts the stalls into one `StallGroup` for each side.
//! 3. Each of the `rules` looks for its cause in the resulting `Case`.
//! 4. `headline` picks the worst trouble, and `advice` covers what no rule is sure of.
//!
//! The result is data. `report::diagnosis` has the words.

mod advice;
mod attribution;
mod blame;
mod case;
mod classify;
mod clues;
mod evidence;
mod headline;
mod reference;
mod rules;
mod stall_group;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;

use self::attribution::History;
use self::case::Case;
use self::evidence::Evidence;
use crate::model::system::{Machine, Reading, SystemEvent};
use crate::model::{Event, SegmentId};
use crate::report::diagnosis::Assessment;
use crate::report::{SegmentReport, Stall};

/// Gathers evidence as it passes, and judges segments by it.
#[derive(Clone, Default)]
pub struct Diagnoser {
    machine: Option<Machine>,
    reading: Option<Reading>,
    history: History,
    segments: BTreeMap<SegmentId, Evidence>,
    halted: bool,
}

impl Diagnoser {
    /// Sees every event, before the stalls that are found in it.
    pub fn observe(&mut self, event: &Event) {
        match event {
            Event::SegmentStart(start) => {
                let evidence = Evidence::new(start, self.machine.as_ref(), self.reading.as_ref());
                self.segments.insert(start.id, evidence);
            }
            Event::Halted { .. } => self.halted = true,
            Event::System(event) => self.observe_system(event),
            Event::Samples { segment, .. }
            | Event::SegmentEnd { segment, .. }
            | Event::Blocked { segment, .. }
            | Event::Trace { segment, .. } => {
                self.halted &= !matches!(event, Event::Samples { .. });
                if let Some(evidence) = self.segments.get_mut(segment) {
                    evidence.add_event(event, &self.history);
                }
            }
            _ => {}
        }
    }

    fn observe_system(&mut self, event: &SystemEvent) {
        let running = self.segments.values_mut().filter(|evidence| evidence.running);
        match event {
            SystemEvent::Machine(machine) => {
                running.for_each(|evidence| evidence.add_machine(machine));
                self.machine = Some(Machine::clone(machine));
            }
            SystemEvent::Reading(reading) => {
                running.for_each(|evidence| evidence.add_reading(reading));
                self.reading = Some(Reading::clone(reading));
            }
            SystemEvent::Activity(activity) => {
                self.history.add(activity);
                running.for_each(|evidence| evidence.test_suspects(&self.history));
            }
        }
    }

    /// Sees every stall once, soon after its samples.
    pub fn observe_stall(&mut self, segment: SegmentId, stall: &Stall) {
        if let Some(evidence) = self.segments.get_mut(&segment) {
            evidence.add_stall(stall, &self.history);
        }
    }

    pub fn wants_activity_sampling(&self) -> bool {
        !self.halted && self.segments.values().any(Evidence::wants_sampling)
    }

    /// `others` are the earlier segments and those that run beside this one.
    pub fn assess(&self, segment: &SegmentReport, others: &[Arc<SegmentReport>]) -> Assessment {
        let nothing = Evidence::default();
        let evidence = self.segments.get(&segment.id).unwrap_or(&nothing);
        let mut case = Case::new(segment, others, self.machine.as_ref(), evidence);
        case.groups = classify::stall_groups(&case);
        let mut explanations = rules::apply(&mut case);
        headline::rank(&case, &mut explanations);
        let normality = reference::normality(&case, &explanations);
        let (cleared, steps) = advice::advise(&case, &explanations, normality.as_ref());
        Assessment {
            headline: headline::choose(&case, &explanations),
            explanations,
            normality,
            cleared,
            steps,
            sparse_rate: case.sparse_rate(),
        }
    }

    /// Call it after the segment's last assessment.
    pub fn forget(&mut self, segment: SegmentId) {
        self.segments.remove(&segment);
    }
}
