//! Fits ratatui's table to a narrow panel by leaving out columns, where it would cut numbers.

use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use ratatui::widgets::{HighlightSpacing, Row, Table, TableState};

use super::canvas::Canvas;
use super::text::{shortened, span};
use crate::tui::theme::{KEY, MUTED, STRONG};

const POINTER: &str = "▸ ";
const GAP: u16 = 2;
/// The rank of a column that is not shown at any width.
const NEVER: u8 = 10;

#[derive(Clone, Copy)]
pub struct Column {
    title: &'static str,
    width: u16,
    /// Text is set to the left and may grow; numbers are set to the right.
    text: bool,
    /// The columns of the highest rank are the first to be left out.
    rank: u8,
}

impl Column {
    pub const fn number(title: &'static str, width: u16, rank: u8) -> Self {
        Self { title, width, text: false, rank }
    }

    pub const fn text(title: &'static str, width: u16, rank: u8) -> Self {
        Self { title, width, text: true, rank }
    }

    pub const fn only_if(self, shown: bool) -> Self {
        Self { rank: if shown { self.rank } else { NEVER }, ..self }
    }
}

/// Keeps the chosen row in the middle, and asks `row` only for the rows that show.
pub fn table(
    canvas: &mut Canvas,
    columns: &[Column],
    (rows, chosen): (usize, Option<usize>),
    row: impl Fn(usize) -> Vec<Span<'static>>,
) {
    let kept = |rank: u8| columns.iter().filter(move |column| column.rank <= rank);
    let needs = |rank| kept(rank).map(|column| column.width + GAP).sum::<u16>();
    let rank = (0..NEVER).rfind(|&rank| needs(rank) <= canvas.width()).unwrap_or(0);
    let texts = kept(rank).filter(|column| column.text).count().max(1) as u16;
    let spare = (canvas.width().saturating_sub(needs(rank)) / texts).min(32);
    let widths = kept(rank).map(|column| column.width + if column.text { spare } else { 0 });
    let fitted = |cells: Vec<Span<'static>>| {
        let cells = columns.iter().zip(cells).filter(|(column, _)| column.rank <= rank);
        Row::new(cells.map(|(column, cell)| match column.text {
            true => Line::from(shortened(cell, column.width + spare)),
            false => Line::from(cell).right_aligned(),
        }))
    };

    let room = usize::from(canvas.height().saturating_sub(1));
    let first = chosen.unwrap_or(0).saturating_sub(room / 2).min(rows.saturating_sub(room));
    let table = Table::new((first..rows).take(room).map(row).map(fitted), widths)
        .header(fitted(columns.iter().map(|column| span(column.title, MUTED)).collect()))
        .column_spacing(GAP)
        .highlight_symbol(span(POINTER, KEY))
        .highlight_spacing(HighlightSpacing::Always)
        .row_highlight_style(STRONG);
    let mut state = TableState::new().with_selected(chosen.map(|chosen| chosen - first));
    canvas.stateful(table, &mut state);
    let below_titles = Rect::new(0, 1, canvas.width(), room as u16);
    canvas.scrollbar(below_titles, first, rows.saturating_sub(room));
}
