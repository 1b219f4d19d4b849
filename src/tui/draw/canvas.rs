//! A rectangle of the screen with its own origin. Nothing that is drawn can leave it.

use ratatui::buffer::{Buffer, Cell};
use ratatui::layout::{Margin, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Widget};

use super::{Prose, span};
use crate::tui::theme::{FRAME, MUTED, STRONG};

const EIGHTHS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

pub struct Canvas<'a> {
    buffer: &'a mut Buffer,
    area: Rect,
}

impl<'a> Canvas<'a> {
    pub fn new(buffer: &'a mut Buffer) -> Self {
        Self { area: buffer.area, buffer }
    }

    pub fn width(&self) -> u16 {
        self.area.width
    }

    pub fn height(&self) -> u16 {
        self.area.height
    }

    /// All of it, in its own coordinates.
    pub fn whole(&self) -> Rect {
        Rect::new(0, 0, self.width(), self.height())
    }

    pub fn part(&mut self, part: Rect) -> Canvas<'_> {
        let (x, y) = (self.area.x.saturating_add(part.x), self.area.y.saturating_add(part.y));
        let area = Rect::new(x, y, part.width, part.height).intersection(self.area);
        Canvas { buffer: self.buffer, area }
    }

    /// Draws a frame, and gives the room inside it. The detail yields to the title, and the note
    /// on the right to both.
    pub fn panel(&mut self, title: &str, detail: &str, note: Line<'static>) -> Canvas<'_> {
        let frame = Block::bordered().border_type(BorderType::Rounded).border_style(FRAME);
        frame.render(self.area, self.buffer);
        let mut heading = Line::from(span(format!(" {title} "), STRONG));
        let note = padded(note);
        let room = usize::from(self.width().saturating_sub(4));
        let detail = span(format!("{detail} "), MUTED);
        if detail.width() > 1 && heading.width() + detail.width() + note.width() <= room {
            heading.push_span(detail);
        }
        let mut top = self.part(Rect::new(1, 0, self.width().saturating_sub(2), 1));
        if heading.width() + note.width() <= room + 1 {
            top.right(top.width(), 0, note);
        }
        top.text(0, 0, heading);
        self.part(self.whole().inner(Margin::new(2, 1)))
    }

    /// A note on the lower edge of a panel.
    pub fn caption(&mut self, note: Line<'static>) {
        let note = padded(note);
        if note.width() + 2 <= usize::from(self.width()) {
            self.right(self.width().saturating_sub(1), self.height().saturating_sub(1), note);
        }
    }

    pub fn cell(&mut self, x: u16, y: u16) -> Option<&mut Cell> {
        let inside = x < self.width() && y < self.height();
        inside.then(|| self.buffer.cell_mut((self.area.x + x, self.area.y + y)))?
    }

    pub fn is_blank(&mut self, x: u16, y: u16) -> bool {
        self.cell(x, y).is_some_and(|cell| cell.symbol() == " ")
    }

    pub fn put(&mut self, x: u16, y: u16, symbol: char, style: Style) {
        if let Some(cell) = self.cell(x, y) {
            cell.reset();
            cell.set_char(symbol).set_style(style);
        }
    }

    /// Draws only where nothing is yet.
    pub fn put_behind(&mut self, x: u16, y: u16, symbol: char, style: Style) {
        if self.is_blank(x, y) {
            self.put(x, y, symbol, style);
        }
    }

    /// Text that does not fit ends in an ellipsis.
    pub fn text(&mut self, x: u16, y: u16, line: impl Into<Line<'static>>) {
        let (line, room) = (line.into(), self.width().saturating_sub(x));
        if y >= self.height() || room == 0 {
            return;
        }
        let cut = line.width() > usize::from(room);
        let length = if cut { room - 1 } else { line.width() as u16 };
        (x..x + length).for_each(|x| self.put(x, y, ' ', Style::new()));
        self.buffer.set_line(self.area.x + x, self.area.y + y, &line, length);
        if cut {
            self.put(x + length, y, '…', MUTED);
        }
    }

    /// Text that ends just before `end`.
    pub fn right(&mut self, end: u16, y: u16, line: impl Into<Line<'static>>) {
        let line = line.into();
        self.text(usize::from(end).saturating_sub(line.width()) as u16, y, line);
    }

    /// A label centred on `x`, unless it would touch another. Says whether it was drawn.
    pub fn label(&mut self, x: u16, y: u16, label: Span<'static>) -> bool {
        let length = label.width() as u16;
        let from = x.saturating_sub(length / 2).min(self.width().saturating_sub(length));
        let end = (from + length + 1).min(self.width());
        let free = (from.saturating_sub(1)..end).all(|x| self.is_blank(x, y));
        if free {
            self.text(from, y, label);
        }
        free
    }

    pub fn lines(&mut self, lines: impl IntoIterator<Item = Line<'static>>) {
        (0..self.height()).zip(lines).for_each(|(y, line)| self.text(0, y, line));
    }

    /// What stands in the middle of a panel that has nothing to show.
    pub fn placeholder(&mut self, text: &str) {
        let mut prose = Prose::new(self.width().min(64));
        prose.add(text, MUTED);
        let top = self.height().saturating_sub(prose.lines.len() as u16) / 2;
        for (y, line) in (top..self.height()).zip(prose.lines) {
            self.text(self.width().saturating_sub(line.width() as u16) / 2, y, line);
        }
    }

    /// A bar up from the bottom, never too short to see.
    pub fn bar(&mut self, x: u16, share: f64, style: Style) {
        let rows = self.height();
        let eighths = ((share * f64::from(rows) * 8.0).round() as usize).max(1);
        for row in (0..rows).take(eighths.div_ceil(8)) {
            let symbol = EIGHTHS[(eighths - usize::from(row) * 8).min(8) - 1];

            self.put(x, rows - 1 - row, symbol, style);
        }
    }

    /// The column at a share of the width.
    pub fn x_at(&self, share: f64) -> u16 {
        ((share * f64::from(self.width())) as u16).min(self.width().saturating_sub(1))
    }

    /// The row at a share of the height, counted from the bottom.
    pub fn y_at(&self, share: f64) -> u16 {
        self.height().saturating_sub(1).saturating_sub((share * f64::from(self.height())) as u16)
    }
}

fn padded(mut note: Line<'static>) -> Line<'static> {
    if note.width() > 0 {
        note.spans.insert(0, Span::raw(" "));
        note.push_span(" ");
    }
    note
}
