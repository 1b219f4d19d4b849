//! The real GPU as a source: the probe's events, and the system monitor's beside them.

mod process;
mod start;
mod supervisor;

use process::BLOCKING_VARIABLE;
pub use start::too_slow;
use supervisor::Supervisor;

use super::{Flow, Source};
use crate::model::{Command, Event, Failure, Moment, Nanos, RunInfo, SourceKind};
use crate::os::Clock;
use crate::system::Monitor;

pub struct GpuSource {
    clock: Clock,
    supervisor: Supervisor,
    monitor: Monitor,
    introduction: Vec<Event>,
}

impl GpuSource {
    pub fn new(app: Option<u32>, start_timeout: Nanos) -> Self {
        let clock = Clock::start();
        let run = RunInfo::new(SourceKind::Gpu, None, clock.started_unix_ns());
        let mut introduction = vec![Event::Run(run)];
        if std::env::var_os(BLOCKING_VARIABLE).is_some_and(|value| value == "1") {
            let text = format!(
                "{BLOCKING_VARIABLE}=1 is set here, and slows every launch of other programs. \
                 The probe runs without it."
            );
            introduction.push(Event::Warning { text });
        }
        Self {
            clock,
            supervisor: Supervisor::new(clock, start_timeout),
            monitor: Monitor::start(clock, app),
            introduction,
        }
    }
}

impl Source for GpuSource {
    fn command(&mut self, command: Command) {
        self.supervisor.command(command);
    }

    fn sample_activity(&mut self, wanted: bool) {
        self.monitor.sample_activity(wanted);
    }

    fn poll(&mut self, events: &mut Vec<Event>) -> Result<Flow, Failure> {
        events.append(&mut self.introduction);
        // System events go first, so that the last of them arrive before a segment's end.
        self.monitor.drain(events);
        let known = events.len();
        let flow = self.supervisor.poll(events);
        events[known..].iter().for_each(|event| self.monitor.observe(event));
        flow
    }

    fn now(&self) -> Moment {
        self.clock.now()
    }
}
