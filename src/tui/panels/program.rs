//! The header's row for a watched program, in place of the knobs.

use ratatui::text::Line;

use super::parts::with_key;
use crate::model::Subject;
use crate::tui::draw::{joined, span};
use crate::tui::scene::Scene;
use crate::tui::theme::{FRAME, MUTED, PLAIN, STRONG};

/// The process and the loop on show; before there is one, the command.
pub fn line(scene: &Scene, width: u16) -> Option<Line<'static>> {
    let process = |name: &str, pid| {
        Line::from(vec![span(name, STRONG), span(format!(" (PID {pid})"), MUTED)])
    };
    let Some((segment, name)) = scene.segment.and_then(|it| Some((it, it.program.as_ref()?)))
    else {
        return scene.latest.child.as_ref().map(|child| process(&child.command, child.pid));
    };
    let loops = scene.current();
    let loops: Vec<_> = loops.iter().filter(|it| it.subject == Subject::Program).collect();
    let place = loops.iter().position(|other| other.id == segment.id).unwrap_or(0) + 1;
    let which =
        (loops.len() > 1).then(|| with_key(&format!("loop {place} of {}", loops.len()), "d"));
    let period = segment.usual_cycle.and_then(|cycle| cycle.period);
    let parts = [
        Some(process(&name.name, name.pid)),
        which,
        Some(span(&name.label, PLAIN).into()),
        period.map(|period| span(format!("every {period}"), PLAIN).into()),
        (!segment.running && !scene.is_at_end()).then(|| span("ended", MUTED).into()),
    ];
    Some(joined(parts.into_iter().flatten(), &span(" · ", FRAME), width))
}
