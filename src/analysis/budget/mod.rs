//! Judges segments by the limits that they must keep.
//!
//! A budget is met only if it would be met whatever the data held that was dropped, left out or
//! never seen. So losing data can turn a failure into doubt, but never into a pass.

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
    let judged = report.segments.iter().map(|segment| judge_segment(budget, segment));
    judged
        .map(|result| match report.missing.first() {
            Some(what) if result.status == Status::Met => {
                BudgetResult { status: Status::Doubtful, doubt: Some(what.clone()), ..result }
            }
            _ => result,
        })
        .collect()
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
    let doubt = loss_that_matters(budget, segment).filter(|_| kept == Some(true) && !endless);
    let status = match kept {
        Some(false) => Status::Exceeded,
        _ if endless => Status::Unfinished,
        Some(true) if doubt.is_none() && segment.doubts.iter().all(survives) => Status::Met,
        Some(true) => Status::Doubtful,
        None if !measured && bad_clock => Status::Doubtful,
        None if !measured && segment.samples > 0 => Status::NotMeasured,
        None => Status::TooFewSamples,
    };
    let (budget, segment) = (budget.to_string(), Some(segment.id));
    BudgetResult { budget, segment, amounts, status, samples, samples_needed, doubt }
}

/// A clause on what the segment lacks, if that could have broken the budget.
fn loss_that_matters(budget: Budget, segment: &SegmentReport) -> Option<String> {
    // Nobody knows how many cycles a stop would have gone on to cost.
    if segment.stopped.is_some() {
        return Some("the loop stopped".to_owned());
    }
    // Failed cycles count as misses, and have no times.
    if let Some(failed) = segment.failed_cycles.first()
        && !matches!(budget, Budget::Misses(_))
    {
        return Some(failed.to_string());
    }
    let dropped = segment.dropped;
    let lost = dropped.saturating_add(segment.unfinished);
    let is_safe = match budget {
        Budget::Time(metric, figure, limit) => {
            let worst = segment.detail.budgeted_at_worst.get(&(metric, figure));
            worst.is_some_and(|&worst| worst <= limit)
        }
        Budget::Stalls(limit) => segment.stalls.count.saturating_add(lost) <= limit,
        // One cycle that is slow enough makes any number of others miss.
        Budget::Misses(_) => lost == 0,
    };
    (!is_safe).then(|| match dropped {
        0 => "some samples lack the instants that it needs".to_owned(),
        _ => format!("gpulat fell behind and dropped {}", segment.subject.counted(dropped)),
    })
}

/// A launch that never came back has no sample, yet it is the maximum.
fn hung(segment: &SegmentReport, metric: Metric, figure: Figure) -> Option<Nanos> {
    let blocked = segment.blocked.filter(|_| figure == Figure::Max)?;
    let (inside, around) = (blocked.phase.metric().bounds(), metric.bounds());
    (around.0 <= inside.0 && inside.1 <= around.1).then_some(blocked.so_far)
}

#[cfg(test)]
mod tests;
