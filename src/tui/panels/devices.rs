//! Several GPUs side by side, on one scale.

use ratatui::layout::Constraint::Fill;
use ratatui::layout::{Layout, Rect};
use ratatui::text::Line;

use super::{hint, histogram, verdict};
use crate::report::SegmentReport;
use crate::tui::draw::{Canvas, LogScale, joined, span};
use crate::tui::scene::{Scene, device_of};
use crate::tui::theme::{MUTED, PLAIN, STRONG};

const NARROWEST: u16 = 26;

pub fn render(scene: &Scene, canvas: &mut Canvas) {
    let devices = scene.devices();
    let scale = histogram::scale(scene, devices.iter().map(|segment| segment.as_ref()));
    let chosen = devices.iter().position(|other| scene.segment.is_some_and(|s| s.id == other.id));
    let chosen = chosen.unwrap_or(0);
    let shown = devices.len().min(usize::from(canvas.width() / NARROWEST).max(1));
    let first = (chosen + 1).saturating_sub(shown);
    let cards = Layout::horizontal(vec![Fill(1); shown]).split(canvas.whole());
    for (index, &area) in (first..).zip(cards.iter()) {
        card(scene, devices[index], index == chosen, scale, &mut canvas.part(area));
    }
    let hidden = devices.len() - shown;
    let more = if hidden > 0 { format!(", {hidden} more") } else { String::new() };
    canvas.caption(hint("d", &format!("next device{more}")));
}

fn card(
    scene: &Scene,
    segment: &SegmentReport,
    chosen: bool,
    scale: Option<LogScale>,
    canvas: &mut Canvas,
) {
    let title = format!("{}GPU {}", if chosen { "▸ " } else { "" }, device_of(segment));
    let name = segment.device.as_ref().and_then(|device| device.name.as_deref());
    let (mark, style) = verdict::mark(segment);
    let note = Line::from(vec![span(format!("{} ", scene.metric), MUTED), span(mark, style)]);
    let mut inside = canvas.panel(&title, name.unwrap_or_default(), note);
    let (Some(scale), Some((figures, count))) = (scale, scene.figures(segment, scene.metric))
    else {
        return inside.placeholder("No launches yet.");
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
