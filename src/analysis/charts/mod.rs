//! Keeps the histograms and the timelines that the dashboard draws.

mod distribution;
mod gauges;
mod timeline;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use strum::VariantArray;

use self::distribution::DistributionBuilder;
use self::timeline::{KEPT_COLUMNS, TimelineBuilder};
use crate::model::system::SystemEvent;
use crate::model::{Event, MOST_LOOPS, Metric, Sample, SegmentId};
use crate::report::charts::{Charts, Latencies, Readings, SegmentCharts, TimelineKey};

/// Older segments lose their histograms, so that memory stays flat.
const KEPT_SEGMENTS: usize = 256;
/// A full timeline takes about 5 MiB, so more than this many share the room of this many.
const FULL_TIMELINES: usize = 4;
const FEWEST_COLUMNS: usize = 160;
const MOST_TIMELINES: usize = 24;

/// Enough for ten hours in columns of 15 s.
const COLUMNS_OF_A_FILE: usize = 2_500;

#[derive(Default)]
pub struct ChartBuilder {
    whole_file: bool,
    running: BTreeMap<SegmentId, RunningSegment>,
    ended: BTreeMap<SegmentId, Arc<SegmentCharts>>,
    timelines: BTreeMap<TimelineKey, TimelineBuilder<Latencies>>,
    /// The nanoseconds that the samples of each timeline took. The main loop has the most.
    busy: BTreeMap<TimelineKey, i64>,
    system: TimelineBuilder<Readings>,
}

struct RunningSegment {
    key: TimelineKey,
    /// Indexed by `Metric`.
    metrics: [DistributionBuilder; Metric::VARIANTS.len()],
}

impl ChartBuilder {
    /// It keeps longer timelines, from which a whole file can be drawn at any width.
    pub fn for_file() -> Self {
        let mut builder = Self { whole_file: true, ..Self::default() };
        builder.system.most_columns = COLUMNS_OF_A_FILE;
        builder
    }

    pub fn ingest(&mut self, event: &Event) {
        match event {
            Event::SegmentStart(start) => {
                self.start(
                    start.id,
                    TimelineKey::new(start.id, start.subject, start.device.as_ref()),
                );
            }
            Event::Samples { segment, samples } => self.add(*segment, samples),
            Event::SegmentEnd { segment, .. } => self.end(*segment),
            Event::Withdrawn { segment } => {
                self.running.remove(segment);
                self.timelines.remove(&TimelineKey::Segment(*segment));
            }
            Event::System(SystemEvent::Reading(it)) => gauges::add_reading(&mut self.system, it),
            Event::System(SystemEvent::Activity(it)) => gauges::add_activity(&mut self.system, it),
            _ => {}
        }
    }

    /// Cheap enough for every frame.
    pub fn charts(&self) -> Charts {
        let mut segments = self.ended.clone();
        segments.extend(self.running.iter().map(|(&id, running)| (id, running.charts())));
        let timelines = self.timelines.iter().map(|(&key, kept)| (key, kept.timeline()));
        Charts { segments, timelines: timelines.collect(), system: self.system.timeline() }
    }

    /// A segment that is running goes on as it is.
    pub fn start(&mut self, id: SegmentId, key: TimelineKey) {
        if self.running.contains_key(&id) {
            return;
        }
        self.running.insert(id, RunningSegment { key, metrics: Default::default() });
        if self.running.len() > KEPT_SEGMENTS {
            self.running.pop_first();
        }
        self.timelines.entry(key).or_default();
        let running: BTreeSet<_> = self.running.values().map(|segment| segment.key).collect();
        let has_ended = |kept: &TimelineKey| !running.contains(kept);
        // Running timelines share their room, so a file can afford one for each of its loops.
        let spare = if self.whole_file { running.len().min(MOST_LOOPS) } else { 0 };
        if self.timelines.len() > MOST_TIMELINES + spare {
            // A live view gives up the oldest, and a file the one that did the least work.
            let worth = |key: &TimelineKey| self.busy.get(key).filter(|_| self.whole_file).copied();
            let ended = self.timelines.keys().copied().filter(has_ended);
            let dropped = ended.min_by_key(worth).unwrap_or(key);
            self.timelines.remove(&dropped);
        }
        // Processes can come and go for months, so only the latest that ended keep their timelines.
        let standalone =
            self.timelines.keys().copied().filter(|it| matches!(it, TimelineKey::Segment(_)));
        let ended: Vec<TimelineKey> = standalone.filter(has_ended).collect();
        for old in ended.iter().rev().skip(FULL_TIMELINES).filter(|_| !self.whole_file) {
            self.timelines.remove(old);
        }
        self.busy.retain(|key, _| self.timelines.contains_key(key));
        let columns = if self.whole_file { COLUMNS_OF_A_FILE } else { KEPT_COLUMNS };
        let columns = columns * FULL_TIMELINES / running.len().max(FULL_TIMELINES);
        for (_, timeline) in self.timelines.iter_mut().filter(|(it, _)| running.contains(it)) {
            timeline.most_columns = columns.max(FEWEST_COLUMNS);
        }
    }

    fn add(&mut self, segment: SegmentId, samples: &[Sample]) {
        let Some(running) = self.running.get_mut(&segment) else { return };
        let mut timeline = self.timelines.get_mut(&running.key);
        let busy = self.busy.entry(running.key).or_default();
        for sample in samples {
            let Some(at) = sample.begins() else { continue };
            *busy = busy.saturating_add(sample.ends().map_or(0, |end| end.0.saturating_sub(at.0)));
            let mut column = timeline.as_mut().map(|timeline| timeline.column_at(at));
            for (index, &metric) in Metric::VARIANTS.iter().enumerate() {
                let Some(time) = sample.metric(metric) else { continue };
                running.metrics[index].add(at, time);
                if let Some(column) = &mut column {
                    column.segment = segment;
                    column.metrics[index].add(time);
                }
            }
        }
    }

    fn end(&mut self, id: SegmentId) {
        self.ended.extend(self.running.remove(&id).map(|running| (id, running.charts())));
        let has_no_timeline =
            |id: &SegmentId| !self.timelines.contains_key(&TimelineKey::Segment(*id));
        if self.ended.len() > KEPT_SEGMENTS
            && let Some(oldest) = self.ended.keys().copied().find(has_no_timeline)
        {
            self.ended.remove(&oldest);
        }
    }
}

impl RunningSegment {
    fn charts(&self) -> Arc<SegmentCharts> {
        let metrics = Metric::VARIANTS.iter().zip(&self.metrics);
        Arc::new(metrics.filter_map(|(&metric, it)| Some((metric, it.distribution()?))).collect())
    }
}

#[cfg(test)]
mod tests;
