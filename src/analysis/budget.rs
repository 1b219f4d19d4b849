//! Limits that a run must keep.

use std::fmt;
use std::str::FromStr;

use crate::model::plausibility::{Doubt, Flaw};
use crate::model::{Metric, Nanos};
use crate::report::budget::{Amounts, BudgetResult, Status};
use crate::report::{Figure, Report, SegmentReport};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Budget {
    Time(Metric, Figure, Nanos),
    Stalls(u64),
    Misses(u64),
}

impl Budget {
    /// One result for each segment.
    pub fn judge(self, report: &Report) -> Vec<BudgetResult> {
        if report.segments.is_empty() {
            return vec![BudgetResult { segment: None, ..self.of(&SegmentReport::default()) }];
        }
        report.segments.iter().map(|segment| self.of(segment)).collect()
    }

    pub(super) fn of(self, segment: &SegmentReport) -> BudgetResult {
        let counts = |limit, value: Option<u64>| {
            (Amounts::Counts { limit, value }, value.map(|value| value <= limit))
        };
        let (mut samples, mut samples_needed) = (segment.samples, 1);
        let mut endless = false;
        let (amounts, kept) = match self {
            Self::Time(metric, figure, limit) => {
                (samples, samples_needed) = (segment.samples_of(metric), figure.needs());
                let mut value = segment.figure(metric, figure);
                match value.and(segment.detail.with_unfinished.get(&(metric, figure))) {
                    Some(Some(higher)) => value = Some(*higher),
                    Some(None) => (endless, value) = (true, value.filter(|&known| known > limit)),
                    None => {}
                }
                let value = value.max(hung(segment, metric, figure));
                (Amounts::Times { limit, value }, value.map(|value| value <= limit))
            }
            Self::Stalls(limit) => {
                samples_needed = super::stalls::FEWEST_ROUNDS as u64;
                counts(limit, segment.stalls.threshold.map(|_| segment.stalls.count))
            }
            Self::Misses(limit) => {
                let judged = segment.deadline.filter(|deadline| deadline.cycles > 0);
                counts(limit, judged.map(|deadline| deadline.misses))
            }
        };
        let lacking = match self {
            Self::Time(metric, ..) => !segment.metrics.contains_key(&metric),
            Self::Stalls(_) => false,
            Self::Misses(_) => segment.deadline.is_none(),
        };
        let survives = |doubt: &Doubt| match (amounts, doubt.error) {
            (Amounts::Times { limit, value: Some(value) }, Some(error)) => value + error <= limit,
            _ => false,
        };
        let status = match kept {
            Some(true) | None if endless => Status::Unfinished,
            Some(true) if !segment.doubts.iter().all(survives) => Status::Doubtful,
            Some(true) => Status::Met,
            Some(false) => Status::Exceeded,
            None if lacking && segment.doubts.iter().any(|it| it.flaw == Flaw::GpuClock) => {
                Status::Doubtful
            }
            None if lacking && segment.samples > 0 => Status::NotMeasured,
            None => Status::TooFewSamples,
        };
        let (budget, segment) = (self.to_string(), Some(segment.id));
        BudgetResult { budget, segment, amounts, status, samples, samples_needed }
    }
}

/// A launch that never came back has no sample, yet it is the maximum.
fn hung(segment: &SegmentReport, metric: Metric, figure: Figure) -> Option<Nanos> {
    let blocked = segment.blocked.filter(|_| figure == Figure::Max)?;
    let (inside, around) = (blocked.phase.metric().bounds(), metric.bounds());
    (around.0 <= inside.0 && inside.1 <= around.1).then_some(blocked.so_far)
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
    use crate::model::{Moment, Phase};
    use crate::report::Blocked;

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

    #[test]
    fn a_launch_that_never_came_back_breaks_the_maximum() {
        let blocked = Blocked { since: Moment(0), so_far: Nanos::secs(3), phase: Phase::Queue };
        let segment = SegmentReport { blocked: Some(blocked), ..SegmentReport::default() };
        let status = |metric| Budget::Time(metric, Figure::Max, Nanos::secs(1)).of(&segment).status;
        assert_eq!(status(Metric::Launch), Status::Exceeded);
        assert_eq!(status(Metric::Call), Status::TooFewSamples);
    }
}
