//! The keys, and how to read the screen.

use ratatui::text::Line;
use strum::VariantArray;

use super::parts::page;
use crate::model::{Phase, Subject};
use crate::tui::draw::{Canvas, Prose, span};
use crate::tui::keys::{BINDINGS, Group};
use crate::tui::scene::Scene;
use crate::tui::theme::{self, KEY, MUTED, PLAIN, STRONG};
use crate::tui::words;

const COLUMN: usize = 38;

pub fn render(scene: &Scene, canvas: &mut Canvas) -> u16 {
    let two_columns = canvas.width() >= 76;
    page(scene, canvas, "Help", |prose| {
        let groups = Group::of(scene.latest).iter().copied();
        let mut left: Vec<_> = groups.filter(|&it| it != Group::Looking).flat_map(keys).collect();
        let right = keys(Group::Looking);
        if two_columns {
            left.resize(left.len().max(right.len()), Line::default());
            for (row, beside) in left.iter_mut().zip(right) {
                row.push_span(" ".repeat(COLUMN.saturating_sub(row.width())));
                row.extend(beside.spans);
            }
        } else {
            left.extend(right);
        }
        prose.lines = left;
        prose.gap();
        glossary(scene.subject(), prose);
    })
}

fn keys(group: Group) -> Vec<Line<'static>> {
    let heading = match group {
        Group::Knobs => "Knobs (a capital steps back)",
        Group::Measuring => "Measuring",
        Group::Replay => "Replay",
        Group::Looking => "Looking",
    };
    let rows = BINDINGS.iter().filter(|binding| binding.group == group).map(|binding| {
        Line::from(vec![span(format!("{:<9}", binding.label), KEY), span(binding.about, PLAIN)])
    });
    [span(heading, STRONG).into()].into_iter().chain(rows).collect()
}

fn glossary(subject: Subject, prose: &mut Prose) {
    let (one, many) = (subject.noun(), subject.plural());
    prose.add(&format!("One {one}, from due to done"), STRONG);
    for (step, &phase) in Phase::VARIANTS.iter().enumerate() {
        let bar = format!("{:<9}{:<17}", phase.to_string(), " ".repeat(3 * step) + "■■■");
        let meaning = words::meaning(phase.metric(), subject);
        prose.labelled(span(bar, theme::phase(phase)), meaning, PLAIN);
    }
    prose.gap();
    let segment = match subject {
        Subject::Probe => {
            "the launches with one set of knobs; each turn of a knob starts a new one"
        }
        Subject::Program => "one loop of one process, with a baseline of its own",
        Subject::Log => "the cycles of one run",
        Subject::Trace => "the launches of one process on one GPU",
    };
    let terms = [
        ("launch", "call and queue together: how late the kernel starts"),
        ("total", "all five phases: what a control loop would feel"),
        ("p99", &format!("99 of 100 {many} took this long or less; p50 is the usual {one}")),
        ("stall", &format!("a {one} whose total is far above the usual")),
        ("segment", segment),
    ];
    for (term, meaning) in terms {
        prose.labelled(span(format!("{term:<9}"), MUTED), meaning, PLAIN);
    }
}
