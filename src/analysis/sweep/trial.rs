//! Collects the events of one trial: a setting, measured once on each device.

use std::collections::BTreeMap;

use super::repeats::Repeats;
use crate::analysis::metrics::Metrics;
use crate::model::{Event, Metric, Moment, Nanos, SegmentId, SegmentStart};
use crate::report::Figures;

#[derive(Default)]
pub struct Trial {
    segments: BTreeMap<SegmentId, (Repeat, Metrics)>,
    refusal: Option<String>,
}

/// One device's part of a trial.
#[derive(Default)]
pub struct Repeat {
    pub start: SegmentStart,
    /// Empty until the trial is over.
    pub figures: BTreeMap<Metric, Figures>,
    pub samples: u64,
    pub dropped: u64,
    bulk_kernels: Option<u64>,
    end: Option<Moment>,
    first_sample: Option<Moment>,
    gpu_clocks: Vec<(Moment, f64)>,
}

impl Trial {
    pub fn absorb(&mut self, event: &Event) {
        match event {
            Event::SegmentStart(start) => {
                let repeat = Repeat { start: (**start).clone(), ..Repeat::default() };
                self.segments.insert(start.id, (repeat, Metrics::default()));
            }
            Event::Refused { reason, .. } => self.refusal = Some(reason.clone()),
            Event::SegmentEnd { segment, at } => self.edit(segment, |own, _| own.end = Some(*at)),
            Event::Dropped { segment, count, .. } => {
                self.edit(segment, |own, _| own.dropped += count);
            }
            Event::BulkWork { segment, kernels } => {
                self.edit(segment, |own, _| own.bulk_kernels = Some(*kernels));
            }
            Event::Clock { segment, at, fit } => self.edit(segment, |own, _| {
                own.gpu_clocks.extend(fit.gpu_mhz.map(|mhz| (*at, mhz)));
            }),
            Event::Samples { segment, samples } => self.edit(segment, |own, metrics| {
                // Only the first launch of a round follows an idle gap; the others would dilute it.
                let gap = own.start.knobs.as_ref().and_then(|knobs| knobs.experiment.idle_gap);
                for sample in samples.iter().filter(|sample| gap.is_none() || sample.slot == 0) {
                    own.first_sample = own.first_sample.or_else(|| sample.ends());
                    own.samples += 1;
                    metrics.record(sample);
                }
            }),
            _ => {}
        }
    }

    pub fn is_over(&self) -> bool {
        let ended = self.segments.values().all(|(repeat, _)| repeat.end.is_some());
        self.refusal.is_some() || ended && !self.segments.is_empty()
    }

    /// Why the setting cannot be used.
    pub fn objection(&self) -> Option<String> {
        let wrong = self.starts().any(|start| start.verified == Some(false));
        self.refusal.clone().or(wrong.then(|| "the GPU's result did not match the CPU's".into()))
    }

    pub fn starts(&self) -> impl Iterator<Item = &SegmentStart> {
        self.segments.values().map(|(repeat, _)| &repeat.start)
    }

    pub(super) fn into_repeats(self) -> impl Iterator<Item = (Repeat, Metrics)> {
        (self.segments.into_values())
            .map(|(repeat, metrics)| (Repeat { figures: metrics.figures(), ..repeat }, metrics))
    }

    fn edit(&mut self, id: &SegmentId, change: impl FnOnce(&mut Repeat, &mut Metrics)) {
        if let Some((repeat, metrics)) = self.segments.get_mut(id) {
            change(repeat, metrics);
        }
    }
}

impl Repeat {
    pub fn device(&self) -> u32 {
        self.start.device.as_ref().map_or(0, |device| device.index)
    }

    pub fn rate_hz(&self) -> Option<f64> {
        self.per_second(self.samples + self.dropped)
    }

    pub fn bulk_hz(&self) -> Option<f64> {
        self.per_second(self.bulk_kernels?)
    }

    fn per_second(&self, count: u64) -> Option<f64> {
        let length = Some(self.end? - self.start.at).filter(|&time| time > Nanos::ZERO)?;
        Some(count as f64 / length.as_secs_f64())
    }

    /// Readings from set-up count only if there are no others: they miss the effect of a gap.
    pub fn gpu_mhz(&self) -> Option<f64> {
        let since = |from: Option<Moment>| {
            let clocks = self.gpu_clocks.iter().filter(|&&(at, _)| Some(at) >= from);
            Repeats::new(clocks.map(|&(_, mhz)| mhz)).median()
        };
        since(self.first_sample).or(since(None))
    }
}
