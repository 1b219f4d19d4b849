//! Collects the events of one plan: a repeat on each device.

use std::collections::BTreeMap;

use hdrhistogram::Histogram;
use strum::VariantArray;

use super::series::Series;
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
pub struct Tally(BTreeMap<Metric, Histogram<u64>>);

#[derive(Default)]
pub struct Trial {
    segments: BTreeMap<SegmentId, Segment>,
    refusal: Option<String>,
}

#[derive(Default)]
struct Segment {
    start: SegmentStart,
    end: Option<Moment>,
    tally: Tally,
    samples: u64,
    dropped: u64,
    first_sample: Option<Moment>,
    clocks: Vec<(Moment, f64)>,
}

impl Trial {
    pub fn absorb(&mut self, event: &Event) {
        match event {
            Event::SegmentStart(start) => {
                let start = (**start).clone();
                self.segments.insert(start.id, Segment { start, ..Segment::default() });
            }
            Event::Refused { reason, .. } => self.refusal = Some(reason.clone()),
            Event::SegmentEnd { segment, at } => self.edit(segment, |own| own.end = Some(*at)),
            Event::Dropped { segment, count, .. } => self.edit(segment, |own| own.dropped += count),
            Event::Clock { segment, at, fit } => {
                self.edit(segment, |own| own.clocks.extend(fit.gpu_mhz.map(|mhz| (*at, mhz))));
            }
            Event::Samples { segment, samples } => self.edit(segment, |own| {
                own.first_sample = own.first_sample.or(samples.first().and_then(Sample::ends));
                own.samples += samples.len() as u64;
                samples.iter().for_each(|sample| own.tally.record(sample));
            }),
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

    pub(super) fn into_repeats(self) -> impl Iterator<Item = (Repeat, Tally)> {
        self.segments.into_values().map(Segment::into_repeat)
    }

    fn edit(&mut self, id: &SegmentId, change: impl FnOnce(&mut Segment)) {
        if let Some(segment) = self.segments.get_mut(id) {
            change(segment);
        }
    }
}

impl Segment {
    fn into_repeat(self) -> (Repeat, Tally) {
        let length = self.end.map(|end| end - self.start.at).filter(|&time| time > Nanos::ZERO);
        // A clock read during set-up says nothing about the clock after an idle gap.
        let since = |from: Option<Moment>| {
            let clocks = self.clocks.iter().filter(|&&(at, _)| Some(at) >= from);
            Series::new(clocks.map(|&(_, mhz)| mhz)).median()
        };
        let repeat = Repeat {
            figures: self.tally.figures(),
            samples: self.samples,
            dropped: self.dropped,
            rate_hz: length.map(|time| (self.samples + self.dropped) as f64 / time.as_secs_f64()),
            gpu_mhz: since(self.first_sample).or(since(None)),
            start: self.start,
        };
        (repeat, self.tally)
    }
}

impl Tally {
    fn record(&mut self, sample: &Sample) {
        for &metric in Metric::VARIANTS {
            if let Some(time) = sample.metric(metric) {
                let _ = self.histogram(metric).record(time.0.unsigned_abs());
            }
        }
    }

    pub fn merge(&mut self, other: &Self) {
        for (&metric, histogram) in &other.0 {
            let _ = self.histogram(metric).add(histogram);
        }
    }

    pub fn figures(&self) -> BTreeMap<Metric, Figures> {
        let figures = |histogram: &Histogram<u64>| {
            let at = |quantile| Nanos(histogram.value_at_quantile(quantile) as i64);
            Figures {
                min: at(0.0),
                p50: at(0.5),
                p90: at(0.9),
                p99: at(0.99),
                p99_9: at(0.999),
                p99_99: at(0.9999),
                max: at(1.0),
                mean: Nanos::from_f64(histogram.mean()),
            }
        };
        self.0.iter().map(|(&metric, histogram)| (metric, figures(histogram))).collect()
    }

    fn histogram(&mut self, metric: Metric) -> &mut Histogram<u64> {
        self.0.entry(metric).or_insert_with(|| Histogram::new(3).expect("3 digits are allowed"))
    }
}
