//! The loop that feeds a source's events to everything that needs them.

use std::mem;
use std::path::PathBuf;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, TryRecvError};

use super::steering::Steering;
use super::{Ending, Frame, Request, Setup};
use crate::analysis::Analyzer;
use crate::analysis::charts::Charter;
use crate::model::{Command, Event, Failure, Moment};
use crate::report::Live;
use crate::session::recorder::{LastMinute, Recorder};
use crate::session::{Flow, Source};

pub struct Ingestion {
    steering: Steering,
    analyzer: Analyzer,
    charter: Charter,
    recorder: Option<Recorder>,
    last_minute: LastMinute,
    saving: Option<JoinHandle<Result<PathBuf, Failure>>>,
    now: Moment,
    notice: Option<(u64, String)>,
    requests: u64,
    frame_interval: Duration,
    /// Something happened that should not wait for the next frame.
    urgent: bool,
}

impl Ingestion {
    pub fn new(setup: Setup) -> Self {
        Self {
            steering: Steering::new(setup.knobs),
            analyzer: Analyzer::new(setup.options),
            charter: Charter::default(),
            recorder: setup.recorder,
            last_minute: LastMinute::default(),
            saving: None,
            now: Moment::START,
            notice: None,
            requests: 0,
            frame_interval: setup.frame_interval,
            urgent: true,
        }
    }

    /// Runs until the sender of `inbox` is dropped.
    pub fn run(
        mut self,
        source: Result<Box<dyn Source>, Failure>,
        inbox: &Receiver<Request>,
        publish: impl Fn(Frame),
    ) -> Ending {
        if let Err(failure) = source.and_then(|source| self.follow(source, inbox, &publish)) {
            self.steering.fail(failure);
        }
        self.analyzer.finish();
        // After a failure, what was measured can still be looked at and saved.
        loop {
            self.check_saving();
            publish(self.frame());
            match inbox.recv_timeout(self.frame_interval) {
                Ok(request) => self.take(request),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => break,
            }
        }
        if let Some(saving) = self.saving {
            let _ = saving.join();
        }
        Ending {
            report: self.analyzer.report(),
            failure: self.steering.failure().cloned(),
            recording: self.recorder.map(Recorder::finish),
        }
    }

    fn follow(
        &mut self,
        mut source: Box<dyn Source>,
        inbox: &Receiver<Request>,
        publish: &impl Fn(Frame),
    ) -> Result<(), Failure> {
        let mut events = Vec::new();
        let mut due = Instant::now();
        let mut stopping = false;
        loop {
            if !stopping {
                stopping = !self.take_all(inbox) || self.steering.failure().is_some();
                if stopping {
                    source.command(Command::Stop);
                }
            }
            while !stopping && let Some(command) = self.steering.next_command() {
                source.command(command);
            }
            let flow = source.poll(&mut events);
            self.now = source.now();
            events.drain(..).for_each(|event| self.ingest(&event));
            match flow? {
                Flow::Open => {}
                Flow::Stopped if stopping => return Ok(()),
                Flow::Stopped => return Err(Failure::gpu("the probe ended. Start gpulat again")),
            }
            source.watch_closely(self.analyzer.wants_close_watch());
            self.check_saving();
            if mem::take(&mut self.urgent) || Instant::now() >= due {
                // Dithered, so that drawing can never show up as a period of its own.
                due = Instant::now() + self.frame_interval.mul_f64(0.75 + fastrand::f64() / 2.0);
                publish(self.frame());
            }
        }
    }

    /// Says whether more may come.
    fn take_all(&mut self, inbox: &Receiver<Request>) -> bool {
        loop {
            match inbox.try_recv() {
                Ok(request) => self.take(request),
                Err(error) => return error == TryRecvError::Empty,
            }
        }
    }

    fn take(&mut self, request: Request) {
        self.requests += 1;
        match request {
            Request::Measure(knobs) => self.steering.want(*knobs),
            Request::Halt(halt) => self.steering.want_halt(halt),
            Request::SaveLastMinute(folder) if self.saving.is_none() => {
                let last_minute = self.last_minute.clone();
                self.saving = Some(thread::spawn(move || last_minute.save(&folder)));
            }
            Request::SaveLastMinute(_) => {}
        }
    }

    fn ingest(&mut self, event: &Event) {
        if let Some(recorder) = &mut self.recorder {
            recorder.record(event);
        }
        self.last_minute.record(event);
        self.analyzer.ingest(event);
        self.charter.ingest(event);
        self.urgent |= self.steering.observe(event);
        match event {
            Event::Refused { reason, .. } if self.steering.failure().is_none() => {
                self.tell(format!("Not changed: {reason}"));
            }
            Event::Warning { text } => self.tell(text.clone()),
            _ => {}
        }
    }

    fn check_saving(&mut self) {
        match self.saving.take_if(|saving| saving.is_finished()).map(JoinHandle::join) {
            Some(Ok(Ok(path))) => self.tell(format!("Saved the last minute as {}", path.display())),
            Some(Ok(Err(failure))) => self.tell(format!("Not saved: {failure}")),
            Some(Err(panic)) => std::panic::resume_unwind(panic),
            None => {}
        }
    }

    fn tell(&mut self, text: String) {
        let serial = self.notice.as_ref().map_or(0, |(serial, _)| serial + 1);
        self.notice = Some((serial, text));
        self.urgent = true;
    }

    fn frame(&self) -> Frame {
        let live = Live {
            report: self.analyzer.report(),
            charts: self.charter.charts(),
            now: self.now,
            health: self.steering.health(),
            pending: self.steering.pending(),
            notice: self.notice.clone(),
            recording: self.recorder.as_ref().map(Recorder::status),
            playback: None,
        };
        Frame { live, requests: self.requests }
    }
}
