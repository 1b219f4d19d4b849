//! Where does a fresh process spend its time before its first result?

use std::cmp::Reverse;
use std::fmt;

use serde::Serialize;
use strum::{Display, EnumString, VariantArray, VariantNames};

use super::repeats::Repeats;
use super::{Results, Setting, listed};
use crate::model::Nanos;
use crate::model::text::printable;
use crate::report::sweep::{DotChart, Findings, Table};

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct ColdSetting {
    pub loading: Loading,
}

/// The values of `CUDA_MODULE_LOADING`.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Display,
    EnumString,
    VariantArray,
    VariantNames,
)]
#[strum(serialize_all = "lowercase")]
#[serde(rename_all = "lowercase")]
pub enum Loading {
    Lazy,
    Eager,
}

const LAZY: ColdSetting = ColdSetting { loading: Loading::Lazy };
const EAGER: ColdSetting = ColdSetting { loading: Loading::Eager };
/// A change in one step is mentioned from this size: the whole start takes tenths of a second.
const NOTABLE: Nanos = Nanos::millis(1);

impl fmt::Display for ColdSetting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} loading", self.loading)
    }
}

impl Setting for ColdSetting {
    fn judge(results: &Results<Self>) -> Findings {
        let measured = results.settings(|own| results.repeats(own).next().is_some());
        let Some(&first) = measured.first() else { return Findings::default() };
        let steps = results.step_names(first).into_iter().map(|step| {
            let [[a, b], [c, d]] =
                [LAZY, EAGER].map(|own| [results.first(own, step), results.tenth(own, step)]);
            (printable(step), [a, b, c, d])
        });
        let header @ [_, legend @ ..] = ["step", "lazy: first", "tenth", "eager: first", "tenth"];
        let sums = [LAZY, EAGER].map(|own| [whole(results, own).to_string(), String::new()]);
        let table = Table::new("A fresh process, step by step", &header).with_rows(steps.clone());
        let marks = steps.map(|(step, times)| (step, times.map(|time| time.mark())));
        Findings::new(
            vec![table.with_rows([("all", sums.concat())])],
            DotChart::new("The first time against the tenth", legend, marks),
            [
                Some(largest(results, first)),
                first_uses(results, first),
                (measured.len() > 1).then(|| loading(results)),
            ],
        )
    }
}

fn whole(results: &Results<ColdSetting>, setting: ColdSetting) -> Repeats {
    let sums = results.each(setting, |repeat| {
        Some(repeat.start.cold_start.iter().map(|step| step.first.as_f64()).sum())
    });
    sums.with_floor(1.25)
}

/// The steps of a start, longest first.
fn ranked(results: &Results<ColdSetting>, setting: ColdSetting) -> Vec<&str> {
    let mut steps = results.step_names(setting);
    steps.sort_by_key(|step| Reverse(results.first(setting, step).time()));
    steps
}

fn largest(results: &Results<ColdSetting>, setting: ColdSetting) -> String {
    let steps = ranked(results, setting).into_iter().take(3);
    format!(
        "With {setting}, a fresh process spends {} on these steps. The longest are {}.",
        whole(results, setting),
        listed(steps.map(|step| format!("{step} ({})", results.first(setting, step)))),
    )
}

fn first_uses(results: &Results<ColdSetting>, setting: ColdSetting) -> Option<String> {
    let times = |step| (step, results.first(setting, step), results.tenth(setting, step));
    let slow: Vec<_> = (ranked(results, setting).into_iter().map(times))
        .filter(|(_, first, tenth)| first.exceeds(tenth))
        .map(|(step, first, tenth)| format!("{step} ({first} against {tenth})"))
        .collect();
    (!slow.is_empty()).then(|| {
        format!(
            "The first time takes longer than the tenth for {}. Do each once before the work \
             that has a deadline.",
            listed(slow)
        )
    })
}

fn loading(results: &Results<ColdSetting>) -> String {
    for (setting, lazy) in [(LAZY, true), (EAGER, false)] {
        let mut probes = results.repeats(setting).filter_map(|repeat| repeat.start.probe.as_ref());
        if probes.any(|probe| probe.lazy_loading == Some(!lazy)) {
            return format!(
                "This driver did not use {setting} when asked, so both columns show the same mode."
            );
        }
    }
    let changed = |slow, fast| -> Vec<String> {
        let differs = |step: &&str| {
            let (slow, fast) = (results.first(slow, step), results.first(fast, step));
            slow.exceeds(&fast) && slow.beyond(&fast) > NOTABLE
        };
        let words = |step| {
            format!("{step} ({} to {})", results.first(LAZY, step), results.first(EAGER, step))
        };
        ranked(results, slow).into_iter().filter(differs).map(words).collect()
    };
    let overall = whole(results, EAGER).compared_with(&whole(results, LAZY));
    let mut words = format!("With CUDA_MODULE_LOADING=EAGER, the whole start is {overall}.");
    for (verb, steps) in [("shortens", changed(LAZY, EAGER)), ("lengthens", changed(EAGER, LAZY))] {
        if !steps.is_empty() {
            words += &format!(" It {verb} {}.", listed(steps));
        }
    }
    words
}
