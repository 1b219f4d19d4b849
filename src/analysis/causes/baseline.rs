//! "Is this normal?": the median beside published or measured figures for the same GPU.

use std::sync::LazyLock;

use serde::Deserialize;

use super::case::{Case, idle_gap};
use crate::model::text::printable;
use crate::model::{Knobs, Metric, Nanos, Rate, Wait};
use crate::report::Finding;

/// Two quiet runs differ by about this much, and hosts differ by more.
const MARGIN: f64 = 1.5;
/// More than hosts differ.
const FAR: f64 = 3.0;

static REFERENCES: LazyLock<Vec<Reference>> = LazyLock::new(|| {
    let table = include_str!("../../../assets/reference-figures.csv");
    csv::Reader::from_reader(table.as_bytes()).deserialize().filter_map(Result::ok).collect()
});

#[derive(Deserialize)]
struct Reference {
    /// Whole words of the name that CUDA gives the device.
    device: String,
    graph: u32,
    metric: Metric,
    low_ns: Nanos,
    high_ns: Nanos,
    conditions: String,
    source: String,
}

pub fn sentence(case: &Case) -> Option<String> {
    let launch = case.figures(Metric::Launch)?.p50;
    let ours = format!("The median launch takes {launch}");
    let Some(name) = case.segment.device.as_ref().and_then(|device| device.name.as_deref()) else {
        return Some(format!("{ours}. The GPU is not named, so there is no reference figure"));
    };
    let graph = case.knobs().map_or(0, |knobs| knobs.graph);
    let Some(reference) = find(name, graph).or_else(|| find(name, 0)) else {
        return Some(format!("{ours}. There is no reference figure for {}", printable(name)));
    };
    let Reference { metric, low_ns: low, high_ns: high, conditions, source, .. } = reference;
    let median = case.figures(*metric)?.p50;
    let judgement = match case.knobs() {
        Some(knobs) if graph == reference.graph && is_plain(knobs) => {
            match median.as_f64() / high.as_f64() {
                ratio if ratio > MARGIN => format!("{ratio:.1} times the reference"),
                _ if case.segment.backed_off > Some(case.segment.measured / 10) => {
                    "which is normal, but mostly from when the GPU was free".to_owned()
                }
                _ => "which is normal".to_owned(),
            }
        }
        Some(_) => "with knobs that the reference does not cover".to_owned(),
        None => "in a program that the reference does not cover".to_owned(),
    };
    let range = if low == high { format!("about {low}") } else { format!("{low} to {high}") };
    Some(format!(
        "The median {metric} takes {median}, {judgement}: {range} on {conditions} (source: {source})"
    ))
}

/// A median far above its reference, unless the findings account for it.
pub fn far_above(case: &Case, findings: &[Finding]) -> Option<String> {
    let knobs = case.knobs().filter(|knobs| is_plain(knobs))?;
    let reference = find(case.segment.device.as_ref()?.name.as_deref()?, knobs.graph)?;
    let (metric, median) = (reference.metric, case.figures(reference.metric)?.p50);
    let ratio = median.as_f64() / reference.high_ns.as_f64();
    let explained: Nanos = findings.iter().filter_map(|finding| finding.time_lost).sum();
    (ratio >= FAR && explained < case.spent(median - reference.high_ns) / 2).then(|| {
        format!("The median {metric} takes {median}, {ratio:.1} times the reference for this GPU")
    })
}

fn find(name: &str, graph: u32) -> Option<&'static Reference> {
    let words = format!(" {} ", name.replace(|c: char| !c.is_alphanumeric(), " "));
    let mut references = REFERENCES.iter().filter(|reference| reference.graph == graph);
    references.find(|reference| words.contains(&format!(" {} ", reference.device)))
}

/// One small kernel, launched often, with nothing beside it.
fn is_plain(knobs: &Knobs) -> bool {
    let usual = Knobs::default();
    let measured_alike = Knobs {
        rate: Rate::Auto,
        graph: 0,
        wait: if knobs.wait == Wait::Block { Wait::Block } else { usual.wait },
        connections: None,
        devices: usual.devices.clone(),
        cpus: Vec::new(),
        priority: None,
        ..knobs.clone()
    };
    measured_alike == usual && idle_gap(knobs) <= Nanos::millis(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_of_the_table_is_read() {
        let table = include_str!("../../../assets/reference-figures.csv");
        assert_eq!(REFERENCES.len(), table.lines().count() - 1);
    }

    #[test]
    fn devices_match_by_whole_words() {
        assert_eq!(find("NVIDIA H100 80GB HBM3", 0).unwrap().high_ns, Nanos(7_600));
        assert_eq!(find("Orin (nvgpu)", 701).unwrap().metric, Metric::Call);
        assert!(find("NVIDIA GH200 480GB", 0).is_none());
    }
}
