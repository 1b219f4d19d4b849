//! Takes a source through one plan after another.

use super::Observer;
use crate::analysis::sweep::Trial;
use crate::model::system::SystemEvent;
use crate::model::{Command, Event, Failure, Nanos, Plan, RunInfo};
use crate::session::pipeline::{self, Next, Sink};
use crate::session::{Flow, Source};

/// Calls can block for seconds under load, so only a trial this far overdue counts as hung.
const HUNG_AFTER: Nanos = Nanos::secs(120);

/// Why a trial did not finish.
#[derive(Debug, PartialEq)]
pub enum Abort {
    Interrupted,
    Failed(Failure),
}

pub struct TrialRunner<'a> {
    source: &'a mut dyn Source,
    pub observer: &'a mut dyn Observer,
    pub facts: RunFacts,
    /// The source has stopped or failed.
    ended: bool,
}

/// What the events say about the sweep as a whole.
#[derive(Default)]
pub struct RunFacts {
    pub source: Option<RunInfo>,
    pub board: Option<String>,
    pub warnings: Vec<String>,
}

impl<'a> TrialRunner<'a> {
    pub fn new(source: &'a mut dyn Source, observer: &'a mut dyn Observer) -> Self {
        Self { source, observer, facts: RunFacts::default(), ended: false }
    }

    pub fn trial(&mut self, plan: Plan, mut trial: Trial) -> Result<Trial, Abort> {
        let gap = plan.knobs.experiment.idle_gap.unwrap_or_default();
        let planned = plan.duration.unwrap_or_default() + gap * plan.rounds.unwrap_or(0) as i64;
        let began = self.source.now();
        let deadline = began + planned * 2 + HUNG_AFTER;
        self.source.command(plan.into());
        let mut sinks = (&mut trial, (&mut *self.observer, &mut self.facts));
        let flow = pipeline::run(self.source, &mut sinks, |source, (trial, (observer, _))| {
            Next::return_if(trial.is_over() || observer.interrupted() || source.now() > deadline)
        });
        self.ended = flow != Ok(Flow::Open);
        match flow {
            _ if self.observer.interrupted() && !trial.is_over() => Err(Abort::Interrupted),
            // A probe that dies closes its segments too, so the trial only looks finished.
            Err(failure) => Err(Abort::Failed(failure)),
            Ok(_) if trial.is_over() => Ok(trial),
            Ok(_) => Err(Abort::Failed(Failure::gpu(format!(
                "a measurement had not finished after {}. The driver may hang: see dmesg, or try \
                 smaller values",
                self.source.now() - began
            )))),
        }
    }

    pub fn stop(&mut self) -> Result<(), Failure> {
        if std::mem::replace(&mut self.ended, true) {
            return Ok(());
        }
        self.source.command(Command::Stop);
        let mut sinks = (&mut *self.observer, &mut self.facts);
        pipeline::run(self.source, &mut sinks, |_, _| Next::Poll).map(drop)
    }
}

impl Sink for Trial {
    fn ingest(&mut self, event: &Event) {
        self.absorb(event);
    }
}

impl Sink for RunFacts {
    fn ingest(&mut self, event: &Event) {
        match event {
            Event::Run(info) => self.source = Some(info.clone()),
            Event::System(SystemEvent::Machine(machine)) => self.board = machine.board.clone(),
            Event::Warning { text } if !self.warnings.contains(text) => {
                self.warnings.push(text.clone());
            }
            _ => {}
        }
    }
}
