//! Blocks, lines and marks as outlines, since no two fonts draw them alike.

/// Of a cell, in pixels. The outlines are drawn for this size, from its upper left corner.
pub const WIDTH: usize = 9;
pub const HEIGHT: usize = 18;

/// In the order in which they are painted.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Paint {
    Background,
    /// This many percent opaque.
    Fill(u8),
    Line,
}

pub type Shape = (Paint, String);

impl Paint {
    pub fn attributes(self, colour: &str) -> String {
        match self {
            Self::Background | Self::Fill(100) => format!("fill=\"{colour}\""),
            Self::Fill(percent) => format!("fill=\"{colour}\" opacity=\"0.{percent:02}\""),
            Self::Line => format!("fill=\"none\" stroke=\"{colour}\""),
        }
    }
}

pub fn of(symbol: &str) -> Option<Shape> {
    let mut characters = symbol.chars();
    let line = |outline: &str| (Paint::Line, outline.to_owned());
    let solid = |outline: &str| (Paint::Fill(100), outline.to_owned());
    Some(match characters.next().filter(|_| characters.next().is_none())? {
        block @ '▁'..='█' => solid(&lower(block as usize - '▁' as usize + 1)),
        '░' => (Paint::Fill(30), lower(8)),
        '▒' => (Paint::Fill(52), lower(8)),
        '▓' => (Paint::Fill(76), lower(8)),
        '■' => solid("m0 5h9v9h-9z"),
        '●' => solid("m.5 9.5a4 4 0 1 0 8 0a4 4 0 1 0-8 0"),
        '•' => solid("m2 9.5a2.5 2.5 0 1 0 5 0a2.5 2.5 0 1 0-5 0"),
        '▲' => solid("m0 14h9l-4.5-9z"),
        '▾' => solid("m1.5 8h6l-3 6z"),
        '▸' | '▶' => solid("m1.5 5.5v8l7-4z"),
        '✓' => line("m1 10l2.5 3.5l5-9"),
        '✗' => line("m1 5l7 9m0-9l-7 9"),
        '─' => line("m0 9.5h9"),
        '│' => line("m4.5 0v18"),
        '╌' => line("m1 9.5h3m2 0h3"),
        '╎' => line("m4.5 2v5m0 4v5"),
        '┤' => line("m4.5 0v18m0-8.5h-4.5"),
        '┬' => line("m0 9.5h9m-4.5 0v5"),
        '╭' => line("m9 9.5q-4.5 0-4.5 4.5v4"),
        '╮' => line("m0 9.5q4.5 0 4.5 4.5v4"),
        '╰' => line("m9 9.5q-4.5 0-4.5-4.5v-5"),
        '╯' => line("m0 9.5q4.5 0 4.5-4.5v-5"),
        _ => return None,
    })
}

pub fn background() -> Shape {
    (Paint::Background, lower(8))
}

pub fn underline() -> Shape {
    (Paint::Line, "m0 16.5h9".to_owned())
}

fn lower(eighths: usize) -> String {
    format!("m0 {HEIGHT}h{WIDTH}v-{}h-{WIDTH}z", (HEIGHT * eighths) as f64 / 8.0)
}
