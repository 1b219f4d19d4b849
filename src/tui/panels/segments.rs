//! The segments side by side, so that a turn of a knob can be judged.

use std::collections::BTreeSet;
use std::sync::Arc;

use ratatui::text::Span;

use super::parts::with_key;
use super::periods;
use crate::model::text::grouped;
use crate::model::{Knobs, Subject};
use crate::report::SegmentReport;
use crate::tui::draw::{Canvas, Column, span, table};
use crate::tui::scene::{Scene, threshold};
use crate::tui::selection::View;
use crate::tui::theme::{MUTED, PINNED, PLAIN, STALL};
use crate::tui::words::{self, UNKNOWN};

fn columns(subject: Subject, has_deadline: bool) -> [Column; 11] {
    [
        Column::number("#", 3, 0),
        Column::text(
            if subject == Subject::Probe { "knobs" } else { "" },
            if subject == Subject::Program { 24 } else { 18 },
            0,
        ),
        Column::number("time", 7, 4),
        Column::number(subject.plural(), 11, 5),
        Column::number("p50", 7, 0),
        Column::number("p99", 7, 0),
        Column::number("p99.9", 7, 3),
        Column::number("max", 7, 0),
        Column::number("stalls", 7, 1),
        Column::number("misses", 7, 1).only_if(has_deadline),
        Column::number("repeating", 10, 2),
    ]
}

pub fn render(scene: &Scene, canvas: &mut Canvas) {
    let segments = scene.segments();
    let key = match scene.selection.view {
        View::Segments => with_key("which time", "t"),
        _ => with_key("compare", "6"),
    };
    let title = if scene.subject() == Subject::Program { "Loops" } else { "Segments" };
    let mut inside = canvas.panel(title, &format!("times are {}", scene.metric), key);
    let chosen = segments.iter().position(|other| scene.segment.is_some_and(|s| s.id == other.id));
    let processes: BTreeSet<_> =
        segments.iter().filter_map(|it| Some(it.program.as_ref()?.pid)).collect();
    let has_deadline = segments.iter().any(|segment| segment.deadline.is_some());
    let several = scene.current().len() > 1;
    table(
        &mut inside,
        &columns(scene.subject(), has_deadline),
        (segments.len(), chosen),
        |index| {
            let segment = &segments[index];
            if let Some(kind) = &segment.program {
                let name =
                    if processes.len() > 1 { format!("{}: ", kind.name) } else { String::new() };
                return row(scene, segment, &format!("{name}{}", kind.label));
            }
            let device = several.then(|| words::timeline(segment));
            let name =
                device.into_iter().chain(setting(segments, index)).collect::<Vec<_>>().join(", ");
            row(scene, segment, &name)
        },
    );
}

/// What sets a segment apart. The knob that was just turned comes first, so that it is never cut
/// off; the first segment names the knobs that the second turned.
fn setting(segments: &[Arc<SegmentReport>], index: usize) -> Vec<String> {
    let segment = &segments[index];
    let Some(knobs) = &segment.knobs else {
        return vec![words::device(segment).unwrap_or_else(|| format!("the {}", segment.subject))];
    };
    let comparable = |other: &&Arc<SegmentReport>| other.timeline_key() == segment.timeline_key();
    let (earlier, later) = (segments[..index].iter(), segments[index + 1..].iter());
    let neighbour =
        earlier.rev().chain(later).find(comparable).and_then(|other| other.knobs.as_ref());
    let mut parts = neighbour.map_or_else(Vec::new, |other| words::changes(other, knobs));
    let mut unusual = words::changes(&Knobs::default(), knobs);
    unusual.retain(|part| !parts.contains(part));
    parts.extend(unusual);
    if parts.is_empty() { vec!["default knobs".to_owned()] } else { parts }
}

fn row(scene: &Scene, segment: &SegmentReport, name: &str) -> Vec<Span<'static>> {
    let pinned = scene.baseline.as_ref().is_some_and(|baseline| baseline.is(segment));
    let setting = format!("{}{name}", if pinned { "• " } else { "" });
    let figures = segment.metrics.get(&scene.metric);
    let figure = |needs: u64, time: Option<_>| match time {
        Some(_) if segment.samples_of(scene.metric) < needs => span("too few", MUTED),
        Some(time) if threshold(segment).is_some_and(|limit| time > limit) => {
            span(words::time(Some(time)), STALL)
        }
        time => span(words::time(time), PLAIN),
    };
    let stalls = segment.stalls.threshold.map(|_| grouped(segment.stalls.count));
    let period = segment.periods.iter().find(|period| !period.harmless);
    let period = period.map(|period| periods::every(period, segment.subject));
    vec![
        span(segment.id.0.to_string(), MUTED),
        span(setting, if pinned { PINNED } else { PLAIN }),
        span(words::elapsed(segment.duration), MUTED),
        span(grouped(segment.samples), MUTED),
        figure(1, figures.map(|figures| figures.p50)),
        figure(100, figures.map(|figures| figures.p99)),
        figure(1_000, figures.map(|figures| figures.p99_9)),
        figure(1, figures.map(|figures| figures.max)),
        span(stalls.as_deref().unwrap_or(UNKNOWN), PLAIN),
        span(segment.deadline.map_or(UNKNOWN.to_owned(), |it| grouped(it.misses)), PLAIN),
        span(period.as_deref().unwrap_or(UNKNOWN), PLAIN),
    ]
}
