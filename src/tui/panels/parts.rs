//! Pieces that several panels share.

use ratatui::text::Line;

use crate::tui::draw::{Canvas, Prose, span};
use crate::tui::scene::Scene;
use crate::tui::theme::{KEY, MUTED};

/// For a list of keys: "h halt".
pub fn hint(key: &str, about: &str) -> Line<'static> {
    Line::from(vec![span(key, KEY), span(format!(" {about}"), MUTED)])
}

/// For a panel's edge: "last 10 s (a)". A key in front would be read as a word there.
pub fn with_key(text: &str, key: &str) -> Line<'static> {
    Line::from(vec![span(format!("{text} ("), MUTED), span(key, KEY), span(")", MUTED)])
}

/// A panel of text that scrolls. Gives how many rows it can scroll by.
pub fn page(
    scene: &Scene,
    canvas: &mut Canvas,
    title: &str,
    write: impl FnOnce(&mut Prose),
) -> u16 {
    let mut inside = canvas.panel(title, "", Line::default());
    let mut prose = Prose::new(inside.width().min(116));
    write(&mut prose);
    let most = u16::try_from(prose.lines.len()).unwrap_or(u16::MAX).saturating_sub(inside.height());
    let scroll = scene.selection.scroll.min(most);
    inside.lines(prose.lines.into_iter().skip(scroll.into()));
    inside.scrollbar(inside.whole(), scroll.into(), most.into());
    if most > 0 {
        canvas.caption(if scroll < most { hint("↓", "more") } else { hint("↑", "back") });
    }
    most
}
