//! Runs a sweep: every setting several times, in shuffled order.

mod design;
mod driver;
mod schedule;
#[cfg(test)]
mod tests;

use super::Source;
use crate::analysis::sweep::{Ledger, Setting, Trial};
use crate::model::{Device, Event, Failure, Knobs, Nanos, Plan, Rate, RunInfo};
use crate::report::SCHEMA;
use crate::report::sweep::SweepReport;
use design::Design;
use driver::{Cut, Driver};

pub use design::Axes;

pub struct Request {
    pub axes: Axes,
    /// `Rate::Auto` leaves the rate to the sweep.
    pub knobs: Knobs,
    pub repeats: Option<u32>,
    /// Of each repeat.
    pub duration: Option<Nanos>,
    /// For the order of the settings.
    pub seed: u64,
}

/// Whoever waits for the sweep.
pub trait Observer {
    /// Trial number `done`, counted from 0, is about to start.
    fn begins(&mut self, done: usize, total: usize, setting: &str);
    fn event(&mut self, event: &Event);
    fn interrupted(&self) -> bool;
}

pub struct Outcome {
    /// What was finished, however the sweep ended.
    pub report: SweepReport,
    pub failure: Option<Failure>,
}

/// What a first, short measurement found.
struct Survey {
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
    let mut driver = Driver::new(source, observer);
    let outcome = survey(&mut driver, &request.knobs).map(|survey| {
        let base = design::Base::new(request, &survey);
        let conductor = Conductor { driver: &mut driver, request, survey };
        match &request.axes {
            Axes::Memory { modes, waits } => conductor.conduct(base.memory(modes, waits)),
            Axes::Graph { nodes, chains } => conductor.conduct(base.graph(nodes, *chains)),
            Axes::Idle { gaps, pacings, keep_alive } => {
                conductor.conduct(base.idle(gaps, pacings, *keep_alive))
            }
            Axes::Connections { values, busy } => conductor.conduct(base.connections(values, busy)),
            Axes::Threads { counts, alloc_threads } => {
                conductor.conduct(base.threads(counts, *alloc_threads))
            }
            Axes::Cold { loadings } => conductor.conduct(base.cold(loadings)),
        }
    });
    let stopped = driver.stop();
    match outcome {
        Ok(Outcome { report, failure }) => {
            Ok(Some(Outcome { report, failure: failure.or(stopped.err()) }))
        }
        Err(Cut::Interrupted) => Ok(None),
        Err(Cut::Failed(failure)) => Err(failure),
    }
}

/// Also keeps the first process's start, with its cold file cache, out of the results.
fn survey(driver: &mut Driver, knobs: &Knobs) -> Result<Survey, Cut> {
    let knobs = Knobs { rate: Rate::Max, ..knobs.clone() };
    let pinned = Some(knobs.cpus.len() as u32).filter(|&cores| cores > 0);
    let trial = driver.trial(Plan { rounds: Some(1), ..Plan::endless(knobs) }, Trial::default())?;
    if let Some(reason) = trial.objection() {
        return Err(Cut::Failed(Failure::input(reason)));
    }
    let silent = || Cut::Failed(Failure::gpu("the probe did not introduce itself. Try again"));
    Ok(Survey {
        source: driver.source_info.clone().ok_or_else(silent)?,
        devices: trial.starts().filter_map(|start| start.device.clone()).collect(),
        cores: pinned.or(trial.starts().find_map(|start| start.probe.as_ref()?.cores)),
    })
}

struct Conductor<'a, 'b> {
    driver: &'a mut Driver<'b>,
    request: &'a Request,
    survey: Survey,
}

impl Conductor<'_, '_> {
    fn conduct<S: Setting>(self, design: Design<S>) -> Outcome {
        let Self { driver, request, survey } = self;
        let (settings, plans): (Vec<_>, Vec<_>) = design.trials.into_iter().unzip();
        let repeats = request.repeats.unwrap_or(design.repeats);
        let order = schedule::order(&plans, repeats, request.seed);
        let mut ledger = Ledger::new(&settings, &design.knobs.devices, survey.cores);
        let cut = order.iter().enumerate().find_map(|(done, &index)| {
            let setting = settings[index];
            if ledger.is_unavailable(setting) {
                return None;
            }
            driver.observer.begins(done, order.len(), &setting.to_string());
            let trial = driver.trial(plans[index].clone(), ledger.open(setting));
            trial.map(|trial| ledger.enter(setting, trial)).err().map(|cut| (done, cut))
        });

        let mut findings = ledger.findings();
        if let Some((done, cut)) = &cut {
            let what = if *cut == Cut::Interrupted { "was interrupted" } else { "failed" };
            let words = format!("The sweep {what} after {done} of {} trials.", order.len());
            findings.conclusion.insert(0, words);
        }
        let report = SweepReport {
            schema: SCHEMA,
            name: request.axes.name().to_owned(),
            source: survey.source,
            devices: survey.devices,
            board: driver.board.clone(),
            knobs: design.knobs,
            repeats,
            complete: cut.is_none(),
            rows: ledger.rows(),
            findings,
            notes: [design.notes, ledger.notes(), driver.warnings.clone()].concat(),
        };
        let failure = cut.and_then(|(_, cut)| match cut {
            Cut::Interrupted => None,
            Cut::Failed(failure) => Some(failure),
        });
        Outcome { report, failure }
    }
}
