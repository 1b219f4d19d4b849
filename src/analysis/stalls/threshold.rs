//! Decides how far above the median a duration must lie to be a stall. It must be beyond the
//! ordinary noise, and late by enough to matter.

use crate::analysis::statistics::quantiles;
use crate::model::{HOST_JITTER, Nanos, Subject};

/// A host's jitter has a long tail, of this many interquartile ranges.
const LONG_TAIL: i64 = 10;
/// The host's jitter seldom exceeds this. A wider spread comes from the work itself.
const LONGEST_JITTER: Nanos = Nanos::millis(1);
/// The work's own variation has a tail of this many interquartile ranges, which is over five
/// standard deviations of a normal distribution.
const SHORT_TAIL: f64 = 4.0;
/// A Unix time in an `f64` is off by up to 120 ns, and so a difference by twice that.
const FLOAT_ERROR: Nanos = Nanos(500);

#[derive(Clone, Copy, Debug)]
pub struct Threshold {
    pub median: Nanos,
    pub margin: Nanos,
}

/// What is known of a segment's durations, as far as their thresholds depend on it.
#[derive(Clone, Copy)]
pub struct Spans {
    pub subject: Subject,
    /// The largest power of ten that divides all durations. A difference of one such step may be
    /// rounding.
    pub resolution: Nanos,
}

impl Spans {
    pub fn new(subject: Subject) -> Self {
        Self { subject, resolution: Nanos::millis(1) }
    }

    pub fn observe(&mut self, span: Nanos) {
        while self.resolution > Nanos(1) && span.0 % self.resolution.0 != 0 {
            self.resolution = self.resolution / 10;
        }
    }

    pub fn threshold(self, spans: impl Iterator<Item = Nanos>) -> Option<Threshold> {
        let spans = Vec::from_iter(spans);
        let (count, rounding) = (spans.len(), self.rounding(&spans));
        let [p10, p25, median, p75, p90] = quantiles(spans, [0.1, 0.25, 0.5, 0.75, 0.9])?;
        // The lower half still tells the spread when stalls reach into the upper quartile.
        let spread = (p75 - p25).min((median - p10) * 4);
        let margin = if self.subject.repeats_one_workload() {
            // A skewed distribution reaches further than its quartiles show, so the 90th percentile
            // counts too. It is capped, so that cycles of several times the median are stalls even
            // if over a tenth of all cycles are.
            let lopsided = (p90 - median).scaled(SHORT_TAIL).min(median * 3);
            let tail = short_tail(spread, count).max(lopsided);
            (spread * LONG_TAIL).min(tail.max(LONGEST_JITTER))
        } else {
            (spread * LONG_TAIL).max(median / 4)
        };
        Some(self.beyond(median, margin).at_least(rounding))
    }

    /// The step to which a log's times were rounded, or zero. `resolution` misses it if a few lines
    /// have more digits, or if the times went through floating point, whose error is then added.
    fn rounding(self, spans: &[Nanos]) -> Nanos {
        let with_error = |step: Nanos| {
            let errors = spans.iter().map(|span| span.0.rem_euclid(step.0));
            let errors = errors.map(|error| Nanos(error.min(step.0 - error)));
            let small = errors.filter(|&error| error <= FLOAT_ERROR);
            (small.clone().count() * 10 >= spans.len() * 9)
                .then(|| step + small.max().unwrap_or_default() * 2)
        };
        let steps = [1_000, 100, 10, 1].map(Nanos::millis).into_iter();
        let is_below =
            |step: &Nanos| spans.iter().filter(|&&span| span * 2 > *step).count() * 2 > spans.len();
        steps
            .filter(|_| self.subject == Subject::Log)
            .filter(is_below)
            .find_map(with_error)
            .unwrap_or_default()
    }

    /// The threshold for time on the GPU alone, which lacks the long tail of the host's jitter.
    pub fn threshold_on_the_gpu(self, spans: impl Iterator<Item = Nanos>) -> Option<Threshold> {
        let spans = Vec::from_iter(spans);
        let count = spans.len();
        let [p25, median, p75] = quantiles(spans, [0.25, 0.5, 0.75])?;
        // The lower half bounds the spread, since a busy neighbour on the GPU can add a context
        // switch to over a quarter of the cycles.
        Some(self.beyond(median, short_tail((p75 - p25).min((median - p25) * 4), count)))
    }

    fn beyond(self, median: Nanos, noise: Nanos) -> Threshold {
        Threshold { median, margin: noise.max(least_margin(median)).max(self.resolution) }
    }
}

impl Threshold {
    pub fn at_least(self, margin: Nanos) -> Self {
        Self { margin: self.margin.max(margin), ..self }
    }

    pub fn limit(self) -> Nanos {
        self.median + self.margin
    }
}

/// The length beyond which one of these cycles would be a stall.
pub fn longest_usual_cycle(lengths: impl Iterator<Item = Nanos>) -> Option<Nanos> {
    let spans = Spans { subject: Subject::Program, resolution: Nanos(1) };
    spans.threshold(lengths).map(Threshold::limit)
}

/// The margin for a given spread. Few spans estimate the spread poorly, so the margin is then
/// wider.
fn short_tail(spread: Nanos, spans: usize) -> Nanos {
    spread.scaled(SHORT_TAIL + 48.0 / spans as f64)
}

/// The smallest delay that matters, whatever the noise. It is five times a bare launch, a quarter
/// of a short cycle, and a twentieth of a long one.
fn least_margin(median: Nanos) -> Nanos {
    let of_a_launch = (median * 5).clamp(Nanos::micros(10), HOST_JITTER);
    of_a_launch.max((median / 4).min(LONGEST_JITTER / 2)).max(median / 20)
}
