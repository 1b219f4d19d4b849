//! The tables of times.

use strum::VariantArray;

use crate::model::{Metric, Phase, Point};
use crate::report::document::Document;
use crate::report::words;
use crate::report::{Figure, SegmentReport, Span};

const COLUMNS: [Figure; 7] = [
    Figure::Min,
    Figure::P50,
    Figure::Percentile(900_000),
    Figure::P99,
    Figure::P99_9,
    Figure::Percentile(999_900),
    Figure::Max,
];

pub fn metrics(document: &mut Document, segment: &SegmentReport) {
    if segment.metrics.is_empty() && segment.span.is_none() {
        return;
    }
    let row = |name: String, cell: &dyn Fn(Figure) -> String| {
        [name].into_iter().chain(COLUMNS.map(cell)).collect::<Vec<_>>()
    };
    let mut rows = vec![row(String::new(), &|figure| figure.to_string())];
    let mut legend = Vec::new();
    let from_submit =
        segment.span.is_some_and(|it| (it.from, it.to) == (Point::Submit, Point::Done));
    if let Some(span) = segment.span.as_ref().filter(|_| !from_submit) {
        rows.push(row(Span::NAME.to_owned(), &|figure| words::time(span.figure(figure))));
        legend.push(format!("{}: from `{}` to `{}`", Span::NAME, span.from, span.to));
    }
    for &metric in segment.metrics.keys() {
        rows.push(row(metric.to_string(), &|figure| words::time(segment.figure(metric, figure))));
    }
    for stage in &segment.stages {
        rows.push(row(format!("- {}", stage.name), &|figure| words::time(stage.figure(figure))));
    }
    legend.extend(segment.metrics.keys().filter_map(|metric| meaning(metric, segment)));
    legend.extend((!segment.stages.is_empty()).then(|| "listed last: its stages".to_owned()));
    if rows.iter().flatten().any(|cell| cell == words::UNKNOWN) {
        legend.push(format!("{}: too few samples", words::UNKNOWN));
    }
    document.space();
    document.headed_table(rows, &[0]);
    document.space();
    document.remark(&legend.join("; "));
}

pub fn cold_start(document: &mut Document, segment: &SegmentReport) {
    if segment.cold_start.is_empty() {
        return;
    }
    let rows = segment.cold_start.iter().map(|step| {
        let tenth = step.tenth.map(|tenth| format!("tenth time {tenth}")).unwrap_or_default();
        vec![step.step.clone(), step.first.to_string(), tenth]
    });
    document.heading("Cold start, before measuring began");
    document.table(rows, &[0, 2]);
}

pub fn meaning(metric: &Metric, segment: &SegmentReport) -> Option<String> {
    let meaning = match metric {
        Metric::Launch => "from the call to the kernel's start",
        Metric::Total if !segment.metrics.contains_key(&Metric::Wake) => "the whole cycle",
        Metric::Total => "from when it was due to the result",
        _ => {
            Phase::VARIANTS.iter().find(|phase| phase.metric() == *metric)?.meaning(segment.subject)
        }
    };
    Some(format!("{metric}: {meaning}"))
}
