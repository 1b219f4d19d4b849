//! A sweep's report for the terminal.

use unicode_width::UnicodeWidthStr;

use super::{SweepReport, Table};
use crate::model::text::{counted, printable};
use crate::model::{Knobs, SourceKind};

pub fn text(report: &SweepReport) -> String {
    let mut text = format!("{}\n{}\n", title(report), wrapped(&method(report), ""));
    for table in &report.findings.tables {
        text += &format!("\n{}\n{}", wrapped(&table.title, ""), aligned(table));
    }
    for chart in &report.findings.charts {
        text += &format!("\n{}\n{}", chart.title, chart.draw());
    }
    for (heading, points) in lists(report) {
        text += &format!("\n{heading}\n");
        text.extend(points.iter().map(|point| wrapped(&printable(point), "- ") + "\n"));
    }
    text
}

pub(super) fn title(report: &SweepReport) -> String {
    let mut title = format!("gpulat sweep {}", report.name);
    if report.source.kind == SourceKind::Simulated {
        title += &format!(": SIMULATED ({})", report.source.detail.as_deref().unwrap_or("demo"));
    }
    title
}

pub(super) fn method(report: &SweepReport) -> String {
    let devices = report.devices.iter().map(|device| {
        let name = device.name.as_deref().unwrap_or("unnamed");
        let cuda = device.cuda_driver.as_ref().map(|version| format!(", CUDA {version}"));
        format!("GPU {}: {name}{}", device.index, cuda.unwrap_or_default())
    });
    let hardware: Vec<_> = devices.chain(report.board.clone()).collect();
    printable(&format!(
        "{}. {} of each setting in shuffled order; a figure is the median of its repeats.{}",
        hardware.join("; "),
        counted(report.repeats.into(), "repeat", "repeats"),
        changed_knobs(&report.knobs),
    ))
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

pub(super) fn lists(report: &SweepReport) -> impl Iterator<Item = (&str, &Vec<String>)> {
    [("Notes", &report.notes), ("Conclusion", &report.findings.conclusion)]
        .into_iter()
        .filter(|(_, points)| !points.is_empty())
}

fn wrapped(text: &str, bullet: &str) -> String {
    let indent = " ".repeat(bullet.len());
    let options = textwrap::Options::new(80).initial_indent(bullet).subsequent_indent(&indent);
    textwrap::fill(text, options.word_splitter(textwrap::WordSplitter::NoHyphenation))
}

fn aligned(table: &Table) -> String {
    let lines = || std::iter::once(&table.header).chain(&table.rows);
    let width =
        |column: usize| lines().filter_map(move |line| line.get(column)).map(|cell| cell.width());
    let mut text = String::new();
    for line in lines() {
        for (column, cell) in line.iter().enumerate() {
            let pad = " ".repeat(width(column).max().unwrap_or(0) - cell.width());
            text += &if column == 0 { format!("{cell}{pad}") } else { format!("  {pad}{cell}") };
        }
        text.truncate(text.trim_end().len());
        text.push('\n');
    }
    text
}
