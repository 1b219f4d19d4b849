//! How a loop kept time, and the sentences about a rate that changed or was not kept.

use serde::Serialize;

use super::SegmentReport;
use crate::model::Moment;
use crate::model::program::Pace;
use crate::model::text::{counted, hertz};

/// A loop's pace from one moment on.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct PaceChange {
    #[serde(rename = "at_ns")]
    pub at: Moment,
    #[serde(flatten)]
    pub pace: Pace,
}

impl SegmentReport {
    /// A clause for the verdict, if the loop does not keep its period or has changed its rate.
    pub fn pace_in_words(&self) -> Option<String> {
        let first = self.paces.first()?.pace;
        if let Some(expected) = first.expected {
            let runs = match first.period {
                Some(period) => format!("it runs every {period}"),
                None => "it has no steady rate".to_owned(),
            };
            return Some(format!("The loop does not keep the period of {expected}: {runs}"));
        }
        let is_timed = |pace: Pace| pace.kind.has_timer();
        let mut changes = self.paces.windows(2).filter(|pair| {
            is_timed(pair[0].pace) && is_timed(pair[1].pace) || pair[1].pace.expected.is_some()
        });
        let pair = changes.next()?;
        let (before, after) = (pair[0].pace, pair[1].pace);
        let from = after.expected.or(before.period)?;
        let change = match after.period {
            Some(to) if to > from => format!("fell from {} to {}", hertz(from), hertz(to)),
            Some(to) => format!("rose from {} to {}", hertz(from), hertz(to)),
            None => format!("fell below {}", hertz(from)),
        };
        let more = match changes.count() as u64 {
            0 => String::new(),
            more => format!(", and changed {}", counted(more, "more time", "more times")),
        };
        Some(format!("The rate {change} at {}{more}", self.about(pair[1].at)))
    }

    pub fn note_on_absences(&self) -> Option<String> {
        let absent = self.absent.filter(|&count| count > 0)?;
        Some(format!("{} fell due and never ran.", counted(absent, "cycle", "cycles")))
    }
}
