//! Measures to the end without a screen.

use super::pipeline::{self, Next, Sink};
use super::{Ending, Measurement, Source};
use crate::model::{Command, Event, Failure, Moment, Nanos, Plan};
use crate::os::signals::Interrupt;

/// A probe that hangs in the driver cannot end its segment, so it is stopped this long after the
/// planned end.
const OVERTIME: Nanos = Nanos::secs(1);

/// Runs until the plan or the source ends; a source without knobs takes no plan. An interrupt and
/// `--stop-on` send `Command::Stop`. `progress` gets the time since the first segment began.
pub fn run(
    source: &mut dyn Source,
    plan: Option<Plan>,
    measurement: Measurement,
    interrupt: &Interrupt,
    mut progress: impl FnMut(Nanos, &Measurement),
) -> Ending {
    let (planned, duration) = (plan.is_some(), plan.as_ref().and_then(|plan| plan.duration));
    plan.into_iter().for_each(|plan| source.command(plan.into()));
    let mut sinks = (measurement, Milestones::default());
    let mut stopped_at = None;
    let flow = pipeline::run(source, &mut sinks, |source, (measurement, milestones)| {
        measurement.tick(source);
        let elapsed = milestones.began.map(|began| source.now() - began);
        elapsed.inspect(|&elapsed| progress(elapsed, measurement));
        let overdue = elapsed.zip(duration).is_some_and(|(time, limit)| time > limit + OVERTIME);
        let plan_is_over = planned && milestones.ended.is_some() || milestones.refusal.is_some();
        let enough =
            plan_is_over || overdue || interrupt.raised() || measurement.analyzer.tripped();
        if enough && stopped_at.is_none() {
            stopped_at = Some(source.now());
            source.command(Command::Stop);
        }
        Next::Poll
    });

    let (mut measurement, milestones) = sinks;
    let shortfall = duration
        .filter(|_| flow.is_ok() && milestones.refusal.is_none() && !measurement.analyzer.tripped())
        .and_then(|duration| milestones.shortfall(duration, stopped_at.unwrap_or(source.now())));
    if let Some(text) = shortfall.clone() {
        // As an event, so that the recording says it too.
        measurement.ingest(&Event::Warning { text });
    }
    let mut ending = measurement.finish(milestones.refusal.or(flow.err()));
    ending.cut_short |= shortfall.is_some();
    ending
}

/// How far the plan has come.
#[derive(Default)]
struct Milestones {
    began: Option<Moment>,
    ended: Option<Moment>,
    refusal: Option<Failure>,
}

impl Milestones {
    /// A warning, if measuring lasted less than `duration`.
    fn shortfall(&self, duration: Nanos, stopped_at: Moment) -> Option<String> {
        let end = self.ended.map_or(stopped_at, |ended| ended.max(stopped_at));
        let lasted = self.began.map_or(Nanos::ZERO, |began| end - began);
        (lasted < duration)
            .then(|| format!("The run was cut short: it was stopped after {lasted} of {duration}."))
    }
}

impl Sink for Milestones {
    fn ingest(&mut self, event: &Event) {
        match event {
            Event::SegmentStart(start) => self.began = self.began.or(Some(start.at)),
            Event::SegmentEnd { at, .. } => self.ended = Some(*at),
            Event::Refused { reason, .. } => self.refusal = Some(Failure::input(reason)),
            _ => {}
        }
    }
}
