//! The data behind the dashboard's pictures. All that is large is shared, so a copy is cheap.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use strum::VariantArray;

use super::Figures;
use crate::model::{Metric, Moment, Nanos, SegmentId};

/// How far back "recent" reaches.
pub const RECENT: Nanos = Nanos::secs(10);

/// What one column of the timeline covers at each zoom level. The first divides all the others.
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

#[derive(Clone, Debug, Default)]
pub struct Charts {
    /// Only the last few hundred segments keep theirs.
    pub segments: BTreeMap<SegmentId, Arc<SegmentCharts>>,
    /// By device. A timeline runs on across knob changes.
    pub timelines: BTreeMap<u32, Timeline>,
}

pub type SegmentCharts = BTreeMap<Metric, Distribution>;

/// One metric of one segment.
#[derive(Clone, Debug, Default)]
pub struct Distribution {
    pub whole: Histogram,
    pub recent: Histogram,
    pub recent_figures: Figures,
}

/// A step on a logarithmic scale of time. The first holds everything up to [`Bin::FLOOR`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Bin(u16);

impl Bin {
    pub const FLOOR: Nanos = Nanos(100);
    pub const PER_DECADE: f64 = 48.0;

    pub fn of(time: Nanos) -> Self {
        let decades = (time.max(Self::FLOOR).as_f64() / Self::FLOOR.as_f64()).log10();
        Self((decades * Self::PER_DECADE) as u16)
    }

    /// A scale with a quarter of the steps, which is all that a heat map can show.
    pub fn coarse(self) -> Self {
        Self(self.0 / 4 * 4 + 2)
    }

    pub fn middle(self) -> Nanos {
        Self::FLOOR.scaled(10f64.powf((f64::from(self.0) + 0.5) / Self::PER_DECADE))
    }
}

/// Launches in each bin that has any, in order.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Histogram(Vec<(Bin, u64)>);

impl Histogram {
    pub fn add(&mut self, bin: Bin, count: u64) {
        match self.0.binary_search_by_key(&bin, |&(bin, _)| bin) {
            Ok(place) => self.0[place].1 += count,
            Err(place) => self.0.insert(place, (bin, count)),
        }
    }

    pub fn merge(&mut self, other: &Self) {
        other.0.iter().for_each(|&(bin, count)| self.add(bin, count));
    }

    /// The middle of each bin, and its launches.
    pub fn bins(&self) -> impl Iterator<Item = (Nanos, u64)> {
        self.0.iter().map(|&(bin, count)| (bin.middle(), count))
    }

    pub fn count(&self) -> u64 {
        self.0.iter().map(|&(_, count)| count).sum()
    }

    /// The middles of the lowest and the highest bin.
    pub fn range(&self) -> Option<(Nanos, Nanos)> {
        Some((self.0.first()?.0.middle(), self.0.last()?.0.middle()))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Timeline {
    /// For each of [`COLUMN_WIDTHS`], the latest columns that have launches, oldest first.
    pub levels: [VecDeque<Arc<Column>>; COLUMN_WIDTHS.len()],
    /// When the latest launch began.
    pub latest: Moment,
}

/// The launches that began in one stretch of time.
#[derive(Clone, Debug, Default)]
pub struct Column {
    /// Its start, in column widths from the start of the run.
    pub index: i64,
    /// The latest segment that has launches in it.
    pub segment: SegmentId,
    /// Indexed by `Metric`.
    pub worst: [Option<Nanos>; Metric::VARIANTS.len()],
    pub heat: [Histogram; Metric::VARIANTS.len()],
}
