//! What the rules conclude, and the words that they share: the verdict, advice and common evidence.
//!
//! Analysis fills an [`Assessment`], and [`Assessment::worded`] turns it into the [`Diagnosis`]
//! that users read.

mod advice;
mod explanation;
mod fact;
mod phrases;
mod reference;
mod symptom;
mod verdict;

pub use self::advice::{Cleared, NextStep};
pub use self::explanation::{Explanation, Impact, Loss};
pub use self::fact::Fact;
pub use self::phrases::{HowOften, Place, Processes, Rhythm, Waking};
pub use self::reference::{Normality, ReferenceFigure, Standing};
pub use self::symptom::{Symptom, own_rhythm_note};
pub use self::verdict::Headline;
use super::{Cause, Diagnosis, SegmentReport, Status};

pub struct Assessment {
    /// Worst first.
    pub explanations: Vec<(Cause, Explanation)>,
    /// The worst trouble, whether or not a rule explains it.
    pub headline: Option<Headline>,
    pub normality: Option<Normality>,
    pub cleared: Vec<Cleared>,
    pub steps: Vec<NextStep>,
    /// The probe's rate, if it is too low for an absence of stalls to mean much.
    pub sparse_rate: Option<f64>,
}

impl Assessment {
    pub fn worded(self, segment: &SegmentReport) -> Diagnosis {
        let alarm = verdict::alarm(segment, &self).map(|alarm| (Status::Trouble, alarm));
        let (status, verdict) = alarm.unwrap_or_else(|| verdict::quiet(segment, self.sparse_rate));
        let (status, verdict) = verdict::qualified(segment, status, verdict);
        let findings = self.explanations.into_iter();
        Diagnosis {
            verdict,
            status,
            findings: findings.map(|(cause, one)| one.worded(cause)).collect(),
            baseline: self.normality.as_ref().map(ToString::to_string),
            ruled_out: self.cleared.iter().map(ToString::to_string).collect(),
            next_steps: self.steps.iter().map(ToString::to_string).collect(),
        }
    }
}
