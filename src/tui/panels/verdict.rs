//! The one sentence on top. What is wrong right now comes before what analysis found.

use ratatui::style::Style;
use ratatui::text::Line;

use crate::model::text::printable;
use crate::report::{Health, SegmentReport, Status};
use crate::tui::draw::{Prose, span};
use crate::tui::scene::Scene;
use crate::tui::theme::{GOOD, MUTED, STALL, STRONG, WARN};

pub fn lines(scene: &Scene, width: u16) -> Vec<Line<'static>> {
    let running = || scene.latest.report.segments.iter().filter(|segment| segment.running);
    // The loop need not be the one on screen.
    let stopped = running().filter(|segment| segment.stopped.is_some()).find_map(|segment| {
        let name = segment.program.as_ref()?;
        Some(printable(&format!("{}, {}: {}", name.name, name.label, segment.diagnosis.verdict)))
    });
    let blocked = running().filter_map(|segment| segment.blocked).max_by_key(|call| call.so_far);
    let (most_rows, (mark, style), text) = match (&scene.latest.health, blocked, scene.segment) {
        (Health::Failed(failure), ..) => (4, ("✗", STALL), failure.message.clone()),
        _ if stopped.is_some() => (2, ("▲", STALL), stopped.unwrap_or_default()),
        (_, Some(call), _) => {
            let (time, place) = (call.so_far.with_digits(2), call.phase.in_words());
            (
                2,
                ("▲", STALL),
                format!("A {} has been blocked for {time}, {place}", scene.subject().noun()),
            )
        }
        (.., Some(segment)) if scene.selection.segment.is_some() => {
            let verdict = &segment.diagnosis.verdict;
            (2, mark(segment), format!("Segment {} (earlier): {verdict}", segment.id.0))
        }
        (.., Some(segment)) if scene.is_inside_file() => {
            (2, mark(segment), format!("From start to end: {}", segment.diagnosis.verdict))
        }
        (.., Some(segment)) if !segment.diagnosis.verdict.is_empty() => {
            (2, mark(segment), segment.diagnosis.verdict.clone())
        }
        _ if scene.is_at_end() => (1, ("○", MUTED), "Nothing was measured".to_owned()),
        _ => (1, ("○", MUTED), format!("Waiting for the first {}", scene.subject().plural())),
    };
    let mut prose = Prose::new(width - 1);
    prose.labelled(span(format!("{mark} "), style), &text, STRONG);
    if prose.lines.len() > most_rows {
        prose.lines.truncate(most_rows);
        prose.lines[most_rows - 1].push_span("…");
    }
    prose.lines
}

/// A sign as well as a colour for how a segment is doing.
pub fn mark(segment: &SegmentReport) -> (&'static str, Style) {
    match segment.diagnosis.status {
        Status::Trouble => ("▲", STALL),
        Status::Stalls => ("●", WARN),
        Status::Fine => ("✓", GOOD),
        Status::Undecided => ("○", MUTED),
    }
}
