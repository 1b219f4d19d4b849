//! How a segment fared against a `--budget`.

use serde::Serialize;

use crate::model::text::grouped;
use crate::model::{Nanos, SegmentId};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct BudgetResult {
    /// Such as "launch.p99.9".
    pub budget: String,
    /// Absent when the run has no segment.
    pub segment: Option<SegmentId>,
    #[serde(flatten)]
    pub amounts: Amounts,
    pub status: Status,
    pub samples: u64,
    pub samples_needed: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Amounts {
    Times {
        #[serde(rename = "limit_ns")]
        limit: Nanos,
        #[serde(rename = "value_ns")]
        value: Option<Nanos>,
    },
    Counts {
        limit: u64,
        value: Option<u64>,
    },
}

/// Only `Met` is a pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Met,
    Exceeded,
    TooFewSamples,
    NotMeasured,
    /// The figure is that of a launch which has no end.
    Unfinished,
    /// It is not seen to be exceeded, but the source's times cannot be trusted.
    Doubtful,
    /// Within the limit so far, but the run ended before its time.
    CutShort,
}

impl BudgetResult {
    pub fn in_words(&self, name_segment: bool) -> String {
        let (limit, value) = match self.amounts {
            Amounts::Times { limit, value } => {
                // Two times that differ must not read the same.
                let alike = value.is_some_and(|value| value.to_string() == limit.to_string());
                let digits = if alike && value != Some(limit) { 7 } else { 3 };
                (limit.to_string(), value.map(|value| value.with_digits(digits)))
            }
            Amounts::Counts { limit, value } => (grouped(limit), value.map(grouped)),
        };
        let value = value.unwrap_or_default();
        let place = self.segment.filter(|_| name_segment).map(|id| format!(" in segment {}", id.0));
        let name = format!("{}{}", self.budget, place.unwrap_or_default());
        match self.status {
            Status::Met => format!("met: {name} is {value}, within {limit}"),
            Status::Exceeded => format!("EXCEEDED: {name} is {value}, over {limit}"),
            Status::TooFewSamples => format!(
                "NOT MET: too few samples for {name}, {} of the {} that it needs; measure for longer",
                grouped(self.samples),
                grouped(self.samples_needed)
            ),
            Status::CutShort => format!(
                "NOT MET: {name} is {value}, within {limit}, but the run was cut short; run it again"
            ),
            Status::Doubtful => {
                format!("NOT MET: the times behind {name} are in doubt; see the verdict")
            }
            Status::Unfinished => {
                format!("NOT MET: {name} is unknown, because some launches never finished")
            }
            Status::NotMeasured if matches!(self.amounts, Amounts::Counts { .. }) => {
                format!("NOT MET: {name} was not measured; add --deadline TIME")
            }
            Status::NotMeasured => {
                format!("NOT MET: {name} was not measured; the source lacks its instants")
            }
        }
    }
}
