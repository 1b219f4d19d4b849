//! Another gpulat's measurement as a source. It has no knobs, and ends when that one does.

use std::thread;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, bounded};

use super::Instance;
use crate::formats::recording::Reader;
use crate::model::{Command, Event, Failure, Moment, Nanos};
use crate::session::{Flow, Source};

const POLL_WAIT: Duration = Duration::from_millis(40);
const QUEUED_EVENTS: usize = 64;

pub struct AttachedSource {
    events: Receiver<Result<Event, Failure>>,
    /// The other process's time, and ours at that moment.
    clock: (Moment, Instant),
    stopping: bool,
}

impl AttachedSource {
    pub fn new(Instance { pid, greeting, stream, .. }: Instance) -> Result<Self, Failure> {
        let mut reader = Reader::new(stream, &[])?;
        let (sender, events) = bounded(QUEUED_EVENTS);
        thread::spawn(move || {
            while let Some(event) = reader.next() {
                // The reader's own words for this would speak of a file.
                if reader.is_cut_short() {
                    let _ = sender.send(Err(Failure::input(format!(
                        "the connection to process {pid} is lost: it was killed, or this viewer \
                         fell behind. Attach again"
                    ))));
                    return;
                }
                if sender.send(event).is_err() {
                    return;
                }
            }
        });
        Ok(Self { events, clock: (greeting.now, Instant::now()), stopping: false })
    }
}

impl Source for AttachedSource {
    fn command(&mut self, command: Command) {
        self.stopping |= command == Command::Stop;
    }

    fn poll(&mut self, events: &mut Vec<Event>) -> Result<Flow, Failure> {
        let first = match self.events.recv_timeout(POLL_WAIT) {
            Ok(event) => Some(event),
            Err(RecvTimeoutError::Timeout) => None,
            Err(RecvTimeoutError::Disconnected) => return Ok(Flow::Stopped),
        };
        for event in first.into_iter().chain(self.events.try_iter().take(QUEUED_EVENTS)) {
            let event = event?;
            // The two processes' clocks drift apart a little, and the events' is the right one.
            if let Some(time) = event.time().filter(|&time| time > self.now()) {
                self.clock = (time, Instant::now());
            }
            events.push(event);
        }
        Ok(if self.stopping { Flow::Stopped } else { Flow::Open })
    }

    fn now(&self) -> Moment {
        self.clock.0 + Nanos::from(self.clock.1.elapsed())
    }
}
