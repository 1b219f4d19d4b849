//! What happens: the first sentence of a finding, and the heart of the verdict.

use std::fmt::{self, Display, Formatter};

use itertools::Itertools;

use super::phrases::{Place, Rhythm, at};
use crate::model::Reason;
use crate::model::text::grouped;
use crate::model::trace::LateLaunches;
use crate::model::{Nanos, Subject};
use crate::report::Period;

#[derive(Clone)]
pub enum Symptom {
    /// Worst first.
    Periodic(Vec<Rhythm>, Option<Place>),
    /// The sizes are the time lost, beyond the usual.
    Stalls { count: u64, shortest: Nanos, longest: Nanos, place: Option<Place> },
    /// The level moved. In the verdict, `instead_of_the_shift` replaces the clause that says so.
    Shift { summary: String, instead_of_the_shift: String },
    /// Anything else, in the words of the rule that found it.
    Other(String),
}

impl Symptom {
    pub fn of_period(period: &Period, subject: Subject) -> Self {
        Self::Periodic(vec![Rhythm::of(period, subject)], period.phase.map(Place::Phase))
    }

    pub fn of_late(late: &LateLaunches) -> Self {
        let (launches, wait) = (Subject::Trace.counted(late.launches), late.typical.with_digits(2));
        Self::Other(format!("{launches} waited about {wait} {}", why(late.reason)))
    }
}

impl From<String> for Symptom {
    fn from(words: String) -> Self {
        Self::Other(words)
    }
}

impl Display for Symptom {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match *self {
            Self::Periodic(ref rhythms, place) => {
                write!(f, "Stalls {}{}", rhythms.iter().join(" and "), at(place))
            }
            Self::Stalls { count: 1, longest, place, .. } => {
                write!(f, "One stall of {}{}", longest.with_digits(2), at(place))
            }
            Self::Stalls { count, shortest, longest, place } => {
                let (shortest, longest) = (shortest.with_digits(2), longest.with_digits(2));
                let from = if shortest == longest { String::new() } else { shortest + " to " };
                write!(f, "{} stalls of {from}{longest}{}", grouped(count), at(place))
            }
            Self::Shift { summary: ref words, .. } | Self::Other(ref words) => f.write_str(words),
        }
    }
}

/// For a period that is left out because it equals the step of a traced program.
pub fn own_rhythm_note(period: &Period) -> String {
    let stalls = Symptom::of_period(period, Subject::Trace);
    format!(
        "{stalls}. That is the rhythm of the program's own loop, so it is not listed as a period."
    )
}

/// A traced launch can be described more closely than a cycle.
fn why(reason: Reason) -> &'static str {
    match reason {
        Reason::OtherAllocation => "while another thread allocated or freed memory",
        Reason::OtherLoad => "while another thread loaded code",
        Reason::SlowCall => "in the call, with nothing in the trace to say why",
        Reason::GpuWait => "for an idle GPU",
        other => other.in_words(),
    }
}
