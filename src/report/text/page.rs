//! Plain text that fits 80 columns and looks the same when pasted.

use textwrap::{Options, WordSplitter};
use unicode_width::UnicodeWidthStr;

use crate::model::text::printable;

const WIDTH: usize = 80;
const LABEL_WIDTH: usize = 10;
const NO_BREAK: char = '\u{a0}';

#[derive(Default)]
pub struct Page(String);

impl Page {
    pub fn finish(self) -> String {
        self.0
    }

    /// At most one empty line, and none at the top.
    pub fn space(&mut self) {
        if !self.0.is_empty() && !self.0.ends_with("\n\n") {
            self.0.push('\n');
        }
    }

    pub fn heading(&mut self, text: &str) {
        self.space();
        self.paragraph("", text);
    }

    /// Further lines are indented as far as `lead` reaches.
    pub fn paragraph(&mut self, lead: &str, text: &str) {
        let indent = " ".repeat(lead.width());
        let options = Options::new(WIDTH)
            .initial_indent(lead)
            .subsequent_indent(&indent)
            .break_words(false)
            .word_splitter(WordSplitter::NoHyphenation);
        for line in textwrap::wrap(&glued(&printable(text)), options) {
            self.0.extend([line.replace(NO_BREAK, " ").trim_end(), "\n"]);
        }
    }

    /// As it is, for a drawing of our own.
    pub fn line(&mut self, text: &str) {
        self.0.extend([text.trim_end(), "\n"]);
    }

    pub fn field(&mut self, label: &str, text: &str) {
        self.paragraph(&format!("{label:LABEL_WIDTH$}"), text);
    }

    pub fn bullets<T: AsRef<str>>(&mut self, heading: &str, items: &[T]) {
        if !items.is_empty() {
            self.heading(heading);
            items.iter().for_each(|item| self.paragraph("  - ", item.as_ref()));
        }
    }

    /// Unlike other text, a warning may have several lines.
    pub fn warnings(&mut self, warnings: &[String]) {
        if !warnings.is_empty() {
            self.heading("Warnings");
        }
        for (index, line) in warnings.iter().flat_map(|warning| warning.lines().enumerate()) {
            self.paragraph(if index == 0 { "  - " } else { "    " }, line);
        }
    }

    /// The columns in `text` are set to the left, and all others to the right.
    pub fn table(&mut self, rows: &[Vec<String>], text: &[usize]) {
        let rows: Vec<Vec<String>> =
            rows.iter().map(|row| row.iter().map(|cell| printable(cell)).collect()).collect();
        let width = |column: usize| {
            rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.width()).max()
        };
        let widths: Vec<usize> = (0..).map_while(width).collect();
        for row in &rows {
            let mut line = String::new();
            for (column, (cell, width)) in row.iter().zip(&widths).enumerate() {
                let padding = " ".repeat(width - cell.width());
                let [one, other] = [cell.as_str(), &padding];
                line.extend(if text.contains(&column) {
                    ["  ", one, other]
                } else {
                    ["  ", other, one]
                });
            }
            self.0.extend([line.trim_end(), "\n"]);
        }
    }
}

/// A command in backticks stays on one line, so that it can be copied; a unit stays by its number.
fn glued(text: &str) -> String {
    let mut glued = String::with_capacity(text.len());
    let mut words = text.split(' ').peekable();
    let mut quoted = false;
    while let Some(word) = words.next() {
        glued.push_str(word);
        quoted ^= word.matches('`').count() % 2 == 1;
        let Some(next) = words.peek() else { break };
        let unit = ["ns", "µs", "ms", "s", "Hz"]
            .contains(&next.trim_end_matches([',', '.', ';', ':', ')']));
        let measure = unit && word.ends_with(|last: char| last.is_ascii_digit());
        glued.push(if quoted || measure { NO_BREAK } else { ' ' });
    }
    glued
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_is_never_broken_and_escapes_stay_text() {
        let mut page = Page::default();
        page.field("Fix", &format!("{}`sudo systemctl stop gdm` \u{1b}[2J", "word ".repeat(12)));
        let text = page.finish();
        assert_eq!(text.lines().nth(1), Some(r"          `sudo systemctl stop gdm` \u{1b}[2J"));
    }

    #[test]
    fn a_warning_keeps_its_lines() {
        let mut page = Page::default();
        page.warnings(&["It failed\nIt printed: \u{1b}".to_owned()]);
        assert_eq!(page.finish(), "Warnings\n  - It failed\n    It printed: \\u{1b}\n");
    }

    #[test]
    fn columns_line_up_by_their_width_on_screen() {
        let mut page = Page::default();
        page.table(&[["表", "6 µs"], ["abc", "1"]].map(|row| row.map(String::from).to_vec()), &[0]);
        assert_eq!(page.finish(), "  表   6 µs\n  abc     1\n");
    }
}
