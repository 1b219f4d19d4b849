//! A document as plain text that fits 80 columns and looks the same when pasted.

use textwrap::{Options, WordSplitter};
use unicode_width::UnicodeWidthStr;

use super::{Block, Document, Table};
use crate::model::text::printable;

const WIDTH: usize = 80;
const INDENT: &str = "  ";
const LEAST_LABEL_WIDTH: usize = 10;
const NO_BREAK: char = '\u{a0}';

impl Document {
    pub fn text(&self) -> String {
        self.text_within(WIDTH)
    }

    pub fn text_within(&self, width: usize) -> String {
        let mut writer = Writer { text: String::new(), width };
        writer.blocks(self, "");
        writer.text.truncate(writer.text.trim_end().len());
        if writer.text.is_empty() { writer.text } else { writer.text + "\n" }
    }
}

struct Writer {
    text: String,
    width: usize,
}

impl Writer {
    fn blocks(&mut self, document: &Document, margin: &str) {
        for block in &document.blocks {
            match block {
                Block::Title(text) | Block::Paragraph(text) => self.hanging(margin, text),
                Block::Part(text) => self.heading(&format!("=== {text} ===")),
                Block::Heading(text) => self.heading(text),
                Block::Notice(text) => {
                    self.hanging(margin, text);
                    self.space();
                }
                Block::Verdict { about: None, text, .. } => self.hanging(margin, text),
                Block::Verdict { about: Some(about), text, .. } => {
                    self.wrap(margin, &format!("{margin}{INDENT}"), &format!("{about}: {text}"));
                }
                Block::Remark(text) => self.hanging(INDENT, text),
                Block::Fields(fields) => self.fields(fields, margin),
                Block::Bullets(items) => {
                    for (index, line) in items.iter().flat_map(|item| item.iter().enumerate()) {
                        self.hanging(if index == 0 { "  - " } else { "    " }, line);
                    }
                }
                Block::Table(table) => self.table(table),
                Block::Drawing(lines) => lines.iter().for_each(|line| self.line(line)),
                Block::Dots(chart) => self.text += &chart.draw(),
                Block::Picture(_) => {}
                Block::Card(title, contents) => {
                    self.heading(title);
                    self.blocks(contents, INDENT);
                    self.space();
                }
                Block::Folded(_, contents) => self.blocks(contents, margin),
                Block::Space => self.space(),
            }
        }
    }

    /// At most one empty line, and none at the top.
    fn space(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    fn heading(&mut self, text: &str) {
        self.space();
        self.hanging("", text);
    }

    /// Further lines are indented as far as `lead` reaches.
    fn hanging(&mut self, lead: &str, text: &str) {
        self.wrap(lead, &" ".repeat(lead.width()), text);
    }

    fn wrap(&mut self, lead: &str, indent: &str, text: &str) {
        let options = Options::new(self.width)
            .initial_indent(lead)
            .subsequent_indent(indent)
            .break_words(false)
            .word_splitter(WordSplitter::NoHyphenation);
        for line in textwrap::wrap(&glued(&printable(text)), options) {
            self.line(&line.replace(NO_BREAK, " "));
        }
    }

    fn line(&mut self, text: &str) {
        self.text.extend([text.trim_end(), "\n"]);
    }

    fn fields(&mut self, fields: &[(String, Vec<String>)], margin: &str) {
        let widths = fields.iter().map(|(label, _)| label.width() + 2);
        let width = widths.fold(LEAST_LABEL_WIDTH, usize::max);
        for (label, values) in fields {
            let dash = if values.len() > 1 { "- " } else { "" };
            for (index, value) in values.iter().enumerate() {
                let label = if index == 0 { printable(label) } else { String::new() };
                self.hanging(&format!("{margin}{label:width$}{dash}"), value);
            }
        }
    }

    /// In a table that is too wide, a long name gets a line of its own, above its figures.
    fn table(&mut self, table: &Table) {
        let rows = table.header.iter().chain(&table.rows);
        let rows: Vec<Vec<String>> =
            rows.map(|row| row.iter().map(|cell| printable(cell)).collect()).collect();
        let cell_widths =
            |column: usize| rows.iter().filter_map(move |row| Some(row.get(column)?.width()));
        let mut widths: Vec<usize> =
            (0..table.columns()).map(|column| cell_widths(column).max().unwrap_or(0)).collect();
        let whole: usize = widths.iter().map(|width| width + INDENT.len()).sum();
        let mut excess = whole.saturating_sub(self.width);
        let mut margin = INDENT;
        if (1..=INDENT.len()).contains(&excess) {
            (margin, excess) = ("", 0);
        }
        let names = (0..widths.len().saturating_sub(1)).filter(|&column| table.is_text(column));
        if let Some(widest) = names.max_by_key(|&column| widths[column])
            && let Some(room) = widths[widest].checked_sub(excess)
        {
            widths[widest] = cell_widths(widest).filter(|&it| it <= room).max().unwrap_or(0);
        }
        for row in &rows {
            let mut line = margin.to_owned();
            for (column, (cell, &width)) in row.iter().zip(&widths).enumerate() {
                let padding = " ".repeat(width.saturating_sub(cell.width()));
                if cell.width() > width {
                    let blank = " ".repeat(line.width() + width);
                    self.line(&(std::mem::replace(&mut line, blank) + cell));
                } else if table.is_text(column) {
                    line.extend([cell.as_str(), &padding]);
                } else {
                    line.extend([&padding, cell.as_str()]);
                }
                line += INDENT;
            }
            self.line(&line);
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
        let mut document = Document::default();
        let fix = format!("{}`sudo systemctl stop gdm` \u{1b}[2J", "word ".repeat(12));
        document.field("Fix", &fix);
        let text = document.text();
        assert_eq!(text.lines().nth(1), Some(r"          `sudo systemctl stop gdm` \u{1b}[2J"));
    }

    #[test]
    fn a_warning_keeps_its_lines() {
        let mut document = Document::default();
        document.warnings(&["It failed\nIt printed: \u{1b}".to_owned()]);
        assert_eq!(document.text(), "Warnings\n  - It failed\n    It printed: \\u{1b}\n");
    }

    fn table(rows: [[&str; 2]; 2], width: usize) -> String {
        let mut document = Document::default();
        document.table(rows.map(|row| row.map(String::from).to_vec()), &[0]);
        document.text_within(width)
    }

    #[test]
    fn columns_line_up_by_their_width_on_screen() {
        assert_eq!(table([["表", "6 µs"], ["abc", "1"]], 80), "  表   6 µs\n  abc     1\n");
    }

    #[test]
    fn a_name_that_is_too_long_for_its_table_stands_above_its_figures() {
        let text = table([["a very long name", "6 µs"], ["abc", "1"]], 18);
        assert_eq!(text, "  a very long name\n       6 µs\n  abc     1\n");
    }
}
