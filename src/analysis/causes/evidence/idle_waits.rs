//! How long the launches of a trace waited when none of the program's own work was ahead of them.

use hdrhistogram::Histogram;

use crate::model::{Metric, Nanos, Sample};

const ENOUGH: u64 = 20;

#[derive(Clone)]
pub struct IdleWaits(Option<Histogram<u64>>);

impl IdleWaits {
    pub fn new() -> Self {
        Self(Histogram::new_with_max(Nanos::secs(10).0.unsigned_abs(), 2).ok())
    }

    pub fn add(&mut self, sample: &Sample) {
        let idle = sample.trace.is_some_and(|mark| !mark.first_use && mark.backlog == Nanos::ZERO);
        if let (true, Some(waits), Some(wait)) = (idle, &mut self.0, sample.metric(Metric::Queue)) {
            waits.saturating_record(wait.0.unsigned_abs());
        }
    }

    pub fn median(&self) -> Option<Nanos> {
        let waits = self.0.as_ref().filter(|waits| waits.len() >= ENOUGH)?;
        Some(Nanos(waits.value_at_quantile(0.5) as i64))
    }
}
