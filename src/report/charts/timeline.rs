//! Samples and system readings over time, in columns of several widths.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use strum::VariantArray;

use super::Histogram;
use crate::model::{Metric, Moment, Nanos, SegmentId};

/// What one column covers at each zoom level. The first divides all the others.
pub const COLUMN_WIDTHS: [Nanos; 15] = [
    Nanos::millis(1),
    Nanos::millis(5),
    Nanos::millis(10),
    Nanos::millis(25),
    Nanos::millis(50),
    Nanos::millis(100),
    Nanos::millis(200),
    Nanos::millis(500),
    Nanos::secs(1),
    Nanos::secs(2),
    Nanos::secs(5),
    Nanos::secs(15),
    Nanos::secs(60),
    Nanos::secs(300),
    Nanos::secs(1_800),
];

/// More than a heat map has rows. Columns take most of the memory of a long replay.
const BINS_IN_A_COLUMN: usize = 32;

#[derive(Clone, Debug, Default)]
pub struct Timeline<T> {
    /// One for each of [`COLUMN_WIDTHS`].
    pub levels: [Level<T>; COLUMN_WIDTHS.len()],
    /// The time of the latest entry.
    pub latest: Moment,
}

#[derive(Clone, Debug, Default)]
pub struct Level<T> {
    /// Those that have data, oldest first, with their start in column widths.
    pub columns: VecDeque<(i64, Arc<T>)>,
    /// Set once old columns have been dropped to save memory.
    pub truncated: bool,
}

/// The contents of a column, which add up to those of a wider one.
pub trait Merge: Clone + Default {
    fn merge(&mut self, other: &Self);
}

/// The samples that began in one column.
#[derive(Clone, Debug, Default)]
pub struct Latencies {
    /// The latest segment that has samples in it.
    pub segment: SegmentId,
    /// Indexed by `Metric`.
    pub metrics: [Histogram; Metric::VARIANTS.len()],
}

impl Merge for Latencies {
    fn merge(&mut self, other: &Self) {
        self.segment = self.segment.max(other.segment);
        for (own, other) in self.metrics.iter_mut().zip(&other.metrics) {
            own.merge(other);
            own.limit_bins(BINS_IN_A_COLUMN);
        }
    }
}

/// Something about the machine that is charted beside the latency.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gauge {
    GpuMhz,
    CpuMhz,
    MemoryMhz,
    /// 1 while something holds the clocks down, else 0.
    Throttled,
    /// Of the hottest sensor.
    Celsius,
    Watts,
    /// The driver's account of how busy this process keeps the GPU, in percent.
    GpuShare {
        pid: u32,
    },
    /// An entry for each time that this GPU client was seen to wake.
    WakeUp {
        pid: u32,
    },
    /// An entry for each look at the GPU clients. Without one, no wake-up could have been seen.
    Look,
    GpuPercent,
    CpuPercent,
}

/// The sum and the number of each gauge's values in one column.
#[derive(Clone, Debug, Default)]
pub struct Readings(BTreeMap<Gauge, (f64, u64)>);

impl Readings {
    pub fn add(&mut self, gauge: Gauge, value: f64) {
        self.add_all(gauge, (value, 1));
    }

    pub fn gauges(&self) -> impl Iterator<Item = Gauge> {
        self.0.keys().copied()
    }

    pub fn mean(&self, gauge: Gauge) -> Option<f64> {
        self.0.get(&gauge).map(|&(sum, count)| sum / count as f64)
    }

    pub fn count(&self, gauge: Gauge) -> u64 {
        self.0.get(&gauge).map_or(0, |&(_, count)| count)
    }

    fn add_all(&mut self, gauge: Gauge, (sum, count): (f64, u64)) {
        let total = self.0.entry(gauge).or_default();
        *total = (total.0 + sum, total.1 + count);
    }
}

impl Merge for Readings {
    fn merge(&mut self, other: &Self) {
        other.0.iter().for_each(|(&gauge, &total)| self.add_all(gauge, total));
    }
}
