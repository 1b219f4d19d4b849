//! What one rule concludes.

use super::{Fact, Symptom};
use crate::model::{Nanos, Side, Subject};
use crate::report::remedy::Remedy;
use crate::report::{Cause, Confidence, Finding, Process};

pub struct Explanation {
    pub confidence: Confidence,
    pub symptom: Symptom,
    pub time_lost: Option<Nanos>,
    pub processes: Vec<Process>,
    pub facts: Vec<Fact>,
    pub remedy: Remedy,
    /// What it accounts for. Later rules leave that alone, so that lost time counts once.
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
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Impact {
    /// It costs too little to be the news.
    Slight,
    /// It is worth knowing, and costs nothing.
    Harmless,
    Once,
    Recurring,
}

impl Explanation {
    /// Of recurring trouble, with no facts, processes or lost time yet.
    pub fn new(confidence: Confidence, symptom: Symptom, remedy: Remedy) -> Self {
        Self {
            confidence,
            symptom,
            time_lost: None,
            processes: Vec::new(),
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

    pub fn because(mut self, facts: impl IntoIterator<Item = Fact>) -> Self {
        self.facts.extend(facts);
        self
    }

    /// Whether it leaves nothing to look for in these stalls.
    pub fn settles(&self, side: Side) -> bool {
        let enough = if self.needs_culprit { Confidence::Confirmed } else { Confidence::Likely };
        self.confidence >= enough && self.covers.contains(&Loss::Stalls(side))
    }

    pub(super) fn worded(self, cause: Cause, subject: Subject) -> Finding {
        let summary = self.symptom.in_words(subject);
        let evidence = self.facts.iter().map(ToString::to_string);
        Finding {
            cause,
            confidence: self.confidence,
            evidence: evidence.filter(|line| *line != summary).collect(),
            summary,
            time_lost: self.time_lost,
            processes: self.processes,
            fix: self.remedy.fix,
            side_effects: self.remedy.side_effects,
            undo: self.remedy.undo,
        }
    }
}
