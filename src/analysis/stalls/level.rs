//! How far above its median a span must lie to be a stall.

use crate::analysis::order::quantile;
use crate::model::Nanos;

/// Interrupts cost a host up to this much, however steady the launches are otherwise.
pub const INTERRUPT: Nanos = Nanos::micros(50);
/// This many spreads lie beyond the long tail of a host's own jitter.
const SPREADS: i64 = 10;
/// That tail ends about here. A wider spread is the work's own, whose tail is short.
const JITTER: Nanos = Nanos::millis(1);
/// Over five standard deviations of a bell curve.
pub const WIDE_SPREADS: f64 = 4.0;
/// The units that a file may have rounded its times to.
const TICKS: [Nanos; 2] = [Nanos::millis(1), Nanos::micros(100)];

#[derive(Clone, Copy, Debug)]
pub struct Level {
    pub median: Nanos,
    pub margin: Nanos,
}

impl Level {
    /// `alike`: the spans are of the same work, so that less of a difference means something.
    pub fn of(spans: &mut [Nanos], alike: bool) -> Option<Self> {
        let [low, lower, median, upper] = [0.1, 0.25, 0.5, 0.75].map(|at| quantile(spans, at));
        let median = median?;
        // The lower half still tells the spread when stalls reach into the upper quartile.
        let spread = (upper? - lower?).min((median - low?) * 4);
        let mut margin = (spread * SPREADS).max(median / 4).max(floor(median));
        if alike {
            // Few spans tell their spread poorly.
            let spreads = WIDE_SPREADS + 48.0 / spans.len() as f64;
            // A lopsided spread reaches further than its quartiles tell.
            let reach = (quantile(spans, 0.9)? - median).scaled(WIDE_SPREADS);
            let tail = (spread * SPREADS).min(spread.scaled(spreads).max(reach).max(JITTER));
            margin = tail.max(Self::least_margin(median));
        }
        Some(Self { median, margin: margin.max(rounding(spans)) })
    }

    /// For spans of the same work, however steady.
    pub fn least_margin(median: Nanos) -> Nanos {
        (median / 4).min((median / 20).max(JITTER / 2)).max(floor(median))
    }

    pub fn threshold(&self) -> Nanos {
        self.median + self.margin
    }
}

/// The unit that the spans seem to be rounded to, or else zero. One of it is no difference.
pub fn rounding(spans: &[Nanos]) -> Nanos {
    let divides_all = |tick: &Nanos| spans.iter().all(|span| span.0 % tick.0 == 0);
    TICKS.into_iter().find(divides_all).unwrap_or_default()
}

fn floor(median: Nanos) -> Nanos {
    (median * 5).clamp(Nanos::micros(10), INTERRUPT)
}
