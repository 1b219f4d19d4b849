//! What a watched program has printed, with its end in view.

use ratatui::text::Line;

use super::parts::hint;
use crate::model::text::printable;
use crate::report::Child;
use crate::tui::draw::{Canvas, span};
use crate::tui::theme::{MUTED, PLAIN};

/// `back` is how many rows the user has scrolled up. Gives how far that can go.
pub fn render(child: &Child, back: u16, canvas: &mut Canvas) -> u16 {
    let file = format!("more is in {}", child.output_file.display());
    let mut inside = canvas.panel("Output", "", span(file, MUTED).into());
    if child.output.is_empty() {
        inside.placeholder("The program has printed nothing yet.");
    }
    let options = textwrap::Options::new(usize::from(inside.width()).max(1));
    let options = options.word_splitter(textwrap::WordSplitter::NoHyphenation);
    let wrapped = child.output.iter().flat_map(|line| {
        let line = printable(line);
        let rows = textwrap::wrap(&line, &options).into_iter();
        rows.map(|row| Line::from(span(row, PLAIN))).collect::<Vec<_>>()
    });
    let rows: Vec<_> = wrapped.collect();
    let most = u16::try_from(rows.len()).unwrap_or(u16::MAX).saturating_sub(inside.height());
    let below = back.min(most);
    let first = rows.len().saturating_sub(usize::from(inside.height()) + usize::from(below));
    inside.lines(rows.into_iter().skip(first));
    inside.scrollbar(inside.whole(), (most - below).into(), most.into());
    if most > 0 {
        canvas.caption(if below > 0 { hint("↓", "later") } else { hint("↑", "earlier") });
    }
    most
}
