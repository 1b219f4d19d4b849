//! A sweep's report as blocks.

use super::SweepReport;
use crate::model::text::counted;
use crate::model::{Knobs, SourceKind};
use crate::report::document::Document;

pub fn document(report: &SweepReport) -> Document {
    let mut document = Document::default();
    document.title(&title(report));
    document.paragraph(&method(report));
    for table in &report.findings.tables {
        document.heading(&table.title);
        document.headed_table([&table.header].into_iter().chain(&table.rows).cloned(), &[0]);
    }
    report.findings.charts.iter().for_each(|chart| document.dots(chart));
    document.bullets("Notes", &report.notes);
    document.bullets("Conclusion", &report.findings.conclusion);
    document
}

fn title(report: &SweepReport) -> String {
    let mut title = format!("gpulat sweep {}", report.name);
    if report.source.kind == SourceKind::Simulated {
        title += &format!(": SIMULATED ({})", report.source.detail.as_deref().unwrap_or("demo"));
    }
    title
}

fn method(report: &SweepReport) -> String {
    let devices = report.devices.iter().map(|device| {
        let name = device.name.as_deref().unwrap_or("unnamed");
        let cuda = device.cuda_driver.as_ref().map(|version| format!(", CUDA {version}"));
        format!("GPU {}: {name}{}", device.index, cuda.unwrap_or_default())
    });
    let hardware: Vec<_> = devices.chain(report.board.clone()).collect();
    format!(
        "{}. {} of each setting in shuffled order; a figure is the median of its repeats.{}",
        hardware.join("; "),
        counted(report.repeats.into(), "repeat", "repeats"),
        changed_knobs(&report.knobs),
    )
}

/// The knobs that differ from the defaults, so that a pasted table can be reproduced.
fn changed_knobs(knobs: &Knobs) -> String {
    let plain = Knobs { devices: knobs.devices.clone(), ..Knobs::default() };
    let [own, plain] = [knobs, &plain].map(|knobs| serde_json::to_value(knobs).unwrap_or_default());
    let changed: Vec<_> = (own.as_object().into_iter().flatten())
        .filter(|&(name, value)| plain[name] != *value)
        .map(|(name, value)| match (name.as_str(), value.as_str()) {
            ("rate", _) => format!("rate {}", knobs.rate),
            (_, Some(word)) => format!("{name} {word}"),
            (_, None) => format!("{name} {value}"),
        })
        .collect();
    if changed.is_empty() { String::new() } else { format!(" Knobs: {}.", changed.join(", ")) }
}
