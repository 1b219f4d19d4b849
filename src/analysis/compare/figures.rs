//! Compares medians and tails.

use strum::VariantArray;

use super::{Change, direction};
use crate::analysis::order::quantile;
use crate::model::{Metric, Nanos, Phase};
use crate::report::compare::{Pair, Verdict};
use crate::report::{Figure, SegmentReport, Span};

/// The ratio up to which two quiet runs differ, and the one from which a change counts.
struct Noise {
    same: f64,
    decisive: f64,
}

const MEDIAN: Noise = Noise { same: 1.2, decisive: 1.4 };
/// Long, steady work takes the same time in every run, unlike a launch.
const STEADY_MEDIAN: Noise = Noise { same: 1.05, decisive: 1.1 };
/// A host's own speed moves a launch by less than this from one run to the next.
const BEYOND_THE_HOST: Nanos = Nanos::micros(100);
const TAIL: Noise = Noise { same: 2.5, decisive: 4.0 };
/// Less than this is within the error of the GPU's clock.
const SMALLEST: Nanos = Nanos::micros(1);
const FEWEST_FOR_A_MEDIAN: u64 = 30;
/// Ten samples then lie beyond it.
const FEWEST_FOR_A_TAIL: u64 = 1_000;

/// What both runs have figures of.
#[derive(Clone, Copy, PartialEq)]
enum Quantity {
    Metric(Metric),
    Span(Span, Span),
}

impl Quantity {
    fn pair(self, a: &SegmentReport, b: &SegmentReport, figure: Figure) -> Option<Pair> {
        let (name, a, b) = match self {
            Self::Metric(one) => (one.to_string(), a.figure(one, figure), b.figure(one, figure)),
            Self::Span(a, b) => (Span::NAME.to_owned(), a.figure(figure), b.figure(figure)),
        };
        Some(Pair { figure: format!("{name}.{figure}"), a: a?, b: b?, verdict: None })
    }

    fn samples(self, a: &SegmentReport, b: &SegmentReport) -> u64 {
        match self {
            Self::Metric(metric) => a.samples_of(metric).min(b.samples_of(metric)),
            Self::Span(a, b) => a.samples.min(b.samples),
        }
    }
}

/// The figures to show, and the verdicts on the medians and on the tails.
pub fn judge(a: &SegmentReport, b: &SegmentReport) -> (Vec<Pair>, Vec<Change>, Vec<Change>) {
    let shared = |metric: Metric| {
        let both = a.metrics.contains_key(&metric) && b.metrics.contains_key(&metric);
        both.then_some(Quantity::Metric(metric))
    };
    let phases: Vec<_> = Phase::VARIANTS.iter().filter_map(|one| shared(one.metric())).collect();
    let span = a.span.zip(b.span).filter(|(a, b)| (a.from, a.to) == (b.from, b.to));
    let mut headlines: Vec<_> =
        [Metric::Launch, Metric::Total].into_iter().filter_map(shared).collect();
    headlines.extend(span.map(|(a, b)| Quantity::Span(a, b)));
    if headlines.is_empty() {
        headlines.clone_from(&phases);
    }
    let (mut pairs, mut medians, mut tails) = (Vec::new(), Vec::new(), Vec::new());
    for &quantity in &headlines {
        let (samples, pair) = (quantity.samples(a, b), |figure| quantity.pair(a, b, figure));
        if let Some(mut median) = pair(Figure::P50) {
            let holds = samples >= FEWEST_FOR_A_MEDIAN && !baselines_overlap(a, b);
            let apart = lie_apart(pair, a.detail.resolution.max(b.detail.resolution)) == Some(true);
            medians.push(rate(&mut median, if apart { &STEADY_MEDIAN } else { &MEDIAN }, holds));
            pairs.push(median);
        }
        if let Some(mut tail) = pair(Figure::P99) {
            let (worse, p99) = if tail.b > tail.a { (b, tail.b) } else { (a, tail.a) };
            let holds = samples >= FEWEST_FOR_A_TAIL && !is_one_bad_spell(worse, p99);
            tails.push(rate(&mut tail, &TAIL, holds));
            pairs.push(tail);
        }
        pairs.extend([Figure::P99_9, Figure::Max].into_iter().filter_map(pair));
    }
    let others = phases.iter().filter(|phase| !headlines.contains(phase));
    pairs.extend(others.filter_map(|phase| phase.pair(a, b, Figure::P50)));
    (pairs, medians, tails)
}

fn rate(pair: &mut Pair, noise: &Noise, holds: bool) -> Change {
    let (low, high) = (pair.a.min(pair.b), pair.a.max(pair.b));
    let (changed, verb) = direction(pair.b > pair.a);
    let verdict = match high.as_f64() / low.as_f64().max(1.0) {
        ratio if ratio <= noise.same || high - low < SMALLEST => Verdict::Same,
        ratio if ratio >= noise.decisive && holds => changed,
        _ => Verdict::Inconclusive,
    };
    pair.verdict = Some(verdict);
    let reason =
        format!("{} {verb} from {} to {}", pair.figure.replacen('.', " ", 1), pair.a, pair.b);
    Change { verdict, reason, size: high - low }
}

/// Whether the medians differ by far more than either run varies.
fn lie_apart(pair: impl Fn(Figure) -> Option<Pair>, resolution: Nanos) -> Option<bool> {
    let (median, p90) = (pair(Figure::P50)?, pair(Figure::P90)?);
    let spread = (p90.a - median.a).max(p90.b - median.b).max(resolution);
    Some(median.a.max(median.b) - median.a.min(median.b) > BEYOND_THE_HOST.max(spread * 2))
}

/// Whether the baselines wander so much within the runs that their middle halves overlap.
fn baselines_overlap(a: &SegmentReport, b: &SegmentReport) -> bool {
    let middle_half = |run: &SegmentReport| {
        let mut usual: Vec<Nanos> = run.detail.bins.iter().filter_map(|one| one.usual).collect();
        let (low, high) = (quantile(&mut usual, 0.25)?, quantile(&mut usual, 0.75)?);
        Some((low, high, high > low.scaled(MEDIAN.same)))
    };
    // A trace's baseline leaves out backlog, and so says nothing about its median.
    let loops = a.subject.repeats_one_workload() && b.subject.repeats_one_workload();
    match (middle_half(a), middle_half(b)) {
        (Some(a), Some(b)) if loops => (a.2 || b.2) && a.0 <= b.1 && b.0 <= a.1,
        _ => false,
    }
}

/// Whether the tail is made of stalls that all came within a small part of the run.
fn is_one_bad_spell(run: &SegmentReport, p99: Nanos) -> bool {
    let mut lost: Vec<Nanos> = run.detail.bins.iter().map(|one| one.time_lost).collect();
    let total = run.stalls.time_lost;
    lost.sort_unstable_by_key(|&lost| std::cmp::Reverse(lost));
    let worst: Nanos = lost.iter().take(lost.len() / 5).copied().sum();
    run.stalls.threshold.is_some_and(|threshold| p99 > threshold) && worst > total.scaled(0.7)
}
