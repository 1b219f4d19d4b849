//! A frame as a self-contained SVG. Every word has its own place and width, so that the columns
//! line up in any font.

use std::collections::BTreeMap;
use std::fmt::Write;

use ratatui::buffer::{Buffer, Cell};
use ratatui::style::Modifier;
use unicode_width::UnicodeWidthStr;

use super::cells::rows;
use super::shapes::{self, HEIGHT, Paint, WIDTH};
use crate::tui::theme::Hue;

const MARGIN: usize = 14;
const BASELINE: usize = 14;
const FONTS: &str = "DejaVu Sans Mono,Menlo,Consolas,Liberation Mono,monospace";

#[derive(Clone, Copy)]
struct Scheme {
    paper: &'static str,
    ink: &'static str,
}

pub fn picture(frame: &Buffer, light: bool) -> String {
    let scheme = match light {
        true => Scheme { paper: "#ffffff", ink: "#1f2328" },
        false => Scheme { paper: "#12141a", ink: "#dde1e7" },
    };
    // One path for each colour leaves no seams between neighbouring cells.
    let mut paths: BTreeMap<(Paint, &str), String> = BTreeMap::new();
    let mut words = String::new();
    for (row, cells) in rows(frame).enumerate() {
        let y = row * HEIGHT;
        for &(column, cell) in &cells {
            let (ink, paper) = scheme.colours(cell);
            let underline = cell.modifier.contains(Modifier::UNDERLINED).then(shapes::underline);
            let paper = paper.map(|paper| (shapes::background(), paper));
            let inked = shapes::of(cell.symbol()).into_iter().chain(underline);
            for ((paint, outline), colour) in inked.map(|shape| (shape, ink)).chain(paper) {
                let path = paths.entry((paint, colour)).or_default();
                let _ = write!(path, "M{} {y}{outline}", column * WIDTH);
            }
        }
        let same_word = |(_, a): &(usize, &Cell), (_, b): &(usize, &Cell)| {
            a.style() == b.style() && [a, b].iter().all(|cell| joins(cell.symbol()))
        };
        cells.chunk_by(same_word).for_each(|cells| word(cells, y, scheme, &mut words));
    }

    let width = usize::from(frame.area.width) * WIDTH + 2 * MARGIN;
    let height = usize::from(frame.area.height) * HEIGHT + 2 * MARGIN;
    let paths = paths.iter().map(|((paint, colour), outline)| {
        format!("<path {} d=\"{outline}\"/>\n", paint.attributes(colour))
    });
    let (Scheme { paper, ink }, paths) = (scheme, paths.collect::<String>());
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" \
         viewBox=\"0 0 {width} {height}\" font-family=\"{FONTS}\" font-size=\"15\">\n\
         <title>gpulat</title>\n<rect width=\"100%\" height=\"100%\" rx=\"10\" fill=\"{paper}\"/>\n\
         <g transform=\"translate({MARGIN} {MARGIN})\" fill=\"{ink}\">\n{paths}{words}</g>\n</svg>\n"
    )
}

impl Scheme {
    fn colours(self, cell: &Cell) -> (&'static str, Option<&'static str>) {
        let [ink, paper] = [cell.fg, cell.bg].map(|color| Hue::of(color).map(|hue| hue.rgb));
        let ink = ink.unwrap_or(self.ink);
        match cell.modifier.contains(Modifier::REVERSED) {
            true => (paper.unwrap_or(self.paper), Some(ink)),
            false => (ink, paper),
        }
    }
}

/// Whether a symbol can be part of a word. Any other may come from a font of another width.
fn joins(symbol: &str) -> bool {
    symbol.chars().all(|character| character.is_ascii_graphic() || character == 'µ')
}

fn word(cells: &[(usize, &Cell)], y: usize, scheme: Scheme, out: &mut String) {
    let (column, first) = cells[0];
    if first.symbol() == " " || shapes::of(first.symbol()).is_some() {
        return;
    }
    let text: String = cells.iter().map(|(_, cell)| cell.symbol()).collect();
    let _ = write!(out, "<text x=\"{}\" y=\"{}\"", column * WIDTH, y + BASELINE);
    if cells.len() > 1 {
        let _ = write!(out, " textLength=\"{}\"", text.width() * WIDTH);
    }
    if let Some(ink) = Some(scheme.colours(first).0).filter(|&ink| ink != scheme.ink) {
        let _ = write!(out, " fill=\"{ink}\"");
    }
    if first.modifier.contains(Modifier::BOLD) {
        out.push_str(" font-weight=\"bold\"");
    }
    let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let _ = writeln!(out, ">{text}</text>");
}
