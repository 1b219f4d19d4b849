//! The simulator as a source, in real or in virtual time.

use super::{Flow, Source, Tempo};
use crate::model::{Command, Event, Failure, Moment, Nanos, RunInfo, SourceKind};
use crate::os::Clock;
use crate::sim::{Scenario, Simulator};

const STEP: Nanos = Nanos::millis(20);

pub struct Simulated {
    simulator: Simulator,
    /// Absent in virtual time.
    clock: Option<Clock>,
    run_info: Option<RunInfo>,
    now: Moment,
    stopping: bool,
}

impl Simulated {
    pub fn new(scenario: Scenario, seed: u64, tempo: Tempo) -> Self {
        let clock = (tempo == Tempo::RealTime).then(Clock::start);
        let started = clock.and_then(Clock::started_unix_ns);
        Self {
            simulator: Simulator::new(scenario, seed),
            clock,
            run_info: Some(RunInfo::new(
                SourceKind::Simulated,
                Some(scenario.to_string()),
                started,
            )),
            now: Moment::START,
            stopping: false,
        }
    }
}

impl Source for Simulated {
    fn command(&mut self, command: Command) {
        self.stopping |= command == Command::Stop;
        self.simulator.command(command);
    }

    fn sample_activity(&mut self, wanted: bool) {
        self.simulator.sample_activity(wanted);
    }

    fn poll(&mut self, events: &mut Vec<Event>) -> Result<Flow, Failure> {
        events.extend(self.run_info.take().map(Event::Run));
        self.now += STEP;
        if let Some(clock) = self.clock {
            std::thread::sleep((self.now - clock.now()).to_duration());
        }
        self.simulator.advance(self.now, events);
        Ok(if self.stopping { Flow::Stopped } else { Flow::Open })
    }

    fn now(&self) -> Moment {
        self.now
    }
}
