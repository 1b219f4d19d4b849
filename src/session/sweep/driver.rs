//! Takes a source through one plan after another.

use super::Observer;
use crate::analysis::sweep::Trial;
use crate::model::system::SystemEvent;
use crate::model::{Command, Event, Failure, Nanos, Plan, RunInfo};
use crate::session::{Flow, Source};

/// Calls can block for seconds under load. After this long beyond the plan, the driver hangs.
const PATIENCE: Nanos = Nanos::secs(120);

/// Why a trial did not finish.
#[derive(Debug, PartialEq)]
pub enum Cut {
    Interrupted,
    Failed(Failure),
}

pub struct Driver<'a> {
    source: &'a mut dyn Source,
    pub observer: &'a mut dyn Observer,
    pub source_info: Option<RunInfo>,
    pub board: Option<String>,
    pub warnings: Vec<String>,
    /// The source has stopped or failed.
    ended: bool,
}

impl<'a> Driver<'a> {
    pub fn new(source: &'a mut dyn Source, observer: &'a mut dyn Observer) -> Self {
        Self {
            source,
            observer,
            source_info: None,
            board: None,
            warnings: Vec::new(),
            ended: false,
        }
    }

    pub fn trial(&mut self, plan: Plan, mut trial: Trial) -> Result<Trial, Cut> {
        let gap = plan.knobs.experiment.idle_gap.unwrap_or_default();
        let planned = plan.duration.unwrap_or_default() + gap * plan.rounds.unwrap_or(0) as i64;
        let allowed = planned * 2 + PATIENCE;
        let began = self.source.now();
        self.source.command(plan.into());
        loop {
            let polled = self.poll(&mut trial);
            match polled {
                _ if self.observer.interrupted() && !trial.is_over() => {
                    return Err(Cut::Interrupted);
                }
                // A probe that dies may close its segments too, so they cannot be trusted.
                Err(failure) => return Err(Cut::Failed(failure)),
                Ok(()) if trial.is_over() => return Ok(trial),
                Ok(()) if self.ended || self.source.now() - began > allowed => {
                    return Err(Cut::Failed(Failure::gpu(format!(
                        "a measurement had not finished after {}. The driver may hang: see dmesg, \
                         or try smaller values",
                        self.source.now() - began
                    ))));
                }
                Ok(()) => {}
            }
        }
    }

    pub fn stop(&mut self) -> Result<(), Failure> {
        if !self.ended {
            self.source.command(Command::Stop);
        }
        while !self.ended {
            self.poll(&mut Trial::default())?;
        }
        Ok(())
    }

    fn poll(&mut self, trial: &mut Trial) -> Result<(), Failure> {
        let mut events = Vec::new();
        let flow = self.source.poll(&mut events);
        for event in events {
            self.observer.event(&event);
            trial.absorb(&event);
            match event {
                Event::Run(info) => self.source_info = Some(info),
                Event::System(SystemEvent::Machine(machine)) => self.board = machine.board,
                Event::Warning { text } if !self.warnings.contains(&text) => {
                    self.warnings.push(text)
                }
                _ => {}
            }
        }
        self.ended = flow != Ok(Flow::Open);
        flow.map(|_| ())
    }
}
