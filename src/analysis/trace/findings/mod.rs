//! The findings of a trace. They replace the general ones, which cannot tell backlog from a
//! rival, nor see what else the process did.

mod gpu;
mod host;

use crate::model::text::{counted, printable};
use crate::model::trace::{Clue, Culprit, Format, TraceFacts};
use crate::model::{Nanos, Phase};
use crate::report::trace::{launched, whereabouts};
use crate::report::{Cause, Confidence, Finding, Period, SegmentReport};

/// The causes that are judged here.
pub const CAUSES: [Cause; 7] = [
    Cause::Backlog,
    Cause::ColdStart,
    Cause::GpuContention,
    Cause::IdleWakeup,
    Cause::LateGpu,
    Cause::Profiler,
    Cause::SlowCall,
];

pub struct Case<'a> {
    pub segment: &'a SegmentReport,
    pub facts: &'a TraceFacts,
}

pub fn all(case: &Case) -> Vec<Finding> {
    let rules = [
        gpu::backlog,
        gpu::contention,
        gpu::late_gpu,
        gpu::idle_wakeup,
        host::cold_start,
        host::slow_call,
        host::profiler,
    ];
    rules.iter().filter_map(|rule| rule(case)).collect()
}

impl Case<'_> {
    /// Where the trace shows the cause, a small loss is worth a finding.
    fn evident(&self, culprit: Culprit) -> Option<&Clue> {
        self.clue(culprit).filter(|clue| clue.time_lost >= Nanos::micros(200))
    }

    /// Where it does not, the loss has to stand out from the jitter of any machine.
    fn costly(&self, culprit: Culprit) -> Option<&Clue> {
        let least = Nanos::millis(1).max(self.segment.duration / 200);
        self.clue(culprit).filter(|clue| clue.launches >= 5 && clue.time_lost >= least)
    }

    fn clue(&self, culprit: Culprit) -> Option<&Clue> {
        self.facts.clues.iter().find(|clue| clue.culprit == culprit)
    }

    /// The worst period in one of these phases.
    fn period(&self, phases: &[Phase]) -> Option<&Period> {
        let fits = |period: &&Period| period.phase.is_some_and(|phase| phases.contains(&phase));
        self.segment.periods.iter().filter(|period| !period.harmless).find(fits)
    }

    fn for_each_idle_launch(&self, loss: Nanos) -> Nanos {
        let overview = &self.facts.overview;
        let behind = overview.backlog.map_or(0, |backlog| backlog.launches);
        loss.scaled((overview.launches - behind) as f64)
    }

    fn lacks_streams(&self) -> bool {
        self.facts.format == Format::NsysCsv
    }

    /// One step lower for a format that could hide another explanation.
    fn as_far_as_seen(&self, confidence: Confidence) -> Confidence {
        match confidence {
            _ if !self.lacks_streams() => confidence,
            Confidence::Confirmed => Confidence::Likely,
            _ => Confidence::Possible,
        }
    }

    fn integrated(&self) -> Option<bool> {
        self.segment.device.as_ref()?.integrated
    }
}

pub fn periodic(period: &Period) -> String {
    let every = period.every_launches.map(|launches| counted(launches, "launch", "launches"));
    let every = every.unwrap_or_else(|| period.period.with_digits(4));
    let place = period.phase.map_or(String::new(), |phase| format!(", {}", phase.in_words()));
    format!("Stalls of {} every {every}{place}", period.stall.with_digits(2))
}

fn launches(clue: &Clue) -> String {
    counted(clue.launches, "launch", "launches")
}

/// Where to look in the profiler.
fn example(clue: &Clue) -> String {
    let worst = &clue.worst;
    let beside = clue.beside.as_deref().map(|what| format!(", during {}", printable(what)));
    format!(
        "The worst waited {} {}{}: {}",
        worst.idle_wait,
        whereabouts(worst),
        beside.unwrap_or_default(),
        launched(worst)
    )
}
