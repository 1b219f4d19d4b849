//! A live measurement behind the dashboard. Its thread never waits for the terminal or the disk.

mod control;
mod ingestion;

use std::path::PathBuf;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, bounded, unbounded};

use self::ingestion::Ingestion;
use super::{Ending, Measurement, Source};
use crate::model::{Failure, Knobs};
use crate::report::Live;

pub struct Setup {
    /// `None` for a source without knobs, which cannot be halted and may end by itself.
    pub knobs: Option<Knobs>,
    pub measurement: Measurement,
    /// The time between updates, unless something urgent happens.
    pub frame_interval: Duration,
}

pub enum Request {
    Measure(Box<Knobs>),
    Halt(bool),
    /// Saves a recording into this folder.
    SaveLastMinute(PathBuf),
}

/// The state of the measurement at one moment, for the dashboard.
pub struct Update {
    pub live: Live,
    /// How many requests had arrived when it was made.
    requests: u64,
}

pub struct Session {
    requests: Sender<Request>,
    sent: u64,
    /// The latest knobs that were asked for, and that request's number.
    asked: Option<(u64, Knobs)>,
    updates: Receiver<Update>,
    thread: JoinHandle<Ending>,
}

impl Session {
    /// A source that could not be opened makes a session that has failed from the start.
    pub fn start(source: Result<Box<dyn Source>, Failure>, setup: Setup) -> Self {
        let (requests, inbox) = unbounded();
        let (outbox, updates) = bounded(1);
        let unread = updates.clone();
        let publish = move |update| {
            // An update that nobody took is replaced, so a stalled terminal holds nothing up.
            let _ = unread.try_recv();
            let _ = outbox.try_send(update);
        };
        let thread = thread::spawn(move || Ingestion::new(setup).run(source, &inbox, publish));
        Self { requests, sent: 0, asked: None, updates, thread }
    }

    pub fn request(&mut self, request: Request) {
        self.sent += 1;
        if let Request::Measure(knobs) = &request {
            self.asked = Some((self.sent, Knobs::clone(knobs)));
        }
        // If the thread is gone, `updates` says so.
        let _ = self.requests.send(request);
    }

    /// Holds the latest update at most.
    pub fn updates(&self) -> &Receiver<Update> {
        &self.updates
    }

    /// Knobs that were still on their way when the update was made count as pending.
    pub fn open(&self, Update { mut live, requests }: Update) -> Live {
        if let Some((_, knobs)) = self.asked.as_ref().filter(|(number, _)| *number > requests) {
            live.pending = Some(knobs.clone());
        }
        live
    }

    /// Stops the source and waits for it, and for the recording. Calls `slow` if that takes a while.
    pub fn finish(self, slow: impl FnOnce()) -> Ending {
        drop(self.requests);
        let deadline = Instant::now() + Duration::from_secs(1);
        while self.updates.recv_deadline(deadline).is_ok() {}
        if Instant::now() >= deadline {
            slow();
        }
        self.thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

#[cfg(test)]
mod tests;
