//! Styled text. All text passes through [`span`], so that names from outside stay text.

use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::model::text::printable;
use crate::tui::theme::{KEY, MUTED, PLAIN};

const NO_BREAK_SPACE: &str = "\u{a0}";

pub fn span(text: impl AsRef<str>, style: Style) -> Span<'static> {
    Span::styled(printable(text.as_ref()), style)
}

/// Text that is wider than this ends in an ellipsis.
pub fn shortened(text: Span<'static>, width: u16) -> Span<'static> {
    if text.width() <= width.into() {
        return text;
    }
    let mut used = 0;
    let kept = text.content.chars().take_while(|character| {
        used += character.width().unwrap_or(0);
        used < width.into()
    });
    Span::styled(kept.chain(['…']).collect::<String>(), text.style)
}

/// As many of the parts as fit in `width`, with a separator between them.
pub fn joined(
    parts: impl IntoIterator<Item = Line<'static>>,
    separator: &Span<'static>,
    width: u16,
) -> Line<'static> {
    let mut line = Line::default();
    for part in parts {
        if line.spans.is_empty() {
            line = part;
        } else if line.width() + separator.width() + part.width() <= usize::from(width) {
            line.push_span(separator.clone());
            line.extend(part.spans);
        }
    }
    line
}

/// Paragraphs, wrapped to a width.
pub struct Prose {
    pub width: usize,
    pub lines: Vec<Line<'static>>,
}

impl Prose {
    pub fn new(width: u16) -> Self {
        Self { width: width.into(), lines: Vec::new() }
    }

    pub fn add(&mut self, text: &str, style: Style) {
        self.labelled(Span::default(), text, style);
    }

    /// The text hangs beside its label. Commands in backticks stand out.
    pub fn labelled(&mut self, label: Span<'static>, text: &str, style: Style) {
        let indent = span(" ".repeat(label.content.width()), PLAIN);
        let width = self.width.saturating_sub(indent.width()).max(1);
        // Commands are meant to be copied, so they never break at a hyphen.
        let options =
            textwrap::Options::new(width).word_splitter(textwrap::WordSplitter::NoHyphenation);
        let mut label = Some(label);
        for paragraph in text.lines().map(printable) {
            let mut in_command = false;
            for row in textwrap::wrap(&protect_commands(&paragraph, width), &options) {
                let mut line = Line::from(label.take().unwrap_or_else(|| indent.clone()));
                for (index, piece) in row.replace(NO_BREAK_SPACE, " ").split('`').enumerate() {
                    if index > 0 {
                        in_command = !in_command;
                        line.push_span(span("`", MUTED));
                    }
                    line.push_span(span(piece, if in_command { KEY } else { style }));
                }
                self.lines.push(line);
            }
        }
    }

    /// One empty line, but never two, nor one at the top.
    pub fn gap(&mut self) {
        if self.lines.last().is_some_and(|line| line.width() > 0) {
            self.lines.push(Line::default());
        }
    }
}

/// Keeps each command on one line, if it fits on one.
fn protect_commands(text: &str, width: usize) -> String {
    let pieces = text.split('`').enumerate().map(|(index, piece)| {
        let fits = index % 2 == 1 && piece.width() + 3 <= width;
        if fits { piece.replace(' ', NO_BREAK_SPACE) } else { piece.to_owned() }
    });
    pieces.collect::<Vec<_>>().join("`")
}
