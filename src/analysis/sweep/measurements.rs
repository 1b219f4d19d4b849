//! Keeps the finished trials of a sweep, and judges them device by device.

use super::repeats::FEWEST_REPEATS;
use super::results::Row;
use super::{Results, Setting, Trial, distinct, listed};
use crate::analysis::metrics::Metrics;
use crate::model::text::counted;
use crate::model::{BEHIND_A_RIVAL, Metric};
use crate::report::sweep::{Findings, SweepRow};

pub struct Measurements<S> {
    devices: Vec<Results<S>>,
}

impl<S: Setting> Measurements<S> {
    pub fn new(settings: &[S], devices: &[u32], cores: Option<u32>) -> Self {
        let row = |&setting| Row {
            setting,
            repeats: Vec::new(),
            pooled: Metrics::default(),
            unavailable: None,
        };
        let results = |&device| Results { device, cores, rows: settings.iter().map(row).collect() };
        Self { devices: devices.iter().map(results).collect() }
    }

    pub fn is_unavailable(&self, setting: S) -> bool {
        let mut rows = self.devices.iter().filter_map(|results| results.row(setting));
        rows.any(|row| row.unavailable.is_some())
    }

    pub fn enter(&mut self, setting: S, trial: Trial) {
        if let Some(reason) = trial.objection() {
            self.rows_mut(setting).for_each(|(_, row)| row.unavailable = Some(reason.clone()));
            return;
        }
        for (repeat, metrics) in trial.into_repeats() {
            let own = self.rows_mut(setting).find(|(device, _)| *device == repeat.device());
            if let Some((_, row)) = own {
                row.pooled.merge(&metrics);
                row.repeats.push(repeat);
            }
        }
    }

    pub fn rows(&self) -> Vec<SweepRow> {
        self.devices.iter().flat_map(Results::report_rows).collect()
    }

    pub fn findings(&self) -> Findings {
        let mut all = Findings::default();
        let measured = self.all_rows().filter(|row| !row.repeats.is_empty());
        match measured.map(|row| row.repeats.len()).min() {
            None => {
                all.conclusion.push("Nothing was measured.".to_owned());
                return all;
            }
            Some(repeats) if repeats < FEWEST_REPEATS => all.conclusion.push(format!(
                "A setting needs {FEWEST_REPEATS} repeats before a difference can be told from \
                 noise, and some have {repeats}."
            )),
            Some(_) => {}
        }
        for results in &self.devices {
            let mut own = S::judge(results);
            own.charts.retain(|chart| !chart.lines.is_empty());
            if own.conclusion.is_empty() {
                own.conclusion.push("Too few settings were measured to compare.".to_owned());
            }
            own.conclusion.extend(rival_warning(results));
            if self.devices.len() > 1 {
                let titles = own.tables.iter_mut().map(|table| &mut table.title);
                let titles = titles.chain(own.charts.iter_mut().map(|chart| &mut chart.title));
                for text in titles.chain(&mut own.conclusion) {
                    text.insert_str(0, &format!("GPU {}: ", results.device));
                }
            }
            all.tables.append(&mut own.tables);
            all.charts.append(&mut own.charts);
            all.fits.append(&mut own.fits);
            all.conclusion.append(&mut own.conclusion);
        }
        all
    }

    pub fn notes(&self) -> Vec<String> {
        let repeats = || self.all_rows().flat_map(|row| &row.repeats);
        let mut notes = distinct(repeats().flat_map(|repeat| repeat.start.notes.clone()));
        if let Some(results) = self.devices.first() {
            let reason = |setting| results.row(setting)?.unavailable.as_ref();
            for shared in results.axis(reason) {
                let settings = results.axis(|own| (reason(own) == Some(shared)).then_some(own));
                let settings = settings.iter().map(|setting| format!("\"{setting}\""));
                notes.push(format!("Unavailable: {}: {shared}", listed(settings)));
            }
        }
        let dropped = repeats().map(|repeat| repeat.dropped).sum();
        if dropped > 0 {
            let dropped = counted(dropped, "sample was", "samples were");
            notes.push(format!("{dropped} dropped, so the tails may be understated."));
        }
        notes
    }

    fn all_rows(&self) -> impl Iterator<Item = &Row<S>> {
        self.devices.iter().flat_map(|results| &results.rows)
    }

    fn rows_mut(&mut self, setting: S) -> impl Iterator<Item = (u32, &mut Row<S>)> {
        self.devices.iter_mut().filter_map(move |Results { device, rows, .. }| {
            Some((*device, rows.iter_mut().find(|row| row.setting == setting)?))
        })
    }
}

/// A rival that never rests delays every setting alike, so that "no difference" would mislead.
fn rival_warning<S: Setting>(results: &Results<S>) -> Option<String> {
    let launches = results.axis(|setting| results.median(setting, Metric::Launch).time());
    let fastest = launches.into_iter().min().filter(|&launch| launch > BEHIND_A_RIVAL)?;
    Some(format!(
        "Even the fastest setting takes {fastest} to start a kernel, which hides smaller \
         differences. Another process may hold the GPU: gpulat run looks for it."
    ))
}
