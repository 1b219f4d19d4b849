//! A rectangle of the screen with its own origin. Nothing that is drawn can leave it.

use ratatui::buffer::{Buffer, Cell};
use ratatui::layout::{Margin, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{
    Block, BorderType, Scrollbar, ScrollbarOrientation, ScrollbarState, Sparkline, SparklineBar,
    StatefulWidget, Widget,
};

use super::text::{Prose, span};
use crate::tui::theme::{FRAME, MUTED, STRONG};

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

    /// The whole canvas, in its own coordinates.
    pub fn whole(&self) -> Rect {
        Rect::new(0, 0, self.width(), self.height())
    }

    pub fn part(&mut self, part: Rect) -> Canvas<'_> {
        let (x, y) = (self.area.x.saturating_add(part.x), self.area.y.saturating_add(part.y));
        let area = Rect::new(x, y, part.width, part.height).intersection(self.area);
        Canvas { buffer: self.buffer, area }
    }

    pub fn widget(&mut self, widget: impl Widget) {
        widget.render(self.area, self.buffer);
    }

    pub fn stateful<W: StatefulWidget>(&mut self, widget: W, state: &mut W::State) {
        widget.render(self.area, self.buffer, state);
    }

    /// Draws a border, and gives the area inside it. When the top edge is too short for all three
    /// texts, the detail is left out first and then the note.
    pub fn panel(&mut self, title: &str, detail: &str, note: Line<'static>) -> Canvas<'_> {
        self.widget(Block::bordered().border_type(BorderType::Rounded).border_style(FRAME));
        let mut heading = Line::from(span(format!(" {title} "), STRONG));
        let note = padded(note);
        let room = usize::from(self.width().saturating_sub(4));
        let detail = span(format!("· {detail} "), MUTED);
        if detail.width() > 3 && heading.width() + detail.width() + note.width() <= room {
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

    /// Draws on the border of the panel that this canvas is the inside of, beside `rows`.
    pub fn scrollbar(&mut self, rows: Rect, position: usize, last_position: usize) {
        let border = Rect::new(self.area.right() + 1, self.area.y + rows.y, 1, rows.height);
        let border = border.intersection(self.buffer.area);
        if last_position > 0 && !border.is_empty() {
            let bar = Scrollbar::new(ScrollbarOrientation::VerticalRight).thumb_style(MUTED);
            let bar = bar.begin_symbol(None).end_symbol(None).track_symbol(None);
            let mut state = ScrollbarState::new(last_position + 1).position(position);
            bar.render(border, self.buffer, &mut state);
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

    /// Draws part of a line that must show across bars too: a solid bar becomes its background.
    pub fn put_across(&mut self, x: u16, y: u16, symbol: char, style: Style) {
        let bar = self.cell(x, y).filter(|cell| cell.symbol() == "█").map(|cell| cell.fg);
        self.put(x, y, symbol, bar.map_or(style, |bar| STRONG.bg(bar)));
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

    /// An arrow at `x` with a name after it, or else before it, unless both would touch a label.
    pub fn pointer(&mut self, x: u16, y: u16, arrow: char, name: Span<'static>) {
        let length = name.width() as u16 + 1;
        let after = span(format!("{arrow}{}", name.content), name.style);
        let before = span(format!("{}{arrow}", name.content), name.style);
        if !(x + length <= self.width() && self.label(x + length / 2, y, after)) && x + 1 >= length
        {
            self.label(x + 1 - length + length / 2, y, before);
        }
    }

    pub fn lines(&mut self, lines: impl IntoIterator<Item = Line<'static>>) {
        (0..self.height()).zip(lines).for_each(|(y, line)| self.text(0, y, line));
    }

    /// Says, in the middle of a panel, why it has nothing to show.
    pub fn placeholder(&mut self, text: &str) {
        let mut prose = Prose::new(self.width().min(64));
        prose.add(text, MUTED);
        let top = self.height().saturating_sub(prose.lines.len() as u16) / 2;
        for (y, line) in (top..self.height()).zip(prose.lines) {
            self.text(self.width().saturating_sub(line.width() as u16) / 2, y, line);
        }
    }

    /// A bar up from the bottom in each column that has a share. None is too short to see.
    pub fn bars(&mut self, shares: impl IntoIterator<Item = Option<(f64, Style)>>) {
        let eighths = u64::from(self.height()) * 8;
        let bars = shares.into_iter().map(|bar| {
            let height = bar.map(|(share, _)| ((share * eighths as f64).round() as u64).max(1));
            SparklineBar::from(height).style(bar.map(|(_, style)| style))
        });
        self.widget(Sparkline::default().data(bars).max(eighths));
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
