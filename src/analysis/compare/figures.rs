//! Compares the distributions, by their medians, p90 and p99.

use itertools::Itertools;
use strum::VariantArray;

use super::{Change, direction, noise};
use crate::analysis::statistics::{percentile, quantiles};
use crate::model::{Metric, Nanos, Phase};
use crate::report::compare::{Pair, Reason, Verdict, Which};
use crate::report::{Figure, SegmentReport, Span};

/// Each with the samples that it needs to decide: ten beyond it, or more.
const JUDGED: [(Figure, u64); 3] = [(Figure::P50, 30), (Figure::P90, 100), (Figure::P99, 1_000)];
const FEWEST_STEPS: usize = 5;
/// The most by which the runs' own scatter widens what counts as the same, as a share.
const MOST_SCATTER: f64 = 0.15;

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

    fn confidence_interval(self, run: &SegmentReport, figure: Figure) -> Option<(Nanos, Nanos)> {
        let Self::Metric(metric) = self else { return None };
        run.detail.confidence_intervals.get(&(metric, figure)).copied()
    }

    fn samples(self, a: &SegmentReport, b: &SegmentReport) -> u64 {
        match self {
            Self::Metric(metric) => a.samples_of(metric).min(b.samples_of(metric)),
            Self::Span(a, b) => a.samples.min(b.samples),
        }
    }
}

#[derive(Default)]
pub struct FigureChanges {
    /// Those that are judged, and those that are only shown.
    pub pairs: Vec<Pair>,
    pub medians: Vec<Change>,
    pub tails: Vec<Change>,
}

pub fn judge(a: &SegmentReport, b: &SegmentReport) -> FigureChanges {
    let shared = |metric: Metric| {
        let both = a.metrics.contains_key(&metric) && b.metrics.contains_key(&metric);
        both.then_some(Quantity::Metric(metric))
    };
    let phases: Vec<_> = Phase::VARIANTS.iter().filter_map(|one| shared(one.metric())).collect();
    let span = a.span.zip(b.span).filter(|(a, b)| (a.from, a.to) == (b.from, b.to));
    let mut headlines: Vec<_> =
        [Metric::Launch, Metric::Total].into_iter().filter_map(shared).collect();
    // Where no `due` is known, the widest span is `total`.
    headlines.extend(
        span.filter(|_| shared(Metric::Total).is_none()).map(|(a, b)| Quantity::Span(a, b)),
    );
    if headlines.is_empty() {
        headlines.clone_from(&phases);
    }
    let mut changes = FigureChanges::default();
    let without_backlog = without_backlog(a, b);
    for &quantity in &headlines {
        for (figure, fewest) in JUDGED {
            let Some(pair) = quantity.pair(a, b, figure) else { continue };
            if without_backlog.is_some() {
                changes.pairs.push(pair);
                continue;
            }
            let intervals = [(a, pair.a), (b, pair.b)].map(|(run, value)| {
                quantity.confidence_interval(run, figure).unwrap_or((value, value))
            });
            let holds = quantity.samples(a, b) >= fewest && holds_throughout(a, b, figure, &pair);
            changes.add(pair, figure, noise_of(a, b, figure), intervals, holds);
        }
        let shown = [Figure::P99_9, Figure::Max].into_iter();
        changes.pairs.extend(shown.filter_map(|figure| quantity.pair(a, b, figure)));
    }
    if let Some(pair) = without_backlog {
        let (intervals, holds) =
            ([pair.a, pair.b].map(|at| (at, at)), a.samples.min(b.samples) >= JUDGED[0].1);
        changes.add(pair, Figure::P50, noise_of(a, b, Figure::P50), intervals, holds);
    }
    changes.add_steps(a, b);
    changes.tails.extend(slow_spell_in_one(a, b));
    let others = phases.iter().filter(|phase| !headlines.contains(phase));
    changes.pairs.extend(others.filter_map(|phase| phase.pair(a, b, Figure::P50)));
    changes.pairs.extend(a.stages.iter().filter_map(|stage| {
        let other = b.stages.iter().find(|other| other.name == stage.name)?;
        let figure = format!("{}.{}", stage.name, Figure::P50);
        Some(Pair { figure, a: stage.figures.p50, b: other.figures.p50, verdict: None })
    }));
    // The largest change gives the reason.
    changes.tails.sort_by_key(|change| std::cmp::Reverse(change.size));
    changes
}

/// A spell that is too brief to move p99 proves nothing, but the runs are then not the same.
fn slow_spell_in_one(a: &SegmentReport, b: &SegmentReport) -> Option<Change> {
    let spell = a.slow_spell.xor(b.slow_spell)?;
    let reason = Reason::SlowSpell(spell, if a.slow_spell.is_some() { Which::A } else { Which::B });
    Some(Change { verdict: Verdict::Inconclusive, reason, size: Nanos::ZERO })
}

impl FigureChanges {
    /// The steps of two traces, which are the cycles of their programs.
    fn add_steps(&mut self, a: &SegmentReport, b: &SegmentReport) -> Option<()> {
        let quartiles = |run: &SegmentReport| {
            let mut lengths = run.steps.iter().map(|step| step.activities.duration).collect_vec();
            let median = percentile(&mut lengths, Figure::P50)?;
            Some((median, quantiles(lengths, [0.25, 0.75])?.into()))
        };
        let ((median_a, in_a), (median_b, in_b)) = (quartiles(a)?, quartiles(b)?);
        let pair = Pair { figure: "step.p50".to_owned(), a: median_a, b: median_b, verdict: None };
        let holds = a.steps.len().min(b.steps.len()) >= FEWEST_STEPS;
        // A profiler adds noise of its own, so steps get the allowance of a tail.
        let noise = |size| noise::between_runs(Figure::P90, size, Some(size));
        self.add(pair, Figure::P50, noise, [in_a, in_b], holds);
        Some(())
    }

    /// The runs are the same within the noise. They differ from twice the noise on, if their
    /// confidence intervals are also the noise apart.
    fn add(
        &mut self,
        mut pair: Pair,
        figure: Figure,
        noise: impl Fn(Nanos) -> Nanos,
        [in_a, in_b]: [(Nanos, Nanos); 2],
        holds: bool,
    ) {
        let low = pair.a.min(pair.b);
        let (size, noise) = (pair.a.max(pair.b) - low, noise(low));
        let gap = (in_b.0 - in_a.1).max(in_a.0 - in_b.1);
        let verdict = if size <= noise + (size - gap).min(low.scaled(MOST_SCATTER)) / 2 {
            Verdict::Same
        } else if size >= noise * 2 && gap >= noise && holds {
            direction(pair.b > pair.a)
        } else {
            Verdict::Inconclusive
        };
        let reason = Reason::Figure(pair.figure.clone(), [pair.a, pair.b]);
        let changes = if figure == Figure::P50 { &mut self.medians } else { &mut self.tails };
        changes.push(Change { verdict, reason, size });
        pair.verdict = Some(verdict);
        self.pairs.push(pair);
    }
}

fn noise_of(a: &SegmentReport, b: &SegmentReport, figure: Figure) -> impl Fn(Nanos) -> Nanos {
    let cycle =
        a.median().min(b.median()).filter(|_| a.subject.is_a_loop() && b.subject.is_a_loop());
    let rounding = a.detail.resolution.max(b.detail.resolution);
    move |size| noise::between_runs(figure, size, cycle).max(rounding)
}

/// The median wait on an idle GPU, for traces in which backlog makes up `launch`. More or less of
/// that is neither better nor worse.
fn without_backlog(a: &SegmentReport, b: &SegmentReport) -> Option<Pair> {
    let has_backlog = |run: &SegmentReport| {
        let backlog = run.trace.as_ref().and_then(|trace| trace.backlog);
        backlog.is_some_and(|backlog| backlog.launches * 100 >= run.samples)
    };
    let idle_wait = |run: &SegmentReport| Some(run.trace.as_ref()?.idle_wait?.p50);
    let pair = Pair {
        figure: "idle_wait.p50".to_owned(),
        a: idle_wait(a)?,
        b: idle_wait(b)?,
        verdict: None,
    };
    (has_backlog(a) || has_backlog(b)).then_some(pair)
}

fn holds_throughout(a: &SegmentReport, b: &SegmentReport, figure: Figure, pair: &Pair) -> bool {
    match figure {
        Figure::P50 => !baselines_overlap(a, b, pair.a.max(pair.b) - pair.a.min(pair.b)),
        _ if pair.b > pair.a => !is_one_bad_spell(b, pair.b),
        _ => !is_one_bad_spell(a, pair.a),
    }
}

/// Whether the baselines wander into each other within the runs, by enough to explain a `change`.
fn baselines_overlap(a: &SegmentReport, b: &SegmentReport, change: Nanos) -> bool {
    let middle_half = |run: &SegmentReport| {
        let usual = run.detail.bins.iter().filter_map(|bin| bin.usual);
        // A trace's baseline leaves out backlog, and so says nothing about its median.
        quantiles(usual, [0.25, 0.75]).filter(|_| run.subject.repeats_one_workload())
    };
    let (Some(a), Some(b)) = (middle_half(a), middle_half(b)) else { return false };
    a[0] <= b[1] && b[0] <= a[1] && (a[1] - a[0]).max(b[1] - b[0]) > change / 2
}

/// Whether the tail is made of stalls that all came within a small part of the run.
fn is_one_bad_spell(run: &SegmentReport, p99: Nanos) -> bool {
    let (bins, total) = (&run.detail.bins, run.stalls.time_lost);
    let worst: Nanos = bins.iter().map(|bin| bin.time_lost).k_largest(bins.len() / 5).sum();
    run.stalls.threshold.is_some_and(|threshold| p99 > threshold) && worst > total.scaled(0.7)
}
