//! A table that sheds its least important columns rather than cut a number.

use ratatui::layout::Rect;
use ratatui::text::Span;

use super::{Canvas, span};
use crate::tui::theme::{KEY, MUTED, STRONG};

const MARGIN: u16 = 2;
const GAP: u16 = 2;

#[derive(Clone, Copy)]
pub struct Column {
    title: &'static str,
    width: u16,
    /// Text is set to the left and may grow; numbers are set to the right.
    text: bool,
    /// The highest goes first when room is short.
    rank: u8,
}

impl Column {
    pub const fn number(title: &'static str, width: u16, rank: u8) -> Self {
        Self { title, width, text: false, rank }
    }

    pub const fn text(title: &'static str, width: u16, rank: u8) -> Self {
        Self { title, width, text: true, rank }
    }
}

pub struct Table<'a> {
    pub columns: &'a [Column],
    pub rows: usize,
    pub chosen: Option<usize>,
}

impl Table<'_> {
    /// Scrolls to keep the chosen row in sight, and asks only for the rows that show.
    pub fn render(&self, canvas: &mut Canvas, row: impl Fn(usize) -> Vec<Span<'static>>) {
        let room = usize::from(canvas.height().saturating_sub(1));
        let first = self.chosen.unwrap_or(0).saturating_sub(room / 2);
        let first = first.min(self.rows.saturating_sub(room));
        let places = self.places(canvas.width());
        let titles = self.columns.iter().map(|column| span(column.title, MUTED)).collect();
        self.render_row(canvas, 0, titles, &places);
        for (y, index) in (1..canvas.height()).zip(first..self.rows) {
            let mut cells = row(index);
            if self.chosen == Some(index) {
                canvas.put(0, y, '▸', KEY);
                cells = cells.into_iter().map(|cell| cell.patch_style(STRONG)).collect();
            }
            self.render_row(canvas, y, cells, &places);
        }
    }

    fn render_row(&self, canvas: &mut Canvas, y: u16, cells: Vec<Span<'static>>, at: &[Rect]) {
        for ((column, cell), place) in self.columns.iter().zip(cells).zip(at) {
            let mut room = canvas.part(Rect { y, ..*place });
            if column.text { room.text(0, 0, cell) } else { room.right(room.width(), 0, cell) }
        }
    }

    /// A column that is left out gets no width.
    fn places(&self, width: u16) -> Vec<Rect> {
        let kept = |rank: u8| self.columns.iter().filter(move |column| column.rank <= rank);
        let needs = |rank| kept(rank).map(|column| column.width + GAP).sum::<u16>() + MARGIN - GAP;
        let rank = (0..10).rfind(|&rank| needs(rank) <= width).unwrap_or(0);
        let texts = kept(rank).filter(|column| column.text).count().max(1) as u16;
        let spare = (width.saturating_sub(needs(rank)) / texts).min(24);
        let mut x = MARGIN;
        let place = |column: &Column| {
            if column.rank > rank {
                return Rect::ZERO;
            }
            let place = Rect::new(x, 0, column.width + if column.text { spare } else { 0 }, 1);
            x += place.width + GAP;
            place
        };
        self.columns.iter().map(place).collect()
    }
}
