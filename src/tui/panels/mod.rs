//! Each panel is a function of the scene and its room on the screen.

pub mod devices;
pub mod findings;
pub mod footer;
pub mod header;
pub mod help;
pub mod histogram;
mod knobs;
pub mod percentiles;
pub mod periods;
pub mod phases;
pub mod segments;
pub mod splash;
pub mod stalls;
pub mod system;
pub mod timeline;
mod verdict;
mod waterfall;

use ratatui::text::Line;

use super::draw::{Canvas, Prose, span};
use super::scene::Scene;
use super::theme::{KEY, MUTED};

/// A key, and what it does or has chosen.
fn hint(key: &str, about: &str) -> Line<'static> {
    Line::from(vec![span(key, KEY), span(format!(" {about}"), MUTED)])
}

/// A panel of text that scrolls. Gives how far it can.
fn page(scene: &Scene, canvas: &mut Canvas, title: &str, write: impl FnOnce(&mut Prose)) -> u16 {
    let mut inside = canvas.panel(title, "", Line::default());
    let mut prose = Prose::new(inside.width().min(116));
    write(&mut prose);
    let most = u16::try_from(prose.lines.len()).unwrap_or(u16::MAX).saturating_sub(inside.height());
    let scroll = scene.viewing.scroll.min(most);
    inside.lines(prose.lines.into_iter().skip(scroll.into()));
    if most > 0 {
        canvas.caption(if scroll < most { hint("↓", "more") } else { hint("↑", "back") });
    }
    most
}
