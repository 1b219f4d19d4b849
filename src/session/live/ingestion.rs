//! The thread that runs the pipeline for the dashboard, and turns its state into updates.

use std::mem;
use std::path::PathBuf;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, TryRecvError};

use super::control::Control;
use super::{Request, Setup, Update};
use crate::analysis::charts::ChartBuilder;
use crate::model::{Command, Event, Failure, Moment};
use crate::report::Live;
use crate::session::pipeline::{self, Next, Sink};
use crate::session::{Ending, Measurement, Source};

pub struct Ingestion {
    control: Control,
    measurement: Measurement,
    charts: ChartBuilder,
    saving: Option<JoinHandle<Result<PathBuf, Failure>>>,
    now: Moment,
    notice: Option<(u64, String)>,
    requests: u64,
    frame_interval: Duration,
    /// The next update should not wait for its turn.
    urgent: bool,
}

impl Ingestion {
    pub fn new(mut setup: Setup) -> Self {
        setup.measurement.outputs.keep_history();
        // The screen shows the notices, and a log on standard error would garble it.
        setup.measurement.outputs.log_with(None);
        Self {
            control: Control::new(setup.knobs),
            measurement: setup.measurement,
            charts: ChartBuilder::default(),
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
        publish: impl Fn(Update),
    ) -> Ending {
        match source.and_then(|mut source| self.follow(source.as_mut(), inbox, &publish)) {
            Ok(()) => self.control.end(),
            Err(failure) => self.control.fail(failure),
        }
        self.measurement.close();
        // The source is gone, but what it measured can still be looked at and saved.
        loop {
            self.collect_notices();
            publish(self.update());
            match inbox.recv_timeout(self.frame_interval) {
                Ok(request) => self.take(request),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => break,
            }
        }
        if let Some(saving) = self.saving {
            let _ = saving.join();
        }
        self.measurement.finish(self.control.failure().cloned())
    }

    fn follow(
        &mut self,
        source: &mut dyn Source,
        inbox: &Receiver<Request>,
        publish: &impl Fn(Update),
    ) -> Result<(), Failure> {
        let mut due = Instant::now();
        let mut stopping = self.forward_requests(source, inbox);
        let flow = pipeline::run(source, self, |source, this| {
            this.now = source.now();
            this.measurement.tick(source);
            this.collect_notices();
            if mem::take(&mut this.urgent) || Instant::now() >= due {
                // The interval is dithered, so that drawing cannot show up as a period of its own.
                due = Instant::now() + this.frame_interval.mul_f64(0.75 + fastrand::f64() / 2.0);
                publish(this.update());
            }
            stopping = stopping || this.forward_requests(source, inbox);
            Next::Poll
        });
        self.now = source.now();
        flow?;
        if !stopping && self.control.has_knobs() {
            return Err(Failure::gpu("the probe ended. Start gpulat again"));
        }
        Ok(())
    }

    /// Returns true when it has told the source to stop.
    fn forward_requests(&mut self, source: &mut dyn Source, inbox: &Receiver<Request>) -> bool {
        let screen_closed = loop {
            match inbox.try_recv() {
                Ok(request) => self.take(request),
                Err(error) => break error == TryRecvError::Disconnected,
            }
        };
        if screen_closed || self.control.failure().is_some() {
            source.command(Command::Stop);
            return true;
        }
        while let Some(command) = self.control.next_command() {
            source.command(command);
        }
        false
    }

    fn take(&mut self, request: Request) {
        self.requests += 1;
        match request {
            Request::Measure(knobs) => self.control.want(*knobs),
            Request::Halt(halt) => self.control.want_halt(halt),
            Request::SaveLastMinute(folder) if self.saving.is_none() => {
                let excerpt = self.measurement.outputs.last_minute();
                let excerpt = excerpt.ok_or(Failure::output("nothing has been measured yet"));
                self.saving = Some(thread::spawn(move || excerpt?.save(&folder)));
            }
            Request::SaveLastMinute(_) => {}
        }
    }

    fn collect_notices(&mut self) {
        self.measurement.outputs.take_notices().into_iter().for_each(|text| self.tell(text));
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

    fn update(&self) -> Update {
        let live = Live {
            report: self.measurement.analyzer.report(),
            charts: self.charts.charts(),
            now: self.now,
            health: self.control.health(),
            pending: self.control.pending(),
            notice: self.notice.clone(),
            recording: self.measurement.outputs.recording(),
            playback: None,
            has_knobs: self.control.has_knobs(),
            child: None,
        };
        Update { live, requests: self.requests }
    }
}

impl Sink for Ingestion {
    fn ingest(&mut self, event: &Event) {
        self.measurement.ingest(event);
        self.charts.ingest(event);
        self.urgent |= self.control.observe(event);
        match event {
            Event::Refused { reason, .. } if self.control.failure().is_none() => {
                self.tell(format!("Not changed: {reason}"));
            }
            Event::Warning { text } => self.tell(text.clone()),
            _ => {}
        }
    }
}
