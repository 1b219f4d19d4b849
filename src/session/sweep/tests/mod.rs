//! Whole sweeps over simulated machines that have an effect, and over ones that lack it.

mod conclusions;
mod endings;
mod recorded;

use super::*;
use crate::model::{Command, Event, Memory, Moment, SourceKind};
use crate::session::Flow;
use crate::sim::{Platform, Simulator, World};

/// The simulator, with the faults that a test asks for.
struct FaultySimulator {
    simulator: Simulator,
    now: Moment,
    pending: Vec<Event>,
    stopped: bool,
    plans: usize,
    refuses: Option<Memory>,
    /// The number of the plan, counted from 1 with the preflight.
    fails_at: Option<usize>,
    hangs_at: Option<usize>,
}

impl FaultySimulator {
    fn new(world: World, seed: u64) -> Self {
        Self {
            simulator: Simulator::of(world, seed),
            now: Moment::START,
            pending: vec![Event::Run(RunInfo::new(SourceKind::Simulated, None, None))],
            stopped: false,
            plans: 0,
            refuses: None,
            fails_at: None,
            hangs_at: None,
        }
    }
}

impl Source for FaultySimulator {
    fn command(&mut self, command: Command) {
        self.stopped = command == Command::Stop;
        if let Command::Measure(plan) = &command {
            self.plans += 1;
            if Some(plan.knobs.memory) == self.refuses {
                let reason = "not on this GPU".to_owned();
                return self.pending.push(Event::Refused { at: self.now, reason });
            }
        }
        if Some(self.plans) != self.hangs_at {
            self.simulator.command(command);
        }
    }

    fn poll(&mut self, events: &mut Vec<Event>) -> Result<Flow, Failure> {
        events.append(&mut self.pending);
        self.now += Nanos::millis(20);
        self.simulator.advance(self.now, events);
        if Some(self.plans) == self.fails_at {
            return Err(Failure::gpu("the GPU fell off the bus"));
        }
        Ok(if self.stopped { Flow::Stopped } else { Flow::Open })
    }

    fn now(&self) -> Moment {
        self.now
    }
}

#[derive(Default)]
struct TestObserver {
    begun: usize,
    interrupts_at: Option<usize>,
}

impl Sink for TestObserver {
    fn ingest(&mut self, _: &Event) {}
}

impl Observer for TestObserver {
    fn begins(&mut self, done: usize, _: usize, _: &str) {
        self.begun = done + 1;
    }

    fn interrupted(&self) -> bool {
        Some(self.begun) == self.interrupts_at
    }
}

fn request(axes: Axes, millis: i64) -> Request {
    let duration = Some(Nanos::millis(millis));
    Request { axes, knobs: Knobs::default(), repeats: None, duration, seed: 1 }
}

fn sweep(world: World, request: &Request) -> SweepReport {
    let mut source = FaultySimulator::new(world, request.seed);
    let outcome = run(&mut source, request, &mut TestObserver::default()).unwrap().unwrap();
    assert!(outcome.failure.is_none() && outcome.report.complete && source.stopped);
    outcome.report
}

/// The conclusion has every phrase of `said`, and none of `unsaid`.
#[track_caller]
fn concludes(report: &SweepReport, said: &[&str], unsaid: &[&str]) {
    let conclusion = report.findings.conclusion.join("\n");
    for phrase in said {
        assert!(conclusion.contains(phrase), "no \"{phrase}\" in:\n{conclusion}");
    }
    for phrase in unsaid {
        assert!(!conclusion.contains(phrase), "\"{phrase}\" in:\n{conclusion}");
    }
}
