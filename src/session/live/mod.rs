//! The ingestion thread behind the dashboard. It never waits for the terminal or the disk.

mod ingestion;
mod steering;

use std::path::PathBuf;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, bounded, unbounded};

use self::ingestion::Ingestion;
use super::Source;
use super::recorder::Recorder;
use crate::analysis::Options;
use crate::model::{Failure, Knobs};
use crate::report::{Live, Recording, Report};

pub struct Setup {
    pub knobs: Knobs,
    pub options: Options,
    pub recorder: Option<Recorder>,
    /// How often to publish while nothing special happens.
    pub frame_interval: Duration,
}

pub enum Request {
    Measure(Box<Knobs>),
    Halt(bool),
    /// Into this folder.
    SaveLastMinute(PathBuf),
}

pub struct Frame {
    pub live: Live,
    /// How many requests had arrived when it was made.
    requests: u64,
}

/// What is left when the source has stopped.
pub struct Ending {
    pub report: Report,
    pub failure: Option<Failure>,
    pub recording: Option<Result<Recording, Failure>>,
}

pub struct Session {
    requests: Sender<Request>,
    sent: u64,
    /// The latest knobs that were asked for, and that request's number.
    asked: Option<(u64, Knobs)>,
    frames: Receiver<Frame>,
    thread: JoinHandle<Ending>,
}

impl Session {
    /// A source that could not be opened makes a session that has failed from the start.
    pub fn start(source: Result<Box<dyn Source>, Failure>, setup: Setup) -> Self {
        let (requests, inbox) = unbounded();
        let (outbox, frames) = bounded(1);
        let unread = frames.clone();
        let publish = move |frame| {
            // A frame that nobody took is replaced, so a stalled terminal holds nothing up.
            let _ = unread.try_recv();
            let _ = outbox.try_send(frame);
        };
        let thread = thread::spawn(move || Ingestion::new(setup).run(source, &inbox, publish));
        Self { requests, sent: 0, asked: None, frames, thread }
    }

    pub fn request(&mut self, request: Request) {
        self.sent += 1;
        if let Request::Measure(knobs) = &request {
            self.asked = Some((self.sent, Knobs::clone(knobs)));
        }
        // If the thread is gone, `frames` says so.
        let _ = self.requests.send(request);
    }

    /// Holds the latest frame at most.
    pub fn frames(&self) -> &Receiver<Frame> {
        &self.frames
    }

    /// Knobs that were still on their way when the frame was made count as pending.
    pub fn open(&self, Frame { mut live, requests }: Frame) -> Live {
        if let Some((_, knobs)) = self.asked.as_ref().filter(|(number, _)| *number > requests) {
            live.pending = Some(knobs.clone());
        }
        live
    }

    /// Stops the source and waits for it, and for the recording. Calls `slow` if that takes a while.
    pub fn finish(self, slow: impl FnOnce()) -> Ending {
        drop(self.requests);
        let deadline = Instant::now() + Duration::from_secs(1);
        while self.frames.recv_deadline(deadline).is_ok() {}
        if Instant::now() >= deadline {
            slow();
        }
        self.thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

#[cfg(test)]
mod endurance;
#[cfg(test)]
mod tests;
