//! One metric of a running segment: all of it, and its last few seconds.

use std::collections::BTreeMap;

use crate::model::{Moment, Nanos};
use crate::report::Figures;
use crate::report::charts::{Distribution, Histogram, RECENT};

/// The recent window moves on in steps of this length.
const STEP: Nanos = Nanos::secs(1);
/// About two for each column of a wide panel.
const DRAWN_BINS: usize = 256;

#[derive(Default)]
pub struct DistributionBuilder {
    /// Everything before the recent window.
    earlier: Histogram,
    /// By the number of the step.
    recent: BTreeMap<i64, Histogram>,
}

impl DistributionBuilder {
    pub fn add(&mut self, at: Moment, time: Nanos) {
        let step = at.0.div_euclid(STEP.0);
        let latest = self.recent.last_key_value().map_or(step, |(&latest, _)| latest.max(step));
        let oldest = latest - RECENT.0 / STEP.0;
        while let Some(expired) = self.recent.first_entry().filter(|first| *first.key() < oldest) {
            self.earlier.merge(&expired.remove());
        }
        if step < oldest { &mut self.earlier } else { self.recent.entry(step).or_default() }
            .add(time);
    }

    /// Nothing when the source lacks this metric.
    pub fn distribution(&self) -> Option<Distribution> {
        let mut recent = Histogram::default();
        self.recent.values().for_each(|step| recent.merge(step));
        let recent_figures = figures(&recent)?;
        let mut whole = self.earlier.clone();
        whole.merge(&recent);
        whole.limit_bins(DRAWN_BINS);
        recent.limit_bins(DRAWN_BINS);
        Some(Distribution { whole, recent, recent_figures })
    }
}

fn figures(histogram: &Histogram) -> Option<Figures> {
    let (min, max) = histogram.range()?;
    let sums = histogram.bins().map(|(from, to, n)| (from.as_f64() + to.as_f64()) / 2.0 * n as f64);
    Some(Figures {
        min,
        p50: histogram.quantile(0.5)?,
        p90: histogram.quantile(0.9)?,
        p99: histogram.quantile(0.99)?,
        p99_9: histogram.quantile(0.999)?,
        p99_99: histogram.quantile(0.9999)?,
        max,
        mean: Nanos::from_f64(sums.sum::<f64>() / histogram.count() as f64),
    })
}
