//! What the pipeline needs from anything that produces events.

use crate::model::{Command, Event, Failure, Moment};

/// Its first event is `Event::Run`. A source with knobs then waits for a `Command::Measure`; one
/// without, such as a file or a watched program, starts at once and heeds only `Command::Stop`.
pub trait Source: Send {
    /// Never waits.
    fn command(&mut self, command: Command);

    /// Turns the sampling of other processes' activity on or off, where the source has a monitor.
    fn sample_activity(&mut self, _wanted: bool) {}

    /// Appends the next events. A live source waits for them a few hundredths of a second at most.
    /// Events that come with an error still count, and the source is not polled again.
    fn poll(&mut self, events: &mut Vec<Event>) -> Result<Flow, Failure>;

    /// The present, on the clock of the events.
    fn now(&self) -> Moment;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    Open,
    /// The source has ended, by itself or after `Command::Stop`, and has left no process behind.
    Stopped,
}

/// How fast a source's time passes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tempo {
    RealTime,
    /// As fast as the simulator and the sinks can go.
    Virtual,
}
