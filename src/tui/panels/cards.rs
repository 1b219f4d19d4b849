//! The latest segments of several GPUs or processes side by side, on one scale.

use ratatui::layout::Constraint::Fill;
use ratatui::layout::{Layout, Rect};
use ratatui::text::Line;

use super::parts::with_key;
use super::{histogram, verdict};
use crate::report::SegmentReport;
use crate::tui::draw::{Canvas, Scale, joined, span};
use crate::tui::scene::Scene;
use crate::tui::theme::{MUTED, PLAIN, STRONG};
use crate::tui::words;

const NARROWEST: u16 = 26;

pub fn render(scene: &Scene, canvas: &mut Canvas) {
    let segments = scene.current();
    let scale = histogram::scale(scene, segments.iter().map(|segment| segment.as_ref()));
    let chosen = segments.iter().position(|other| scene.segment.is_some_and(|s| s.id == other.id));
    let chosen = chosen.unwrap_or(0);
    let shown = segments.len().min(usize::from(canvas.width() / NARROWEST).max(1));
    let first = (chosen + 1).saturating_sub(shown);
    let cards = Layout::horizontal(vec![Fill(1); shown]).split(canvas.whole());
    for (index, &area) in (first..).zip(cards.iter()) {
        card(scene, segments[index], index == chosen, scale, &mut canvas.part(area));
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
    let title = format!("{}{}", if chosen { "▸ " } else { "" }, words::timeline(segment));
    let name = segment.device.as_ref().and_then(|device| device.name.as_deref());
    let (mark, style) = verdict::mark(segment);
    let note = Line::from(vec![span(format!("{} ", scene.metric), MUTED), span(mark, style)]);
    let mut inside = canvas.panel(&title, name.unwrap_or_default(), note);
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
