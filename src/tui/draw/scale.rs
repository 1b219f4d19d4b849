//! Draws an axis of durations.

use ratatui::layout::Rect;

use super::canvas::Canvas;
use super::text::span;
use crate::report::charts::Scale;
use crate::tui::theme::{FRAME, MUTED};

impl Scale {
    /// Draws the axis down the left edge, in `gutter` columns. Gives the area beside it.
    pub fn draw_upright(self, gutter: u16, canvas: &mut Canvas) -> Rect {
        let rows = canvas.height();
        (0..rows).for_each(|y| canvas.put(gutter - 1, y, '│', FRAME));
        for (place, name) in self.ticks((rows * 2 / 5 + 1).max(3)).into_iter().rev() {
            let y = canvas.y_at(place);
            if canvas.is_blank(gutter - 3, y) {
                canvas.right(gutter - 2, y, span(name, MUTED));
                canvas.put(gutter - 1, y, '┤', FRAME);
            }
        }
        Rect::new(gutter, 0, canvas.width().saturating_sub(gutter), rows)
    }
}
