//! All the repeats of one device, by setting.

use super::repeats::{Repeats, floor};
use super::trial::Repeat;
use super::{Setting, distinct};
use crate::analysis::metrics::Metrics;
use crate::model::{ColdStep, Metric, Nanos};
use crate::report::sweep::{RepeatRow, SweepRow};
use crate::report::{Figure, Figures};

pub struct Results<S> {
    pub(super) device: u32,
    /// The cores that submitting threads may use.
    pub(super) cores: Option<u32>,
    /// In the order of the design.
    pub(super) rows: Vec<Row<S>>,
}

pub(super) struct Row<S> {
    pub setting: S,
    pub repeats: Vec<Repeat>,
    pub pooled: Metrics,
    pub unavailable: Option<String>,
}

impl<S: Setting> Results<S> {
    /// The distinct values of one part of the settings, in the order of the design.
    pub(super) fn axis<T: PartialEq>(&self, part: impl Fn(S) -> Option<T>) -> Vec<T> {
        distinct(self.rows.iter().filter_map(|row| part(row.setting)))
    }

    /// The settings that `wanted` accepts, in the order of the design.
    pub(super) fn settings(&self, wanted: impl Fn(S) -> bool) -> Vec<S> {
        self.axis(|setting| wanted(setting).then_some(setting))
    }

    pub(super) fn row(&self, setting: S) -> Option<&Row<S>> {
        self.rows.iter().find(|row| row.setting == setting)
    }

    pub(super) fn repeats(&self, setting: S) -> impl Iterator<Item = &Repeat> {
        self.row(setting).into_iter().flat_map(|row| &row.repeats)
    }

    pub(super) fn each(&self, setting: S, value: impl Fn(&Repeat) -> Option<f64>) -> Repeats {
        Repeats::new(self.repeats(setting).filter_map(value))
    }

    pub(super) fn figure(&self, setting: S, metric: Metric, figure: Figure) -> Repeats {
        let time = |repeat: &Repeat| {
            let enough = figure != Figure::P99 || repeat.samples >= figure.needs();
            repeat.figures.get(&metric)?.get(figure).filter(|_| enough)
        };
        self.each(setting, |repeat| time(repeat).map(Nanos::as_f64)).with_floor(floor(figure))
    }

    pub(super) fn median(&self, setting: S, metric: Metric) -> Repeats {
        self.figure(setting, metric, Figure::P50)
    }

    /// One figure of the samples of all repeats together, if there are `fewest` of them.
    pub(super) fn pooled(
        &self,
        setting: S,
        metric: Metric,
        fewest: u64,
        figure: impl Fn(Figures) -> Nanos,
    ) -> Repeats {
        let samples: u64 = self.repeats(setting).map(|repeat| repeat.samples).sum();
        let row = self.row(setting).filter(|_| samples >= fewest);
        let figures = row.and_then(|row| row.pooled.figures().remove(&metric));
        Repeats::new(figures.map(|figures| figure(figures).as_f64()))
    }

    /// How long a step of the set-up took the first time.
    pub(super) fn first(&self, setting: S, step: &str) -> Repeats {
        self.step(setting, step, |step| Some(step.first))
    }

    pub(super) fn tenth(&self, setting: S, step: &str) -> Repeats {
        self.step(setting, step, |step| step.tenth)
    }

    /// The steps that any repeat timed.
    pub(super) fn step_names(&self, setting: S) -> Vec<&str> {
        let steps = self.repeats(setting).flat_map(|repeat| &repeat.start.cold_start);
        distinct(steps.map(|step| step.step.as_str()))
    }

    fn step(&self, setting: S, name: &str, time: impl Fn(&ColdStep) -> Option<Nanos>) -> Repeats {
        let repeats = self.each(setting, |repeat| {
            let step = repeat.start.cold_start.iter().find(|step| step.step == name)?;
            time(step).map(Nanos::as_f64)
        });
        // Each value is a single timing, and so noisier than a median.
        repeats.with_floor(1.5)
    }

    pub(super) fn report_rows(&self) -> impl Iterator<Item = SweepRow> {
        let tried = |row: &&Row<S>| row.unavailable.is_some() || !row.repeats.is_empty();
        self.rows.iter().filter(tried).map(|row| self.report_row(row))
    }

    fn report_row(&self, row: &Row<S>) -> SweepRow {
        let setting = row.setting;
        let steps = self.step_names(setting).into_iter().filter_map(|name| {
            let once = ColdStep::once(name, self.first(setting, name).time()?);
            Some(ColdStep { tenth: self.tenth(setting, name).time(), ..once })
        });
        let repeats = row.repeats.iter().map(|repeat| RepeatRow {
            samples: repeat.samples,
            p50_ns: repeat.figures.iter().map(|(&metric, figures)| (metric, figures.p50)).collect(),
        });
        SweepRow {
            setting: serde_json::to_value(setting).unwrap_or_default(),
            device: self.device,
            unavailable: row.unavailable.clone(),
            samples: row.repeats.iter().map(|repeat| repeat.samples).sum(),
            dropped: row.repeats.iter().map(|repeat| repeat.dropped).sum(),
            rate_hz: self.each(setting, Repeat::rate_hz).median(),
            gpu_mhz: self.each(setting, Repeat::gpu_mhz).median(),
            bulk_rate_hz: self.each(setting, Repeat::bulk_hz).median(),
            metrics: row.pooled.figures(),
            steps: steps.collect(),
            repeats: repeats.collect(),
        }
    }
}
