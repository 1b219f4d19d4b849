//! Finds what causes the lost time.
//!
//! `evidence` gathers as events pass, `attribution` tests who wakes with the stalls, and each of
//! the `rules` reads one cause from the resulting `Case`.

mod attribution;
mod baseline;
mod case;
mod evidence;
mod rules;
#[cfg(test)]
mod tests;
mod unexplained;
mod verdict;
mod words;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use self::attribution::History;
use self::case::Case;
use self::evidence::Evidence;
pub use self::verdict::missed_deadline;
use crate::model::system::{Machine, Reading, SystemEvent};
use crate::model::{Event, SegmentId};
use crate::report::{Diagnosis, SegmentReport, Stall};

/// Gathers evidence as it passes, and judges segments by it.
#[derive(Clone, Default)]
pub struct Investigator {
    machine: Option<Machine>,
    reading: Option<Reading>,
    history: History,
    segments: BTreeMap<SegmentId, Evidence>,
    halted: bool,
}

impl Investigator {
    /// Sees every event, before the stalls that are found in it.
    pub fn observe(&mut self, event: &Event) {
        match event {
            Event::SegmentStart(start) => {
                let evidence = Evidence::new(start, self.machine.as_ref(), self.reading.as_ref());
                self.segments.insert(start.id, evidence);
            }
            Event::SegmentEnd { segment, .. } => {
                if let Some(evidence) = self.segments.get_mut(segment) {
                    evidence.running = false;
                }
            }
            Event::Samples { segment, samples } => {
                self.halted = false;
                if let Some(evidence) = self.segments.get_mut(segment) {
                    evidence.add_samples(samples, &self.history);
                }
            }
            Event::Blocked { segment, at, phase, .. } => {
                if let Some(evidence) = self.segments.get_mut(segment) {
                    evidence.add_blocked(*phase, *at);
                }
            }
            Event::Halted { .. } => self.halted = true,
            Event::System(event) => self.observe_system(event),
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
                running.for_each(|evidence| evidence.counters.add(reading));
                self.reading = Some(Reading::clone(reading));
            }
            SystemEvent::Activity(activity) => {
                self.history.add(activity);
                running.for_each(|evidence| evidence.weigh(&self.history));
            }
        }
    }

    /// Sees every stall once, soon after its samples.
    pub fn observe_stall(&mut self, segment: SegmentId, stall: &Stall) {
        if let Some(evidence) = self.segments.get_mut(&segment) {
            evidence.add_stall(stall, &self.history);
        }
    }

    pub fn wants_close_watch(&self) -> bool {
        !self.halted && self.segments.values().any(Evidence::wants_close_watch)
    }

    /// `others` are the earlier segments and those that run beside this one.
    pub fn diagnose(&self, segment: &SegmentReport, others: &[Arc<SegmentReport>]) -> Diagnosis {
        let nothing = Evidence::default();
        let case = Case {
            segment,
            others,
            machine: self.machine.as_ref(),
            evidence: self.segments.get(&segment.id).unwrap_or(&nothing),
        };
        let mut findings = rules::apply(&case);
        findings.sort_by_key(|finding| Reverse((finding.time_lost, finding.confidence)));
        let (ruled_out, next_steps) = unexplained::advice(&case, &findings);
        let alarm = verdict::alarm(&case, &findings);
        Diagnosis {
            alarming: alarm.is_some(),
            verdict: alarm.unwrap_or_else(|| verdict::quiet(&case)),
            baseline: baseline::sentence(&case),
            findings,
            ruled_out,
            next_steps,
        }
    }

    /// The segment has had its last diagnosis.
    pub fn forget(&mut self, segment: SegmentId) {
        self.segments.remove(&segment);
    }
}
