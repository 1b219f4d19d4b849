//! Runs a sweep: every setting several times, in shuffled order.

mod design;
mod runner;
mod schedule;
#[cfg(test)]
mod tests;

use super::Source;
use super::pipeline::Sink;
use crate::analysis::sweep::{Measurements, Setting, Trial};
use crate::model::{Device, Failure, Knobs, Nanos, Plan, Rate, RunInfo};
use crate::report::SCHEMA;
use crate::report::sweep::SweepReport;
use design::Design;
use runner::{Abort, TrialRunner};

pub use design::Axes;

pub struct Request {
    pub axes: Axes,
    /// `Rate::Auto` leaves the rate to the sweep.
    pub knobs: Knobs,
    pub repeats: Option<u32>,
    /// The length of each repeat.
    pub duration: Option<Nanos>,
    /// Seeds the order of the settings.
    pub seed: u64,
}

/// Follows the progress of a sweep, and gets its events.
pub trait Observer: Sink {
    /// Trial number `done`, counted from 0, is about to start.
    fn begins(&mut self, done: usize, total: usize, setting: &str);
    fn interrupted(&self) -> bool;
}

pub struct Outcome {
    /// What was finished, however the sweep ended.
    pub report: SweepReport,
    pub failure: Option<Failure>,
}

/// What a first, short measurement found.
struct Preflight {
    source: RunInfo,
    devices: Vec<Device>,
    cores: Option<u32>,
}

/// An error means that nothing could be measured; `None`, that it was interrupted before that.
pub fn run(
    source: &mut dyn Source,
    request: &Request,
    observer: &mut dyn Observer,
) -> Result<Option<Outcome>, Failure> {
    let mut runner = TrialRunner::new(source, observer);
    let outcome = preflight(&mut runner, &request.knobs).map(|preflight| {
        let base = design::Base::new(request, &preflight);
        let execution = Execution { runner: &mut runner, request, preflight };
        match &request.axes {
            Axes::Memory { modes, waits } => execution.run(base.memory(modes, waits)),
            Axes::Graph { nodes, chains } => execution.run(base.graph(nodes, *chains)),
            Axes::Idle { gaps, pacings, keep_alive } => {
                execution.run(base.idle(gaps, pacings, *keep_alive))
            }
            Axes::Connections { values, busy } => execution.run(base.connections(values, busy)),
            Axes::Threads { counts, alloc_threads } => {
                execution.run(base.threads(counts, *alloc_threads))
            }
            Axes::Cold { loadings } => execution.run(base.cold(loadings)),
            Axes::Sharing { blocks } => execution.run(base.sharing(blocks)),
        }
    });
    let stopped = runner.stop();
    match outcome {
        Ok(Outcome { report, failure }) => {
            Ok(Some(Outcome { report, failure: failure.or(stopped.err()) }))
        }
        Err(Abort::Interrupted) => Ok(None),
        Err(Abort::Failed(failure)) => Err(failure),
    }
}

/// Finds the devices with one round. That also keeps the first process's start, with its cold file
/// cache, out of the results.
fn preflight(runner: &mut TrialRunner, knobs: &Knobs) -> Result<Preflight, Abort> {
    let knobs = Knobs { rate: Rate::Max, ..knobs.clone() };
    let pinned = Some(knobs.cpus.len() as u32).filter(|&cores| cores > 0);
    let trial = runner.trial(Plan { rounds: Some(1), ..Plan::endless(knobs) }, Trial::default())?;
    if let Some(reason) = trial.objection() {
        return Err(Abort::Failed(Failure::input(reason)));
    }
    let silent = || Abort::Failed(Failure::gpu("the probe did not introduce itself. Try again"));
    Ok(Preflight {
        source: runner.facts.source.clone().ok_or_else(silent)?,
        devices: trial.starts().filter_map(|start| start.device.clone()).collect(),
        cores: pinned.or(trial.starts().find_map(|start| start.probe.as_ref()?.cores)),
    })
}

struct Execution<'a, 'b> {
    runner: &'a mut TrialRunner<'b>,
    request: &'a Request,
    preflight: Preflight,
}

impl Execution<'_, '_> {
    fn run<S: Setting>(self, design: Design<S>) -> Outcome {
        let Self { runner, request, preflight } = self;
        let (settings, plans): (Vec<_>, Vec<_>) = design.trials.into_iter().unzip();
        let repeats = request.repeats.unwrap_or(design.repeats);
        let order = schedule::order(&plans, repeats, request.seed);
        let mut measurements = Measurements::new(&settings, &design.knobs.devices, preflight.cores);
        let abort = order.iter().enumerate().find_map(|(done, &index)| {
            let setting = settings[index];
            if measurements.is_unavailable(setting) {
                return None;
            }
            runner.observer.begins(done, order.len(), &setting.to_string());
            let trial = runner.trial(plans[index].clone(), Trial::default());
            trial.map(|trial| measurements.enter(setting, trial)).err().map(|abort| (done, abort))
        });

        let mut findings = measurements.findings();
        if let Some((done, abort)) = &abort {
            let what = if *abort == Abort::Interrupted { "was interrupted" } else { "failed" };
            let words = format!("The sweep {what} after {done} of {} trials.", order.len());
            findings.conclusion.insert(0, words);
        }
        let report = SweepReport {
            schema: SCHEMA,
            name: request.axes.name().to_owned(),
            source: preflight.source,
            devices: preflight.devices,
            board: runner.facts.board.clone(),
            knobs: design.knobs,
            repeats,
            complete: abort.is_none(),
            rows: measurements.rows(),
            findings,
            notes: [design.notes, measurements.notes(), runner.facts.warnings.clone()].concat(),
        };
        let failure = abort.and_then(|(_, abort)| match abort {
            Abort::Interrupted => None,
            Abort::Failed(failure) => Some(failure),
        });
        Outcome { report, failure }
    }
}
