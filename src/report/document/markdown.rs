//! A document as Markdown, for pasting into a forum or an issue.

use itertools::Itertools;

use super::{Block, Document, Table, code_spans};
use crate::model::text::printable;

impl Document {
    pub fn markdown(&self) -> String {
        self.blocks.iter().map(block).filter(|text| !text.is_empty()).join("\n")
    }
}

fn block(block: &Block) -> String {
    let bold = |text: &str| format!("**{}**", inline(text));
    match block {
        Block::Title(text) => format!("### {}\n", inline(text)),
        Block::Part(text) => format!("#### {}\n", inline(text)),
        Block::Heading(text) | Block::Notice(text) => bold(text) + "\n",
        Block::Verdict { about: Some(about), text, .. } => {
            format!("{}: {}\n", bold(about), inline(text))
        }
        Block::Verdict { text, .. } | Block::Paragraph(text) | Block::Remark(text) => {
            inline(text) + "\n"
        }
        Block::Fields(fields) => {
            let field = |(label, values): &(String, Vec<String>)| {
                let lead = if values.len() > 1 { "\n  - " } else { " " };
                let values = values.iter().map(|value| format!("{lead}{}", inline(value))).join("");
                format!("- {}:{values}\n", bold(label))
            };
            fields.iter().map(field).collect()
        }
        Block::Bullets(items) => {
            let item = |lines: &Vec<String>| lines.iter().map(|line| inline(line)).join("\n  ");
            items.iter().map(|lines| format!("- {}\n", item(lines))).collect()
        }
        Block::Table(cells) => table(cells),
        Block::Drawing(lines) => format!("```text\n{}\n```\n", lines.join("\n")),
        Block::Dots(chart) => format!("```text\n{}```\n", chart.draw()),
        Block::Card(title, contents) | Block::Folded(title, contents) => {
            format!("{}\n\n{}", bold(title), contents.markdown())
        }
        Block::Picture(_) | Block::Space => String::new(),
    }
}

/// Markdown has no table without a header, so such a table gets an empty one.
fn table(table: &Table) -> String {
    let columns = || 0..table.columns();
    let line = |cells: &[String]| {
        // A bar ends a cell even inside code.
        let cell = |column: usize| cells.get(column).map(|text| escaped(text, "|"));
        format!("| {} |\n", columns().map(|column| cell(column).unwrap_or_default()).join(" | "))
    };
    let rule = columns().map(|column| if table.is_text(column) { ":--" } else { "--:" }).join("|");
    let rows: String = table.rows.iter().map(|row| line(row)).collect();
    format!("{}|{rule}|\n{rows}", line(table.header.as_deref().unwrap_or_default()))
}

fn inline(text: &str) -> String {
    let text = escaped(text.trim(), "");
    // At the start of a line, these would begin a list or underline a heading.
    if text.starts_with(['-', '+', '=']) { format!("\\{text}") } else { text }
}

/// Names come from users and from the driver, and must stay text. `even_in_code` lists the
/// characters that are markup between backticks too.
fn escaped(text: &str, even_in_code: &str) -> String {
    let mut safe = String::new();
    for (is_code, piece) in code_spans(&printable(text)) {
        let (quote, markup) = if is_code { ("`", even_in_code) } else { ("", "\\`*_[]<>|&~#") };
        safe += quote;
        for character in piece.chars() {
            safe.extend(markup.contains(character).then_some('\\').into_iter().chain([character]));
        }
        safe += quote;
    }
    safe
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_in_a_cell_stays_text() {
        let mut document = Document::default();
        document.table([["a|b", "<b>[x](y)\n", "`a|b`"].map(String::from).to_vec()], &[0]);
        let row = "| a\\|b | \\<b\\>\\[x\\](y)\\\\n | `a\\|b` |";
        assert_eq!(document.markdown().lines().last(), Some(row));
    }

    #[test]
    fn code_stays_code_unless_a_name_brings_backticks_of_its_own() {
        assert_eq!(inline("in `save_all` of a_b"), "in `save_all` of a\\_b");
        assert_eq!(inline("in `a`<b>`"), "in \\`a\\`\\<b\\>\\`");
        assert_eq!(inline("``<b>`x`"), "\\`\\`\\<b\\>\\`x\\`");
    }
}
