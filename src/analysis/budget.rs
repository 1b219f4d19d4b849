//! Judges segments by the limits that they must keep.

use super::stalls::FEWEST_ROUNDS;
use crate::model::plausibility::{Doubt, Flaw};
use crate::model::{Metric, Nanos};
use crate::report::budget::{Amounts, Budget, BudgetResult, Status};
use crate::report::{Budgeted, Figure, Report, SegmentReport};

/// One result for each segment. The report's `Options` must have had this budget.
pub fn judge(budget: Budget, report: &Report) -> Vec<BudgetResult> {
    if report.segments.is_empty() {
        let nothing = judge_segment(budget, &SegmentReport::default());
        return vec![BudgetResult { segment: None, ..nothing }];
    }
    report.segments.iter().map(|segment| judge_segment(budget, segment)).collect()
}

pub(super) fn judge_segment(budget: Budget, segment: &SegmentReport) -> BudgetResult {
    let (mut samples, mut samples_needed) = (segment.samples, 1);
    let (mut measured, mut endless) = (true, false);
    let amounts = match budget {
        Budget::Time(metric, figure, limit) => {
            (samples, samples_needed) = (segment.samples_of(metric), figure.needs());
            measured = segment.metrics.contains_key(&metric);
            let known = segment.detail.budgeted.get(&(metric, figure)).copied();
            let known = known.filter(|_| measured && samples >= samples_needed);
            endless = matches!(known, Some(Budgeted::AtLeast(_)));
            let value = known.and_then(|known| match known {
                Budgeted::Exactly(value) => Some(value),
                Budgeted::AtLeast(value) => (value > limit).then_some(value),
            });
            Amounts::Times { limit, value: value.max(hung(segment, metric, figure)) }
        }
        Budget::Stalls(limit) => {
            samples_needed = FEWEST_ROUNDS as u64;
            Amounts::Counts {
                limit,
                value: segment
                    .stalls
                    .threshold
                    .map(|_| segment.stalls.count.max(segment.detail.stalled_steps)),
            }
        }
        Budget::Misses(limit) => {
            measured = segment.deadline.is_some();
            let judged = segment.deadline.filter(|deadline| deadline.cycles > 0);
            Amounts::Counts { limit, value: judged.map(|deadline| deadline.misses) }
        }
    };
    let kept = match amounts {
        Amounts::Times { limit, value } => value.map(|value| value <= limit),
        Amounts::Counts { limit, value } => value.map(|value| value <= limit),
    };
    let survives = |doubt: &Doubt| match (amounts, doubt.error) {
        (Amounts::Times { limit, value: Some(value) }, Some(error)) => value + error <= limit,
        _ => false,
    };
    let bad_clock = segment.doubts.iter().any(|doubt| doubt.flaw == Flaw::GpuClock);
    let status = match kept {
        Some(false) => Status::Exceeded,
        _ if endless => Status::Unfinished,
        Some(true) if segment.doubts.iter().all(survives) => Status::Met,
        Some(true) => Status::Doubtful,
        None if !measured && bad_clock => Status::Doubtful,
        None if !measured && segment.samples > 0 => Status::NotMeasured,
        None => Status::TooFewSamples,
    };
    let (budget, segment) = (budget.to_string(), Some(segment.id));
    BudgetResult { budget, segment, amounts, status, samples, samples_needed }
}

/// A launch that never came back has no sample, yet it is the maximum.
fn hung(segment: &SegmentReport, metric: Metric, figure: Figure) -> Option<Nanos> {
    let blocked = segment.blocked.filter(|_| figure == Figure::Max)?;
    let (inside, around) = (blocked.phase.metric().bounds(), metric.bounds());
    (around.0 <= inside.0 && inside.1 <= around.1).then_some(blocked.so_far)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Moment, Phase};
    use crate::report::Blocked;

    #[test]
    fn a_launch_that_never_came_back_breaks_the_maximum() {
        let blocked = Blocked { since: Moment(0), so_far: Nanos::secs(3), phase: Phase::Queue };
        let segment = SegmentReport { blocked: Some(blocked), ..SegmentReport::default() };
        let status = |metric| {
            judge_segment(Budget::Time(metric, Figure::Max, Nanos::secs(1)), &segment).status
        };
        assert_eq!(status(Metric::Launch), Status::Exceeded);
        assert_eq!(status(Metric::Call), Status::TooFewSamples);
    }
}
