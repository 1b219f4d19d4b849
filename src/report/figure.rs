//! The name of one figure of a distribution.

use std::fmt;
use std::str::FromStr;

use super::{Figures, Period, SegmentReport, Span};
use crate::model::text::grouped;
use crate::model::{Metric, Nanos};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Figure {
    Min,
    /// In millionths: 999_000 is p99.9.
    Percentile(u32),
    Max,
    Mean,
}

impl Figure {
    const WHOLE: u32 = 1_000_000;
    pub const P50: Self = Self::Percentile(500_000);
    pub const P90: Self = Self::Percentile(900_000);
    pub const P99: Self = Self::Percentile(990_000);
    pub const P99_9: Self = Self::Percentile(999_000);
    const P99_99: Self = Self::Percentile(999_900);

    /// The share of the samples that lie at or below a percentile.
    pub fn share(self) -> Option<f64> {
        let Self::Percentile(millionths) = self else { return None };
        Some(f64::from(millionths) / f64::from(Self::WHOLE))
    }

    /// Its nearest rank among so many samples, from 1. The mean has none.
    pub fn rank(self, count: u64) -> Option<u64> {
        match self {
            Self::Min => Some(1),
            // In whole numbers, so that rounding cannot pick its neighbour.
            Self::Percentile(share) => {
                Some(count.saturating_mul(share.into()).div_ceil(Self::WHOLE.into()))
            }
            Self::Max => Some(count),
            Self::Mean => None,
        }
    }

    /// With fewer samples than this, a percentile is just the maximum by another name.
    pub fn needs(self) -> u64 {
        match self {
            Self::Percentile(share @ 500_001..Self::WHOLE) => {
                Self::WHOLE.div_ceil(Self::WHOLE - share).into()
            }
            _ => 1,
        }
    }
}

impl Figures {
    pub fn from_fn(value: impl Fn(Figure) -> Nanos) -> Self {
        Self {
            min: value(Figure::Min),
            p50: value(Figure::P50),
            p90: value(Figure::P90),
            p99: value(Figure::P99),
            p99_9: value(Figure::P99_9),
            p99_99: value(Figure::P99_99),
            max: value(Figure::Max),
            mean: value(Figure::Mean),
        }
    }

    pub fn get(&self, figure: Figure) -> Option<Nanos> {
        Some(match figure {
            Figure::Min => self.min,
            Figure::P50 => self.p50,
            Figure::P90 => self.p90,
            Figure::P99 => self.p99,
            Figure::P99_9 => self.p99_9,
            Figure::P99_99 => self.p99_99,
            Figure::Percentile(_) => return None,
            Figure::Max => self.max,
            Figure::Mean => self.mean,
        })
    }
}

impl Span {
    pub const NAME: &str = "span";

    /// `None` with too few samples for the figure.
    pub fn figure(&self, figure: Figure) -> Option<Nanos> {
        self.figures.get(figure).filter(|_| self.samples >= figure.needs())
    }
}

impl SegmentReport {
    /// `None` when the source lacks the metric, or has too few samples for the figure.
    pub fn figure(&self, metric: Metric, figure: Figure) -> Option<Nanos> {
        let value = self.metrics.get(&metric)?.get(figure)?;
        (self.samples_of(metric) >= figure.needs()).then_some(value)
    }

    pub fn samples_of(&self, metric: Metric) -> u64 {
        self.detail.metric_samples.get(&metric).copied().unwrap_or(self.samples)
    }

    /// The median beside the reference figure. That figure is the probe's, and says nothing of a
    /// program's cycles.
    pub fn reference(&self) -> Option<&String> {
        self.diagnosis.baseline.as_ref().filter(|_| !self.subject.is_a_loop())
    }

    /// The share of the measured time that stalls took.
    pub fn share_lost(&self) -> f64 {
        (self.stalls.time_lost.as_f64() / self.measured.as_f64().max(1.0)).min(1.0)
    }
}

impl Period {
    /// At most how likely random stalls are to line up this well: "1 in a million".
    pub fn odds(&self) -> String {
        match self.significance {
            9.0.. => "1 in a billion".to_owned(),
            6.0.. => "1 in a million".to_owned(),
            digits => format!("1 in {}", grouped(10u64.pow(digits as u32))),
        }
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Min => f.write_str("min"),
            Self::Percentile(share) => write!(f, "p{}", f64::from(*share) / 1e4),
            Self::Max => f.write_str("max"),
            Self::Mean => f.write_str("mean"),
        }
    }
}

impl FromStr for Figure {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let percent = text.strip_prefix('p').and_then(|rest| rest.replace('_', ".").parse().ok());
        match (text, percent.map(|percent: f64| (percent * 1e4).round())) {
            ("min", _) => Ok(Self::Min),
            ("median", _) => Ok(Self::P50),
            ("max" | "p100", _) => Ok(Self::Max),
            ("mean", _) => Ok(Self::Mean),
            (_, Some(share @ 1.0..1e6)) => Ok(Self::Percentile(share as u32)),
            _ => Err(format!(
                "'{text}' is no figure: give min, mean, max, or a percentile such as p50 or p99.9"
            )),
        }
    }
}
