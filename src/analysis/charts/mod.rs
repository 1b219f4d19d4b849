//! Keeps the histograms and the timeline that the dashboard draws.

mod tally;
mod timeline;

use std::collections::BTreeMap;
use std::sync::Arc;

use strum::VariantArray;

use self::tally::Tally;
use self::timeline::Chronicle;
use crate::model::{Event, Metric, Sample, SegmentId};
use crate::report::charts::{Charts, SegmentCharts};

/// Older segments lose their histograms, so that memory stays flat.
const KEPT_SEGMENTS: usize = 256;

#[derive(Clone, Default)]
pub struct Charter {
    running: BTreeMap<SegmentId, Running>,
    ended: BTreeMap<SegmentId, Arc<SegmentCharts>>,
    chronicles: BTreeMap<u32, Chronicle>,
}

#[derive(Clone, Default)]
struct Running {
    device: u32,
    /// Indexed by `Metric`.
    tallies: [Tally; Metric::VARIANTS.len()],
}

impl Charter {
    pub fn ingest(&mut self, event: &Event) {
        match event {
            Event::SegmentStart(start) => {
                let device = start.device.as_ref().map_or(0, |device| device.index);
                self.running.insert(start.id, Running { device, ..Running::default() });
                if self.running.len() > KEPT_SEGMENTS {
                    self.running.pop_first();
                }
            }
            Event::Samples { segment, samples } => self.add(*segment, samples),
            Event::SegmentEnd { segment, .. } => {
                if let Some(running) = self.running.remove(segment) {
                    self.ended.insert(*segment, running.charts());
                }
                if self.ended.len() > KEPT_SEGMENTS {
                    self.ended.pop_first();
                }
            }
            _ => {}
        }
    }

    /// Cheap enough for every frame.
    pub fn charts(&self) -> Charts {
        let mut segments = self.ended.clone();
        segments.extend(self.running.iter().map(|(&id, running)| (id, running.charts())));
        let timelines = self.chronicles.iter().map(|(&device, kept)| (device, kept.timeline()));
        Charts { segments, timelines: timelines.collect() }
    }

    fn add(&mut self, segment: SegmentId, samples: &[Sample]) {
        let Some(running) = self.running.get_mut(&segment) else { return };
        let chronicle = self.chronicles.entry(running.device).or_default();
        for sample in samples {
            let Some(at) = sample.begins() else { continue };
            let column = chronicle.column_at(at, segment);
            for &metric in Metric::VARIANTS {
                if let Some(time) = sample.metric(metric) {
                    running.tallies[metric as usize].add(at, time);
                    timeline::record(column, metric, time);
                }
            }
        }
    }
}

impl Running {
    fn charts(&self) -> Arc<SegmentCharts> {
        let tallies = Metric::VARIANTS.iter().zip(&self.tallies);
        Arc::new(tallies.filter_map(|(&metric, tally)| Some((metric, tally.summary()?))).collect())
    }
}

#[cfg(test)]
mod tests;
