//! All segments at a glance.

use std::sync::Arc;

use super::page::Page;
use super::words::{self, UNKNOWN};
use crate::model::text::grouped;
use crate::model::{Knobs, Metric};
use crate::report::{Figure, SegmentReport};

pub fn verdicts(page: &mut Page, segments: &[Arc<SegmentReport>]) {
    match segments {
        [] => page.paragraph("", "Nothing was measured."),
        [only] => page.paragraph("", &only.diagnosis.verdict),
        _ => {
            for segment in segments {
                page.paragraph(&format!("Segment {}: ", segment.id.0), &segment.diagnosis.verdict);
            }
        }
    }
}

pub fn side_by_side(page: &mut Page, segments: &[Arc<SegmentReport>]) {
    let has = |metric: &Metric| segments.iter().any(|one| one.metrics.contains_key(metric));
    let metric = [Metric::Launch, Metric::Total].into_iter().find(has).unwrap_or(Metric::Launch);
    let heads =
        ["#", "launches", &format!("{metric} p50"), "p99", "max", "stalls", "lost", "every"];
    let mut rows = vec![heads.map(String::from).to_vec()];
    for segment in segments {
        let figure = |figure: Figure| words::time(segment.figure(metric, figure));
        let stalls = &segment.stalls;
        let period = segment.periods.iter().find(|period| !period.harmless);
        rows.push(vec![
            segment.id.0.to_string(),
            grouped(segment.samples),
            figure(Figure::P50),
            figure(Figure::P99),
            figure(Figure::Max),
            stalls.threshold.map_or(UNKNOWN.to_owned(), |_| grouped(stalls.count)),
            words::time(stalls.threshold.map(|_| stalls.time_lost)),
            words::time(period.map(|period| period.period)),
        ]);
    }
    page.space();
    page.table(&rows, &[]);
    if segments.len() > 1 {
        page.space();
        for segment in segments {
            page.paragraph(&format!("  {}: ", segment.id.0), &setting(segment));
        }
    }
}

fn setting(segment: &SegmentReport) -> String {
    let knobs = segment.knobs.as_ref().map(|knobs| {
        let turned = words::knobs_unlike(knobs, &Knobs::default(), &[]);
        if turned.is_empty() { "default knobs".to_owned() } else { turned }
    });
    let from = Some(format!("from {}", words::moment(segment.start)));
    let parts = [segment.device.as_ref().map(words::device), knobs, from];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}
