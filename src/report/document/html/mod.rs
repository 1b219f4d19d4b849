//! A document as one HTML page, which has no script and loads nothing from elsewhere.
//!
//! maud escapes every string. Only the style sheet goes in as it is.

mod pictures;
mod plot;

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::{Block, Document, Table, code_spans};
use crate::model::text::printable;
use crate::report::Status;

const STYLE: &str = include_str!("style.css");
/// The browser enforces it, so even a fault in this module could not run or fetch anything.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";

impl Document {
    pub fn html(&self) -> String {
        let title = self.blocks.iter().find_map(|block| match block {
            Block::Title(title) => Some(printable(title)),
            _ => None,
        });
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta http-equiv="Content-Security-Policy" content=(POLICY);
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { (title.as_deref().unwrap_or("gpulat")) }
                    style { (PreEscaped(STYLE)) }
                }
                body {
                    main { (blocks(self)) }
                    footer { "Written by gpulat " (env!("CARGO_PKG_VERSION")) "." }
                }
            }
        };
        page.into_string() + "\n"
    }
}

fn blocks(document: &Document) -> Markup {
    html! { @for one in &document.blocks { (block(one)) } }
}

fn block(block: &Block) -> Markup {
    match block {
        Block::Title(text) => html! { h1 { (inline(text)) } },
        Block::Part(text) => html! { h2 { (inline(text)) } },
        Block::Heading(text) => html! { h3 { (inline(text)) } },
        Block::Notice(text) => html! { p.notice { (inline(text)) } },
        Block::Verdict { status, about, text } => html! {
            p.verdict.(class_of(*status)) {
                @if let Some(about) = about { span.about { (inline(about)) ": " } }
                (inline(text))
            }
        },
        Block::Paragraph(text) => html! { p { (inline(text)) } },
        Block::Remark(text) => html! { p.remark { (inline(text)) } },
        Block::Fields(fields) => html! {
            dl {
                @for (label, values) in fields {
                    dt { (inline(label)) }
                    @if let [only] = &values[..] {
                        dd { (inline(only)) }
                    } @else {
                        dd { ul { @for value in values { li { (inline(value)) } } } }
                    }
                }
            }
        },
        Block::Bullets(items) => html! {
            ul { @for lines in items { li { @for line in lines { div { (inline(line)) } } } } }
        },
        Block::Table(cells) => table(cells),
        Block::Drawing(lines) => html! { pre { (lines.join("\n")) } },
        Block::Dots(chart) => pictures::dots(chart),
        Block::Picture(picture) => pictures::draw(picture),
        Block::Card(title, contents) => html! {
            section.card { h3 { (inline(title)) } (blocks(contents)) }
        },
        Block::Folded(title, contents) => html! {
            details { summary { (inline(title)) } (blocks(contents)) }
        },
        Block::Space => html! {},
    }
}

fn class_of(status: Status) -> &'static str {
    match status {
        Status::Trouble => "trouble",
        Status::Stalls => "stalls",
        Status::Fine => "fine",
        Status::Undecided => "undecided",
    }
}

fn table(table: &Table) -> Markup {
    // On a phone, the name that a row begins with gets a line of its own.
    let name = table.text_columns.first().filter(|_| table.header.is_some() && table.columns() > 5);
    let class = |column: usize| match table.is_text(column) {
        true if name == Some(&column) => Some("text name"),
        is_text => is_text.then_some("text"),
    };
    let cell = |row: &[String], column: usize| inline(row.get(column).map_or("", String::as_str));
    html! {
        div.scroll {
            table.shares[!table.shares.is_empty()] {
                @if let Some(header) = &table.header {
                    thead { tr { @for column in 0..table.columns() {
                        th class=[class(column)] { (cell(header, column)) }
                    } } }
                }
                tbody {
                    @for (index, row) in table.rows.iter().enumerate() {
                        tr {
                            @if let Some(&share) = table.shares.get(index) {
                                td.bar { svg { rect width=(plot::percent(share)) height="100%" {} } }
                            }
                            @for column in 0..table.columns() {
                                td class=[class(column)] { (cell(row, column)) }
                            }
                        }
                    }
                }
            }
        }
    }
}

fn inline(text: &str) -> Markup {
    let text = printable(text);
    html! {
        @for (is_code, piece) in code_spans(&text) {
            @if is_code { code { (piece) } } @else { (piece) }
        }
    }
}
