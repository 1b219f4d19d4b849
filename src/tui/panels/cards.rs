//! Several GPUs, processes or loops side by side. Loops differ too much to share a scale.

use ratatui::layout::Constraint::Fill;
use ratatui::layout::{Layout, Rect};
use ratatui::text::Line;

use super::parts::with_key;
use super::{histogram, verdict};
use crate::model::text::counted;
use crate::report::SegmentReport;
use crate::tui::draw::{Canvas, Scale, joined, shortened, span};
use crate::tui::scene::Scene;
use crate::tui::theme::{MUTED, PLAIN, STRONG, WARN};
use crate::tui::words;

const NARROWEST: u16 = 26;

/// How many cards fit side by side.
pub fn room(width: u16) -> usize {
    usize::from(width / NARROWEST).max(1)
}

pub fn render(scene: &Scene, canvas: &mut Canvas) {
    let segments = scene.current();
    let scale = histogram::scale(scene, segments.iter().map(|segment| segment.as_ref()));
    let chosen = segments.iter().position(|other| scene.segment.is_some_and(|s| s.id == other.id));
    let chosen = chosen.unwrap_or(0);
    let shown = segments.len().min(room(canvas.width()));
    let first = (chosen + 1).saturating_sub(shown);
    let cards = Layout::horizontal(vec![Fill(1); shown]).split(canvas.whole());
    for (index, &area) in (first..).zip(cards.iter()) {
        let segment = segments[index].as_ref();
        let scale =
            if segment.subject.is_a_loop() { histogram::scale(scene, [segment]) } else { scale };
        card(scene, segment, index == chosen, scale, &mut canvas.part(area));
    }
    let hidden = segments.len() - shown;
    let more = if hidden > 0 { format!(", {hidden} more") } else { String::new() };
    canvas.caption(with_key(&format!("next{more}"), "d"));
}

fn card(
    scene: &Scene,
    segment: &SegmentReport,
    chosen: bool,
    scale: Option<Scale>,
    canvas: &mut Canvas,
) {
    let (name, mut facts) = named(scene, segment);
    let (mark, style) = verdict::mark(segment);
    let title = span(format!("{}{name}", if chosen { "▸ " } else { "" }), PLAIN);
    let title = shortened(title, canvas.width().saturating_sub(9)).content;
    let mut note = Line::from(span(mark, style));
    let mut device = segment.device.as_ref().and_then(|device| device.name.as_deref());
    if segment.subject.is_a_loop() {
        device = None;
        facts.insert(0, trouble(segment));
    } else {
        note.spans.insert(0, span(format!("{} ", scene.metric), MUTED));
    }
    let mut inside = canvas.panel(&title, device.unwrap_or_default(), note);
    let rows = u16::from(!facts.is_empty());
    inside.text(0, 0, joined(facts, &span(" · ", MUTED), inside.width()));
    let mut inside = inside.part(Rect::new(0, rows, inside.width(), inside.height()));
    let (Some(scale), Some((figures, count))) = (scale, scene.figures(segment, scene.metric))
    else {
        return inside.placeholder(&words::none_yet(segment.subject));
    };
    let p99 = (count >= 100).then_some(("p99", figures.p99));
    let figures = [("p50", figures.p50), ("max", figures.max)].into_iter().chain(p99);
    let figures = figures.map(|(name, time)| {
        Line::from(vec![span(format!("{name} "), MUTED), span(time.to_string(), STRONG)])
    });
    inside.text(0, 0, joined(figures, &span(" ", PLAIN), inside.width()));
    let below = Rect::new(0, 1, inside.width(), inside.height());
    histogram::plot(scene, segment, scale, &mut inside.part(below));
}

/// The title, and what else tells a loop from the others. A loop goes by its thread's name, or by its
/// process's if that has no other loop.
fn named(scene: &Scene, segment: &SegmentReport) -> (String, Vec<Line<'static>>) {
    let Some(program) = &segment.program else { return (words::timeline(segment), Vec::new()) };
    let loops: Vec<_> = scene.current().iter().filter_map(|it| it.program.as_ref()).collect();
    let in_its_process = loops.iter().filter(|other| other.pid == program.pid).count();
    let (title, other) = match in_its_process {
        1 => (&program.name, Some(&program.label)),
        _ => (&program.label, (in_its_process < loops.len()).then_some(&program.name)),
    };
    let title = title.strip_prefix("thread ").unwrap_or(title).to_owned();
    (title, other.map(|name| span(name, MUTED).into()).into_iter().collect())
}

/// Its misses, or without a deadline its stalls.
fn trouble(segment: &SegmentReport) -> Line<'static> {
    let (count, one, many) = match segment.deadline {
        Some(deadline) => (deadline.misses, "miss", "misses"),
        None if segment.stalls.threshold.is_none() => return span("too early", MUTED).into(),
        None => (segment.stalls.count, "stall", "stalls"),
    };
    span(counted(count, one, many), if count > 0 { WARN } else { MUTED }).into()
}
