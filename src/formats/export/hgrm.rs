//! HdrHistogram's percentile distribution, which its plotter and wrk2's tools read.

use std::io::{self, Write};

use hdrhistogram::Histogram;

use super::{Exporter, SIMULATED, is_simulated};
use crate::model::{Event, Metric};

const DIGITS: u8 = 3;
/// The sub-bucket count of a histogram with `DIGITS` digits, which the footer states.
const SUB_BUCKETS: u64 = 2048;
const TICKS_PER_HALF_DISTANCE: u32 = 5;

pub struct Hgrm {
    metric: Metric,
    counts: Histogram<u64>,
    simulated: bool,
}

impl Hgrm {
    pub fn new(metric: Metric) -> Self {
        let counts = Histogram::new(DIGITS).expect("three digits are within its range");
        Self { metric, counts, simulated: false }
    }
}

impl Exporter for Hgrm {
    fn write(&mut self, event: &Event, _out: &mut dyn Write) -> io::Result<()> {
        self.simulated |= is_simulated(event);
        let Event::Samples { samples, .. } = event else { return Ok(()) };
        for time in samples.iter().filter_map(|sample| sample.metric(self.metric)) {
            // `record` comes first, because `saturating_record` never resizes the histogram.
            if self.counts.record(time.0.unsigned_abs()).is_err() {
                self.counts.saturating_record(time.0.unsigned_abs());
            }
        }
        Ok(())
    }

    fn finish(&mut self, out: &mut dyn Write) -> io::Result<()> {
        let (counts, mut total) = (&self.counts, 0);
        writeln!(out, "       Value     Percentile TotalCount 1/(1-Percentile)\n")?;
        for step in counts.iter_quantiles(TICKS_PER_HALF_DISTANCE) {
            total += step.count_since_last_iteration();
            let (value, quantile) = (step.value_iterated_to() as f64, step.quantile_iterated_to());
            write!(out, "{:12.3} {quantile:2.12} {total:10}", value / 1e3)?;
            if quantile < 1.0 {
                write!(out, " {:14.2}", 1.0 / (1.0 - quantile))?;
            }
            writeln!(out)?;
        }
        let [mean, deviation, max] =
            [counts.mean(), counts.stdev(), counts.max() as f64].map(|nanos| nanos / 1e3);
        writeln!(out, "#[Mean    = {mean:12.3}, StdDeviation   = {deviation:12.3}]")?;
        writeln!(out, "#[Max     = {max:12.3}, Total count    = {total:12}]")?;
        writeln!(out, "#[Buckets = {:12}, SubBuckets     = {SUB_BUCKETS:12}]", counts.buckets())?;
        let source = if self.simulated { format!(", {SIMULATED}") } else { String::new() };
        writeln!(out, "#[gpulat {} in microseconds{source}]", self.metric)
    }
}
