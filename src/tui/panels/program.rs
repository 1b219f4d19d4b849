//! The header's row for a watched program, in place of the knobs.

use ratatui::text::Line;

use super::parts::with_key;
use crate::model::Subject;
use crate::tui::draw::{joined, span};
use crate::tui::scene::Scene;
use crate::tui::theme::{FRAME, MUTED, PLAIN, STRONG};

/// The process and the kind of cycle on show; before there is one, the command.
pub fn line(scene: &Scene, width: u16) -> Option<Line<'static>> {
    let process = |name: &str, pid| {
        Line::from(vec![span(name, STRONG), span(format!(" (PID {pid})"), MUTED)])
    };
    let Some((segment, kind)) = scene.segment.and_then(|it| Some((it, it.program.as_ref()?)))
    else {
        return scene.latest.child.as_ref().map(|child| process(&child.command, child.pid));
    };
    let kinds = scene.current();
    let kinds: Vec<_> = kinds.iter().filter(|it| it.subject == Subject::Program).collect();
    let place = kinds.iter().position(|other| other.id == segment.id).unwrap_or(0) + 1;
    let which =
        (kinds.len() > 1).then(|| with_key(&format!("kind {place} of {}", kinds.len()), "d"));
    let period = segment.usual_cycle.and_then(|cycle| cycle.period);
    let parts = [
        Some(process(&kind.name, kind.pid)),
        which,
        Some(span(&kind.label, PLAIN).into()),
        period.map(|period| span(format!("every {period}"), PLAIN).into()),
        (!segment.running && !scene.is_at_end()).then(|| span("ended", MUTED).into()),
    ];
    Some(joined(parts.into_iter().flatten(), &span(" · ", FRAME), width))
}
