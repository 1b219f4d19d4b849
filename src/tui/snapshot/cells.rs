//! The cells of a frame that a terminal would show.

use ratatui::buffer::{Buffer, Cell};
use unicode_width::UnicodeWidthStr;

/// Each row's cells with their columns, less those that a wide character covers.
pub fn rows(frame: &Buffer) -> impl Iterator<Item = Vec<(usize, &Cell)>> {
    frame.content.chunks(usize::from(frame.area.width).max(1)).map(|row| {
        let mut free_from = 0;
        let visible = row.iter().enumerate().filter(|&(x, cell)| {
            let visible = x >= free_from;
            if visible {
                free_from = x + cell.symbol().width();
            }
            visible
        });
        visible.collect()
    })
}
