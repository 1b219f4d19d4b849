//! Which labels a segment's metrics get. Their number is bounded, so that programs which come and
//! go cannot flood Prometheus.

use prometheus_client::metrics::histogram::Histogram;
use strum::VariantArray;

use crate::model::text::printable;
use crate::model::{Metric, Moment, Nanos, SegmentStart};

const MOST_SERIES: usize = 16;
/// A series without a segment gives way to a new one after this time, in which it was scraped.
const RETIRE_AFTER: Nanos = Nanos::secs(600);
const LONGEST_LABEL: usize = 80;

pub type Labels = Vec<(&'static str, String)>;

/// One probed GPU, or one loop of a program. It outlives segments and processes, so a
/// program that restarts goes on counting where it was.
pub struct Series {
    pub labels: Labels,
    /// Indexed by `Metric`. A metric that the source lacks gets none.
    pub histograms: [Option<Histogram>; Metric::VARIANTS.len()],
    /// The end of the latest sample, until it has been published.
    pub fresh: Option<Moment>,
    /// When it was last seen to have a running segment.
    pub last_running: Moment,
}

#[derive(Default)]
pub struct SeriesTable {
    pub simulated: bool,
    /// The place after `MOST_SERIES` is shared by the loops that found no other.
    pub all: Vec<Series>,
}

impl SeriesTable {
    /// The labels that every metric has.
    pub fn base(&self) -> Labels {
        Labels::from_iter(self.simulated.then(|| ("simulated", "true".to_owned())))
    }

    /// The place of the segment's series, and the labels of a retired one that had that place.
    pub fn place(&mut self, start: &SegmentStart) -> (usize, Option<Labels>) {
        let text = |text: &str| printable(text).chars().take(LONGEST_LABEL).collect();
        let base = self.base();
        let mut labels = base.clone();
        labels.extend(start.device.as_ref().map(|device| ("device", device.index.to_string())));
        if let Some(kind) = &start.program {
            labels.extend([("program", text(&kind.name)), ("cycle", text(&kind.label))]);
        }
        let own = &self.all[..self.all.len().min(MOST_SERIES)];
        let place = (own.iter().position(|series| series.labels == labels))
            .or((own.len() < MOST_SERIES).then_some(own.len()))
            .or_else(|| own.iter().position(|it| start.at - it.last_running > RETIRE_AFTER))
            .unwrap_or(MOST_SERIES);
        if place == MOST_SERIES {
            labels = with(&base, "cycle", "other");
        }
        let new =
            Series { labels, histograms: Default::default(), fresh: None, last_running: start.at };
        match self.all.get_mut(place) {
            Some(kept) if kept.labels == new.labels => kept.last_running = start.at,
            Some(retired) => return (place, Some(std::mem::replace(retired, new).labels)),
            None => self.all.push(new),
        }
        (place, None)
    }
}

pub fn with(labels: &Labels, name: &'static str, value: impl ToString) -> Labels {
    labels.iter().cloned().chain([(name, value.to_string())]).collect()
}
