//! What a live measurement writes and serves while it runs. Trouble with an output never stops
//! measuring: it becomes a notice.

mod incidents;
mod metrics;
mod notices;
mod viewers;
mod worker;

use crossbeam_channel::Receiver;

pub use self::incidents::IncidentRules;
use self::incidents::Incidents;
use self::metrics::Metrics;
pub use self::metrics::MetricsTargets;
use self::notices::{Notice, Notifier};
use self::viewers::Viewers;
use self::worker::Worker;
use super::Tempo;
use super::history::{Excerpt, History};
use super::pipeline::Sink;
use super::recorder::Recorder;
use crate::analysis::{Analyzer, Options};
use crate::model::{Event, Failure, Moment, Nanos};
use crate::report::{Recording, Report};

/// How often the outputs get a report. Making one costs more than all their other work.
const REVIEW_EVERY: Nanos = Nanos::secs(1);
/// How many different troubles the final report repeats.
const TROUBLES_KEPT: usize = 10;

/// An output that works from the events, the analysis and the recent history.
trait Output: Sink + Send {
    /// Called after each batch of events.
    fn tick(&mut self, _now: Moment, _history: &mut History) {}

    /// Called about once a second, and once more with the final report.
    fn review(&mut self, _now: Moment, _report: &Report, _history: &mut History) {}

    /// Whether it needs evidence about other processes now.
    fn wants_activity(&self) -> bool {
        false
    }

    /// Waits for what is still on its way out.
    fn close(self: Box<Self>, history: &mut History);
}

type Log = Box<dyn Fn(&str) + Send>;

pub struct Outputs {
    recorder: Option<Recorder>,
    others: Vec<Box<dyn Output>>,
    history: History,
    /// Packing the history takes CPU time, so it is filled only for someone who needs it.
    keeps_history: bool,
    next_review: Moment,
    now: Moment,
    notifier: Notifier,
    notices: Receiver<Notice>,
    troubles: Vec<String>,
    /// Why an output did not work when it was added.
    obstacle: Option<Failure>,
    /// A thread, because standard error can block.
    log: Option<Worker<String>>,
    /// Tells the trouble that the recorder's status shows.
    recorder_notifier: Notifier,
}

impl Default for Outputs {
    fn default() -> Self {
        Self::new(None)
    }
}

impl Outputs {
    pub fn new(recorder: Option<Recorder>) -> Self {
        let (notifier, notices) = notices::channel();
        Self {
            recorder,
            others: Vec::new(),
            history: History::default(),
            keeps_history: false,
            next_review: Moment::START,
            now: Moment::START,
            recorder_notifier: notifier.clone(),
            notifier,
            notices,
            troubles: Vec::new(),
            obstacle: None,
            log: None,
        }
    }

    pub fn add_metrics(&mut self, to: MetricsTargets, options: &Options) {
        let (metrics, checked) = Metrics::open(to, options, &self.notifier);
        self.others.push(Box::new(metrics));
        self.obstacle = self.obstacle.take().or(checked.err());
    }

    pub fn add_incidents(&mut self, rules: IncidentRules, options: &Options, tempo: Tempo) {
        let (incidents, checked) = Incidents::open(rules, options, tempo, &self.notifier);
        self.others.push(Box::new(incidents));
        self.keep_history();
        self.obstacle = self.obstacle.take().or(checked.err());
    }

    /// Lets `gpulat attach` connect.
    pub fn add_viewers(&mut self, options: &Options) {
        self.others.push(Box::new(Viewers::open(options, self.notifier.clone())));
        self.keep_history();
    }

    /// Fails if an output does not work so far. It would keep trying, if the caller went on.
    pub fn check(&self) -> Result<(), Failure> {
        self.obstacle.clone().map_or(Ok(()), Err)
    }

    /// Where notices go. With `None`, the caller gets them from [`Self::take_notices`].
    pub fn log_with(&mut self, log: Option<Log>) {
        self.log =
            log.map(|log| Worker::spawn("log", notices::CAPACITY, move |text: String| log(&text)));
    }

    pub fn keep_history(&mut self) {
        self.keeps_history = true;
    }

    pub fn last_minute(&mut self) -> Option<Excerpt> {
        self.history.last_minute()
    }

    pub fn recording(&self) -> Option<Recording> {
        self.recorder.as_ref().map(Recorder::status)
    }

    pub fn wants_activity(&self) -> bool {
        self.others.iter().any(|output| output.wants_activity())
    }

    pub fn tick(&mut self, now: Moment, analyzer: &Analyzer) {
        self.now = now;
        self.others.iter_mut().for_each(|output| output.tick(now, &mut self.history));
        if now >= self.next_review && !self.others.is_empty() {
            // The interval is dithered, so that this work cannot show up as a period of its own.
            self.next_review = now + REVIEW_EVERY.scaled(0.75 + fastrand::f64() / 2.0);
            self.review(&analyzer.report());
        }
        if let Some(recording) = self.recording().filter(|it| it.trouble.is_some()) {
            // The report gets the recorder's last word instead, since a slow disk may recover.
            self.recorder_notifier.news_once(recording.warning().unwrap_or_default());
        }
        self.log_notices();
    }

    /// Closes all outputs but the recording. A second call does nothing.
    pub fn close(&mut self, report: &Report) {
        self.review(report);
        self.others.drain(..).for_each(|output| output.close(&mut self.history));
        self.log_notices();
    }

    /// What the user has not been told yet.
    pub fn take_notices(&mut self) -> Vec<String> {
        let texts = self.notices.try_iter().map(|notice| match notice {
            Notice::News(text) => text,
            Notice::Trouble(text) => {
                if self.troubles.len() < TROUBLES_KEPT && !self.troubles.contains(&text) {
                    self.troubles.push(text.clone());
                }
                text
            }
        });
        texts.collect()
    }

    /// Finishes the recording. The warnings are the troubles that any output has had.
    pub fn finish(mut self) -> (Option<Result<Recording, Failure>>, Vec<String>) {
        self.take_notices();
        self.log.map(Worker::finish);
        let recording = self.recorder.map(Recorder::finish);
        let mut warnings = self.troubles;
        warnings.extend(recording.as_ref().and_then(|recording| match recording {
            Ok(recording) => recording.warning(),
            Err(failure) => Some(failure.message.clone()),
        }));
        (recording, warnings)
    }

    fn log_notices(&mut self) {
        if let Some(log) = self.log.take() {
            self.take_notices().into_iter().for_each(|text| _ = log.offer(text));
            self.log = Some(log);
        }
    }

    fn review(&mut self, report: &Report) {
        for output in &mut self.others {
            output.review(self.now, report, &mut self.history);
        }
    }
}

impl Sink for Outputs {
    fn ingest(&mut self, event: &Event) {
        if let Some(recorder) = &mut self.recorder {
            recorder.record(event);
        }
        if self.keeps_history {
            self.history.ingest(event);
        }
        self.others.iter_mut().for_each(|output| output.ingest(event));
    }
}
