//! Whole diagnoses: the simulator's events go through the real analyzer.

mod culprits;
mod rules;
mod weaker_signs;

use std::sync::Arc;

use crate::analysis::{Analyzer, Options};
use crate::model::system::{CpuQuota, Program, SystemEvent, Throttled};
use crate::model::{Event, Knobs, Moment, Nanos, Plan};
use crate::report::{Cause, Confidence, Finding, SegmentReport, Stall};
use crate::sim::{Scenario, Simulator, World};

struct Run {
    simulator: Simulator,
    analyzer: Analyzer,
    now: Moment,
    watched: Nanos,
    /// Changes what the monitor reports.
    tamper: Box<dyn FnMut(&mut SystemEvent)>,
}

impl Run {
    fn new(world: World, seed: u64) -> Self {
        let (simulator, analyzer) = (Simulator::of(world, seed), Analyzer::new(Options::default()));
        Self {
            simulator,
            analyzer,
            now: Moment::START,
            watched: Nanos::ZERO,
            tamper: Box::new(|_| {}),
        }
    }

    fn of(scenario: Scenario) -> Self {
        Self::new(scenario.world(), 1)
    }

    fn tampered(self, tamper: impl FnMut(&mut SystemEvent) + 'static) -> Self {
        Self { tamper: Box::new(tamper), ..self }
    }

    /// Returns the last segment.
    fn measure(&mut self, knobs: Knobs, seconds: i64) -> Arc<SegmentReport> {
        self.simulator.command(Plan::endless(knobs).into());
        self.go_on(seconds)
    }

    fn go_on(&mut self, seconds: i64) -> Arc<SegmentReport> {
        const STEP: Nanos = Nanos::millis(20);
        let until = self.now + Nanos::secs(seconds);
        while self.now < until {
            self.now += STEP;
            let mut events = Vec::new();
            self.simulator.advance(self.now, &mut events);
            for mut event in events {
                if let Event::System(event) = &mut event {
                    (self.tamper)(event);
                }
                self.analyzer.ingest(&event);
            }
            self.simulator.sample_activity(self.analyzer.wants_activity_sampling());
            self.watched += STEP * self.analyzer.wants_activity_sampling().into();
        }
        self.analyzer.report().segments.pop().unwrap()
    }

    fn plain(&mut self, seconds: i64) -> Arc<SegmentReport> {
        self.measure(Knobs::default(), seconds)
    }
}

fn causes(segment: &SegmentReport) -> Vec<(Cause, Confidence)> {
    segment.diagnosis.findings.iter().map(|finding| (finding.cause, finding.confidence)).collect()
}

fn only(segment: &SegmentReport, cause: Cause, confidence: Confidence) -> &Finding {
    assert_eq!(causes(segment), [(cause, confidence)], "{:#?}", segment.diagnosis);
    &segment.diagnosis.findings[0]
}

fn pids(finding: &Finding) -> Vec<u32> {
    let mut pids: Vec<_> = finding.processes.iter().map(|process| process.pid).collect();
    pids.sort_unstable();
    pids
}

fn says(finding: &Finding, words: &str) -> bool {
    finding.evidence.iter().any(|line| line.contains(words))
}

/// The `--app` program has a quota of 50 ms, which runs out four times a second.
fn app_out_of_quota() -> impl FnMut(&mut SystemEvent) {
    let quota =
        CpuQuota { quota: Nanos::millis(50), period: Nanos::millis(100), cgroup_version: 2 };
    let mut periods = 0;
    move |event: &mut SystemEvent| match event {
        SystemEvent::Machine(machine) => {
            machine.app = Some(Program { quota: Some(quota), ..Program::default() });
        }
        SystemEvent::Reading(reading) => {
            periods += 4;
            reading.app_throttled = Some(Throttled { periods, time: None });
        }
        SystemEvent::Activity(_) => {}
    }
}
