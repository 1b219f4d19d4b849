//! The screens that stand in for the dashboard.

use ratatui::layout::Constraint::Length;

use super::parts::hint;
use super::{footer, header};
use crate::model::{Failure, SourceKind};
use crate::report::Health;
use crate::tui::draw::{Canvas, Prose, span};
use crate::tui::keys::DEMO;
use crate::tui::scene::Scene;
use crate::tui::theme::{MUTED, PLAIN, STALL, STRONG, WARN};

/// Columns and rows.
pub const SMALLEST: (u16, u16) = (60, 20);

/// Before the first segment. A warning may say why there is none.
pub fn starting(scene: &Scene, body: &mut Canvas) {
    let live = scene.live;
    let over = matches!(live.health, Health::Ended | Health::Failed(_));
    let mut inside =
        body.panel(if over { "No samples" } else { "Starting" }, "", Default::default());
    if !live.report.warnings.is_empty() {
        let mut prose = Prose::new(inside.width());
        live.report.warnings.iter().for_each(|text| prose.labelled(span("▲ ", WARN), text, PLAIN));
        return inside.lines(prose.lines);
    }
    inside.placeholder(match live.playback {
        Some(_) => "Nothing has been measured at this point of the file.",
        None if over => "It ended before there was a sample.",
        None if live.has_knobs => "Loading the driver and warming up. This takes a second or two.",
        None => "Charts appear once the same work has run on the GPU a few times.",
    });
}

pub fn failure(scene: &Scene, failure: &Failure, screen: &mut Canvas) {
    let width = screen.width().min(76);
    let mut prose = Prose::new(width.saturating_sub(4));
    prose.lines.push(Default::default());
    let mut message = failure.message.clone();
    if let Some(first) = message.get_mut(..1).filter(|_| !failure.message.starts_with("lib")) {
        first.make_ascii_uppercase();
    }
    prose.labelled(span("✗ ", STALL), &message, STRONG);
    prose.gap();
    prose.lines.push(hint(&DEMO.to_string(), "try the demo: a simulated GPU, not this machine"));
    prose.lines.push(hint("q", "quit"));
    prose.gap();
    footer::messages(scene, &mut prose);
    let room = screen.whole().centered(Length(width), Length(prose.lines.len() as u16 + 2));
    screen.part(room).panel("Cannot measure", "", header::name(scene)).lines(prose.lines);
}

/// Keys still work in a small window, so their questions and notices show here too.
pub fn too_small(scene: &Scene, screen: &mut Canvas) {
    let mut prose = Prose::new(screen.width());
    if scene.latest.report.source.kind == SourceKind::Simulated {
        prose.add("SIMULATED", WARN);
    }
    footer::messages(scene, &mut prose);
    let ((width, height), (columns, rows)) = (SMALLEST, (screen.width(), screen.height()));
    prose.add(&format!("Please make the window {width}x{height} or larger."), STRONG);
    prose.add(&format!("It is {columns}x{rows} now. q quits."), MUTED);
    prose.gap();
    prose.add(scene.segment.map_or("", |segment| &segment.diagnosis.verdict), PLAIN);
    screen.lines(prose.lines);
}
