//! Among several runs or ranks, finds the few that are unlike the rest.

use crate::analysis::statistics::median;
use crate::model::{Metric, Nanos};
use crate::report::files::{FileReport, Measure, OddOne, Survey, rows};
use crate::report::{Figure, SegmentReport};

/// So many times the median distance from the middle is far outside the others' scatter.
const SCATTERS: f64 = 5.0;
/// Below this, a time is a bare launch, whose quiet runs differ by 20% and by 2.5 times in the tail.
const BARE_LAUNCH: Nanos = Nanos::micros(100);
/// Shares of lost time are compared as if each run had lost this much more, so that 0 has a ratio.
const HARMLESS_LOSS: f64 = 0.002;

pub fn survey(files: &[FileReport]) -> Survey {
    let all_have = |metric: &Metric| rows(files).all(|(_, it)| it.metrics.contains_key(metric));
    let metric = [Metric::Total, Metric::Launch].into_iter().find(all_have);
    let times = [Figure::P50, Figure::P99].map(|figure| Some(Measure::Time(metric?, figure)));
    let mut survey = Survey { metric, odd: Vec::new(), divided_by: None };
    for measure in times.into_iter().flatten().chain([Measure::Lost]) {
        let (unlike, compared) = unlike_the_rest(files, measure);
        if compared >= 3 && unlike.len() * 2 < compared {
            let is_new = |new: &OddOne| {
                !survey.odd.iter().any(|old| (old.index, old.segment) == (new.index, new.segment))
            };
            let new: Vec<_> = unlike.into_iter().filter(is_new).collect();
            survey.odd.extend(new);
        } else if !unlike.is_empty() {
            survey.divided_by.get_or_insert(measure);
        }
    }
    if survey.odd.len() * 2 >= rows(files).count() {
        survey.divided_by = survey.odd.drain(..).next().map(|first| first.measure);
    }
    survey
}

/// The segments that stand out, the farthest first, and how many were compared.
fn unlike_the_rest(files: &[FileReport], measure: Measure) -> (Vec<OddOne>, usize) {
    // Ratios are compared as whole thousandths of their logarithm, which can be sorted.
    let floor = if measure == Measure::Lost { HARMLESS_LOSS } else { 1.0 };
    let scale = |value: f64| ((value + floor).ln() * 1e3) as i64;
    let values: Vec<_> =
        rows(files).filter_map(|(index, it)| Some((index, it, value(it, measure)?))).collect();
    let Some(middle) = median(values.iter().map(|it| scale(it.2))) else { return (Vec::new(), 0) };
    let others = values.iter().map(|it| it.2).find(|&it| scale(it) == middle).unwrap_or(0.0);
    let distance = |value: f64| (scale(value) - middle).abs();
    let scatter = median(values.iter().map(|it| distance(it.2))).unwrap_or(0) as f64;
    let least_ratio: f64 = match (measure, others < BARE_LAUNCH.as_f64()) {
        (Measure::Time(_, Figure::P50), true) => 1.2,
        (Measure::Time(_, Figure::P50), false) => 1.05,
        (Measure::Time(..), true) => 2.5,
        (Measure::Time(..), false) => 1.3,
        (Measure::Lost, _) => 3.0,
    };
    let is_far = |value: f64, limit: f64| distance(value) as f64 > limit;
    let least = least_ratio.ln() * 1e3;
    let mut unlike: Vec<_> =
        values.iter().filter(|it| is_far(it.2, least.max(SCATTERS * scatter))).collect();
    if unlike.is_empty() && values.iter().any(|it| is_far(it.2, least)) {
        // They differ, but so widely that none stands out.
        unlike = values.iter().collect();
    }
    unlike.sort_by_key(|it| -distance(it.2));
    let difference = |&(index, segment, value): &(usize, &SegmentReport, f64)| {
        let file = files[index].file.clone();
        OddOne { index, file, segment: segment.id, measure, value, others }
    };
    (unlike.into_iter().map(difference).collect(), values.len())
}

fn value(segment: &SegmentReport, measure: Measure) -> Option<f64> {
    match measure {
        Measure::Time(metric, figure) => segment.figure(metric, figure).map(Nanos::as_f64),
        Measure::Lost => segment.stalls.threshold.map(|_| segment.share_lost()),
    }
}
