//! The bottom of every view: a question, a message, or the keys that matter here.

use ratatui::layout::Rect;
use ratatui::text::Line;

use super::parts::hint;
use crate::model::Subject;
use crate::tui::draw::{Canvas, Prose, joined, span};
use crate::tui::keys::{END_PROGRAM, LEAVE_PROGRAM, YES};
use crate::tui::scene::Scene;
use crate::tui::selection::View;
use crate::tui::theme::{KEY, PLAIN, STALL, STRONG, WARN, badge};

const MOST_ROWS: usize = 5;

/// Gives the rows that it took.
pub fn render(scene: &Scene, screen: &mut Canvas) -> u16 {
    let width = screen.width() - 2;
    let mut prose = Prose::new(width);
    messages(scene, &mut prose);
    prose.lines.truncate(MOST_ROWS);
    let prompts = scene.prompts;
    if prompts.question.is_none() && prompts.notice.is_none() && !prompts.quitting {
        let always = joined([hint("?", "help"), hint("q", "quit")], &span("  ", PLAIN), width);
        let mut keys = joined(hints(scene), &span("  ", PLAIN), width - always.width() as u16 - 2);
        keys.push_span(
            " ".repeat(usize::from(width).saturating_sub(keys.width() + always.width())),
        );
        keys.extend(always.spans);
        prose.lines.push(keys);
    }
    let rows = prose.lines.len() as u16;
    screen.part(Rect::new(1, screen.height() - rows, width, rows)).lines(prose.lines);
    rows
}

pub fn messages(scene: &Scene, prose: &mut Prose) {
    if let Some(question) = &scene.prompts.question {
        let (knob, who) = (question.knob, &question.neighbour);
        let value = knob.value(&question.knobs);
        let text = format!("Set {knob} to {value}? That would slow down {who} on this GPU.");
        prose.labelled(span("▲ ", WARN), &text, STRONG);
        let yes = [span("  ", PLAIN), span(format!(" {YES} "), badge(WARN))];
        let rest = span(" go ahead, or any other key to leave it as it is", PLAIN);
        prose.lines.push(yes.into_iter().chain([rest]).collect());
    }
    if scene.prompts.quitting {
        prose.labelled(span("▲ ", WARN), "The program is still running.", STRONG);
        let answers = [(END_PROGRAM, "end it"), (LEAVE_PROGRAM, "leave it running")];
        let answers = answers.into_iter().flat_map(|(key, answer)| {
            [
                span("  ", PLAIN),
                span(format!(" {key} "), badge(WARN)),
                span(format!(" {answer}"), PLAIN),
            ]
        });
        prose.lines.push(answers.chain([span("  Esc", KEY), span(" stay here", PLAIN)]).collect());
    }
    if let Some(notice) = &scene.prompts.notice {
        prose.labelled(span("▸ ", KEY), notice, STRONG);
    }
    if let Some(trouble) = scene.latest.recording.as_ref().and_then(|file| file.trouble.as_ref()) {
        prose.labelled(span("✗ Recording: ", STALL.patch(STRONG)), trouble, PLAIN);
    }
}

/// The keys for this view, the most useful first: the last ones may not fit.
fn hints(scene: &Scene) -> Vec<Line<'static>> {
    let selection = scene.selection;
    let replay = scene.latest.playback.as_ref();
    let mut hints = Vec::new();
    if selection.help {
        return vec![hint("Esc", "close")];
    }
    if selection.segment.is_some() || (selection.stall.is_some() && selection.view == View::Stalls)
    {
        hints.push(hint("Esc", "latest"));
    }
    match selection.view {
        View::Stalls => hints.extend([hint("↑↓", "choose"), hint("o", "order")]),
        View::Segments => hints.extend([hint("↑↓", "choose"), hint("b", "pin as baseline")]),
        _ => hints.push(hint("Tab", "view")),
    }
    match replay {
        Some(playback) => hints.extend([
            hint("space", if playback.paused { "play" } else { "pause" }),
            hint("←→", "seek"),
            hint("nN", "stall"),
            hint("<>", "speed"),
        ]),
        None => {
            let halt = hint("h", if scene.prompts.halt_wanted { "resume" } else { "halt" });
            hints.extend(scene.latest.has_knobs.then_some(halt));
            hints.push(hint("space", if scene.frozen { "unfreeze" } else { "freeze" }));
        }
    }
    hints.extend((scene.current().len() > 1).then(|| {
        hint("d", if scene.subject() == Subject::Program { "next loop" } else { "next" })
    }));
    hints.push(hint("p", "picture"));
    hints.extend(replay.is_none().then(|| hint("f", "save last minute")));
    if matches!(selection.view, View::Overview | View::Timeline) {
        hints.extend([hint("t", "which time"), hint("+-", "zoom"), hint("b", "pin")]);
    }
    hints
}
