//! What one rule concludes.

use super::Symptom;
use crate::model::{Nanos, Side};
use crate::report::code::Code;
use crate::report::kernels::BlamedKernel;
use crate::report::remedy::Remedy;
use crate::report::{Cause, Confidence, Finding, Process};

pub struct Explanation {
    pub confidence: Confidence,
    pub symptom: Symptom,
    pub time_lost: Option<Nanos>,
    pub processes: Vec<Process>,
    pub code: Vec<Code>,
    pub kernels: Vec<BlamedKernel>,
    /// The evidence, a line each.
    pub facts: Vec<String>,
    pub remedy: Remedy,
    /// What it accounts for. Later rules need more than the timings to claim any of it too.
    pub covers: Vec<Loss>,
    pub impact: Impact,
    /// The cause is a whole class, so the search goes on until the culprit is confirmed.
    pub needs_culprit: bool,
}

/// A part of the lost time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loss {
    Stalls(Side),
    /// The wait for the GPU that most samples have.
    UsualWait,
    /// The lasting change of the usual cycle.
    Shift,
    /// The time in which a thread was kept off its core.
    Core,
    /// Nearly all the waits for the GPU, which were for the program's own work.
    OwnWork,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Impact {
    /// It costs too little to be the news.
    Slight,
    /// It is worth knowing, and costs nothing.
    Harmless,
    Once,
    Recurring,
    /// The loop does not do its work at all.
    Fatal,
}

impl Explanation {
    /// Of recurring trouble, with no facts, processes or lost time yet.
    pub fn new(confidence: Confidence, symptom: impl Into<Symptom>, remedy: Remedy) -> Self {
        Self {
            confidence,
            symptom: symptom.into(),
            time_lost: None,
            processes: Vec::new(),
            code: Vec::new(),
            kernels: Vec::new(),
            facts: Vec::new(),
            remedy,
            covers: Vec::new(),
            impact: Impact::Recurring,
            needs_culprit: false,
        }
    }

    pub fn losing(self, time: Nanos) -> Self {
        Self { time_lost: Some(time), ..self }
    }

    pub fn covering(self, losses: impl IntoIterator<Item = Loss>) -> Self {
        Self { covers: losses.into_iter().collect(), ..self }
    }

    pub fn fact(self, fact: impl ToString) -> Self {
        self.facts([fact])
    }

    pub fn facts(mut self, facts: impl IntoIterator<Item: ToString>) -> Self {
        self.facts.extend(facts.into_iter().map(|fact| fact.to_string()));
        self
    }

    /// Whether it leaves nothing to look for in these stalls.
    pub fn settles(&self, side: Side) -> bool {
        let enough = if self.needs_culprit { Confidence::Confirmed } else { Confidence::Likely };
        self.confidence >= enough && self.covers.contains(&Loss::Stalls(side))
    }

    pub(super) fn worded(self, cause: Cause) -> Finding {
        let summary = self.symptom.to_string();
        Finding {
            cause,
            confidence: self.confidence,
            evidence: self.facts.into_iter().filter(|line| *line != summary).collect(),
            summary,
            time_lost: self.time_lost,
            processes: self.processes,
            code: self.code,
            kernels: self.kernels,
            fix: self.remedy.fix,
            side_effects: self.remedy.side_effects,
            undo: self.remedy.undo,
        }
    }
}
