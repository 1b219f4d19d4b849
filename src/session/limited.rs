//! A source that stops by itself after a while.

use super::{Flow, Source};
use crate::model::{Command, Event, Failure, Moment, Nanos};

pub struct Limited<S> {
    pub source: S,
    /// Counted from the start of the run. Without it the source ends only when it would anyway.
    pub duration: Option<Nanos>,
}

impl<S: Source> Source for Limited<S> {
    fn command(&mut self, command: Command) {
        self.source.command(command);
    }

    fn sample_activity(&mut self, wanted: bool) {
        self.source.sample_activity(wanted);
    }

    fn poll(&mut self, events: &mut Vec<Event>) -> Result<Flow, Failure> {
        let elapsed = self.source.now().since_start();
        if self.duration.take_if(|duration| elapsed >= *duration).is_some() {
            self.source.command(Command::Stop);
        }
        self.source.poll(events)
    }

    fn now(&self) -> Moment {
        self.source.now()
    }
}
