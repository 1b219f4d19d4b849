//! Collects the events of one plan: a repeat on each device.

use std::collections::BTreeMap;

use super::series::Series;
use crate::analysis::metrics::Metrics;
use crate::model::{Event, Metric, Moment, Nanos, Sample, SegmentId, SegmentStart};
use crate::report::Figures;

/// One setting, measured once on one device.
pub struct Repeat {
    pub start: SegmentStart,
    pub figures: BTreeMap<Metric, Figures>,
    pub samples: u64,
    pub dropped: u64,
    pub rate_hz: Option<f64>,
    pub gpu_mhz: Option<f64>,
}

#[derive(Default)]
pub struct Trial {
    segments: BTreeMap<SegmentId, Segment>,
    refusal: Option<String>,
    /// The samples of earlier repeats, by device.
    earlier: BTreeMap<u32, Metrics>,
}

#[derive(Default)]
struct Segment {
    start: SegmentStart,
    end: Option<Moment>,
    metrics: Metrics,
    /// With the earlier repeats. It counts only if the trial finishes.
    pooled: Metrics,
    samples: u64,
    dropped: u64,
    first_sample: Option<Moment>,
    clocks: Vec<(Moment, f64)>,
}

impl Trial {
    pub(super) fn after(earlier: BTreeMap<u32, Metrics>) -> Self {
        Self { earlier, ..Self::default() }
    }

    pub fn absorb(&mut self, event: &Event) {
        match event {
            Event::SegmentStart(start) => {
                let start = (**start).clone();
                let pooled = self.earlier.remove(&device_of(&start)).unwrap_or_default();
                self.segments.insert(start.id, Segment { start, pooled, ..Segment::default() });
            }
            Event::Refused { reason, .. } => self.refusal = Some(reason.clone()),
            Event::SegmentEnd { segment, at } => self.edit(segment, |own| own.end = Some(*at)),
            Event::Dropped { segment, count, .. } => self.edit(segment, |own| own.dropped += count),
            Event::Clock { segment, at, fit } => {
                self.edit(segment, |own| own.clocks.extend(fit.gpu_mhz.map(|mhz| (*at, mhz))));
            }
            Event::Samples { segment, samples } => self.edit(segment, |own| own.record(samples)),
            _ => {}
        }
    }

    pub fn is_over(&self) -> bool {
        let ended = self.segments.values().all(|segment| segment.end.is_some());
        self.refusal.is_some() || ended && !self.segments.is_empty()
    }

    /// Why the setting cannot be used.
    pub fn objection(&self) -> Option<String> {
        let wrong = self.starts().any(|start| start.verified == Some(false));
        self.refusal.clone().or(wrong.then(|| "the GPU's result did not match the CPU's".into()))
    }

    pub fn starts(&self) -> impl Iterator<Item = &SegmentStart> {
        self.segments.values().map(|segment| &segment.start)
    }

    pub(super) fn into_repeats(self) -> impl Iterator<Item = (Repeat, Metrics)> {
        self.segments.into_values().map(Segment::into_repeat)
    }

    fn edit(&mut self, id: &SegmentId, change: impl FnOnce(&mut Segment)) {
        if let Some(segment) = self.segments.get_mut(id) {
            change(segment);
        }
    }
}

impl Segment {
    fn record(&mut self, samples: &[Sample]) {
        // Only the first launch of a round follows the gap; the others would dilute it.
        let gap = self.start.knobs.as_ref().and_then(|knobs| knobs.experiment.idle_gap);
        for sample in samples.iter().filter(|sample| gap.is_none() || sample.slot == 0) {
            self.first_sample = self.first_sample.or_else(|| sample.ends());
            self.samples += 1;
            self.metrics.record(sample);
            self.pooled.record(sample);
        }
    }

    fn into_repeat(self) -> (Repeat, Metrics) {
        let length = self.end.map(|end| end - self.start.at).filter(|&time| time > Nanos::ZERO);
        // A clock read during set-up says nothing about the clock after an idle gap.
        let since = |from: Option<Moment>| {
            let clocks = self.clocks.iter().filter(|&&(at, _)| Some(at) >= from);
            Series::new(clocks.map(|&(_, mhz)| mhz)).median()
        };
        let repeat = Repeat {
            figures: self.metrics.figures(),
            samples: self.samples,
            dropped: self.dropped,
            rate_hz: length.map(|time| (self.samples + self.dropped) as f64 / time.as_secs_f64()),
            gpu_mhz: since(self.first_sample).or(since(None)),
            start: self.start,
        };
        (repeat, self.pooled)
    }
}

pub(super) fn device_of(start: &SegmentStart) -> u32 {
    start.device.as_ref().map_or(0, |device| device.index)
}
