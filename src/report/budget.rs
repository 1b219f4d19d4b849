//! A `--budget`, and how a segment fared against it.

use std::fmt;
use std::str::FromStr;

use serde::Serialize;

use super::Figure;
use crate::model::text::grouped;
use crate::model::{Metric, Nanos, SegmentId};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Budget {
    Time(Metric, Figure, Nanos),
    Stalls(u64),
    Misses(u64),
}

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
    /// What is lost that could have broken it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub doubt: Option<String>,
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
    /// It is not seen to be exceeded, but the source's times cannot be trusted, or some are lost.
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
            Status::Doubtful => match &self.doubt {
                Some(doubt) => {
                    format!("NOT MET: {name} is {value}, within {limit}, but in doubt: {doubt}")
                }
                None => format!("NOT MET: the times behind {name} are in doubt; see the verdict"),
            },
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

/// Its name, without the limit.
impl fmt::Display for Budget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Time(metric, figure, _) => write!(f, "{metric}.{figure}"),
            Self::Stalls(_) => f.write_str("stalls.count"),
            Self::Misses(_) => f.write_str("deadline.misses"),
        }
    }
}

impl FromStr for Budget {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let form = "give METRIC.FIGURE=LIMIT, such as launch.p99.9=100us";
        let text = text.to_lowercase();
        let (name, limit) = text.split_once('=').ok_or(form)?;
        let count = || limit.trim().parse().map_err(|_| format!("give a count, such as {name}=0"));
        match name.trim().split_once('.').ok_or(form)? {
            ("stalls", "count") => Ok(Self::Stalls(count()?)),
            ("deadline", "misses") => Ok(Self::Misses(count()?)),
            (metric, figure) => {
                let metric = metric.parse().map_err(|_| {
                    format!(
                        "'{metric}' is no metric: give launch, total, wake, call, queue, exec or \
                         notify, or a limit for stalls.count or deadline.misses"
                    )
                })?;
                Ok(Self::Time(metric, figure.parse()?, limit.parse()?))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn budgets_parse_and_keep_their_names() {
        let budget: Budget = "launch.p99.9=100us".parse().unwrap();
        assert_eq!(budget, Budget::Time(Metric::Launch, Figure::P99_9, Nanos::micros(100)));
        assert_eq!("Total.p99_99 = 1ms".parse::<Budget>().unwrap().to_string(), "total.p99.99");
        assert_eq!("stalls.count=0".parse(), Ok(Budget::Stalls(0)));
        let bad = ["launch=1ms", "launch.p99", "lunch.max=1ms", "launch.p999=1ms", "call.max=5"];
        for bad in bad.into_iter().chain(["launch.pnan=1ms", "stalls.count=1ms"]) {
            assert!(bad.parse::<Budget>().is_err(), "{bad}");
        }
    }
}
