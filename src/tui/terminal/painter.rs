//! The escape sequences that turn one frame into the next.
//!
//! ratatui's own backend writes even the 16 basic colours as 256-colour codes, and sends a third
//! more bytes, which matter on a robot's radio link. A test in `tui/tests/frames.rs` measures that.

use std::fmt::Write;

use ratatui::buffer::{Buffer, Cell};
use ratatui::style::{Color, Modifier};
use unicode_width::UnicodeWidthStr;

#[derive(Clone, Copy, Default, PartialEq)]
struct Pen {
    ink: Color,
    paper: Color,
    modifier: Modifier,
}

/// A screen of another size than the frame is cleared first. The pen is left plain.
pub fn paint(shown: &Buffer, frame: &Buffer) -> String {
    if shown.area != frame.area {
        return format!("\x1b[m\x1b[2J{}", paint(&Buffer::empty(frame.area), frame));
    }
    let mut out = String::new();
    let (mut pen, mut cursor) = (Pen::default(), None);
    for (x, y, cell) in shown.diff_iter(frame) {
        let _ = match cursor {
            Some(at) if at == (x, y) => Ok(()),
            Some((from, row)) if row == y && from < x => write!(out, "\x1b[{}C", x - from),
            _ => write!(out, "\x1b[{};{}H", y + 1, x + 1),
        };
        pen.change(pen.for_cell(cell), &mut out);
        out.push_str(cell.symbol());
        // Terminals disagree about how wide the wide characters are.
        cursor = (cell.symbol().width() == 1).then_some((x + 1, y));
    }
    pen.change(Pen::default(), &mut out);
    out
}

impl Pen {
    /// The ink of a plain space does not show, so it need not change.
    fn for_cell(self, cell: &Cell) -> Self {
        let wanted = Self { ink: cell.fg, paper: cell.bg, modifier: cell.modifier };
        let invisible = |pen: Self| {
            pen.paper == Color::Reset
                && !pen.modifier.intersects(Modifier::REVERSED | Modifier::UNDERLINED)
        };
        if cell.symbol() == " " && invisible(self) && invisible(wanted) { self } else { wanted }
    }

    fn change(&mut self, to: Self, out: &mut String) {
        if *self == to {
            return;
        }
        let mut codes = Vec::new();
        if !to.modifier.contains(self.modifier) || to == Self::default() {
            codes.push("0".to_owned());
            *self = Self::default();
        }
        let effects = [
            (Modifier::BOLD, 1),
            (Modifier::DIM, 2),
            (Modifier::UNDERLINED, 4),
            (Modifier::REVERSED, 7),
        ];
        let added =
            effects.iter().filter(|(effect, _)| (to.modifier - self.modifier).contains(*effect));
        codes.extend(added.map(|(_, code)| code.to_string()));
        codes.extend((self.ink != to.ink).then(|| colour(to.ink, 30)));
        codes.extend((self.paper != to.paper).then(|| colour(to.paper, 40)));
        let _ = write!(out, "\x1b[{}m", codes.join(";"));
        *self = to;
    }
}

fn colour(color: Color, base: u8) -> String {
    let offset = match color {
        Color::Indexed(index) => return format!("{};5;{index}", base + 8),
        Color::Red => 1,
        Color::Green => 2,
        Color::Yellow => 3,
        Color::Magenta => 5,
        Color::Cyan => 6,
        _ => 9,
    };
    (base + offset).to_string()
}

#[cfg(test)]
mod tests {
    use std::num::NonZero;

    use ratatui::layout::Rect;
    use ratatui::style::Style;

    use super::*;

    #[test]
    fn a_terminal_ends_up_showing_each_frame() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut terminal =
            vt100::Parser::new(NonZero::new(4).unwrap(), NonZero::new(12).unwrap(), 0);
        let mut shown = Buffer::default();
        let inks = [
            (Color::Reset, vt100::Color::Default),
            (Color::Red, vt100::Color::Idx(1)),
            (Color::Indexed(203), vt100::Color::Idx(203)),
        ];
        for _ in 0..200 {
            let mut frame = Buffer::empty(Rect::new(0, 0, 12, 4));
            for y in 0..4 {
                let modifier = [Modifier::empty(), Modifier::BOLD, Modifier::REVERSED];
                let style = Style::new().fg(inks[random.usize(..3)].0);
                let style = style.add_modifier(modifier[random.usize(..3)]);
                frame.set_string(
                    random.u16(..6),
                    y,
                    ["a b", "µs █", "漢x"][random.usize(..3)],
                    style,
                );
            }
            terminal.process(paint(&shown, &frame).as_bytes());
            for (index, cell) in frame.content.iter().enumerate() {
                let (x, y) = frame.pos_of(index);
                let seen = terminal.screen().cell(y, x).unwrap();
                assert_eq!(seen.contents().trim(), cell.symbol().trim());
                if cell.symbol() != " " {
                    assert!(inks.contains(&(cell.fg, seen.fgcolor())));
                    assert_eq!(seen.bold(), cell.modifier.contains(Modifier::BOLD));
                    assert_eq!(seen.inverse(), cell.modifier.contains(Modifier::REVERSED));
                }
            }
            assert_eq!(paint(&frame, &frame), "");
            shown = frame;
        }
    }
}
