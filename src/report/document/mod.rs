//! A report as a list of blocks. It is built once, and rendered as text, Markdown or HTML.
//!
//! Blocks hold plain strings, in which backticks mark code. Each renderer escapes them itself, so a
//! builder may put users' names in as they are.

mod dots;
mod html;
mod markdown;
pub mod picture;
mod text;

pub use self::dots::{DotChart, Mark};
use self::picture::Picture;
use super::Status;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Document {
    blocks: Vec<Block>,
}

#[derive(Clone, Debug, PartialEq)]
enum Block {
    /// Names the whole document.
    Title(String),
    /// Begins a part that has headings of its own, such as one loop of several.
    Part(String),
    Heading(String),
    /// Something that changes how all the rest must be read.
    Notice(String),
    /// The answer. `about` names the loop or the file, where there are several.
    Verdict {
        status: Status,
        about: Option<String>,
        text: String,
    },
    Paragraph(String),
    /// A paragraph that belongs to the heading or the table above it.
    Remark(String),
    /// Each label has one value, or a list of them.
    Fields(Vec<(String, Vec<String>)>),
    /// Each item has one line or more.
    Bullets(Vec<Vec<String>>),
    Table(Table),
    /// Lines that must keep their spacing.
    Drawing(Vec<String>),
    Dots(DotChart),
    /// Only HTML can show it.
    Picture(Picture),
    /// Blocks that stand together under a title, such as a finding.
    Card(String, Document),
    /// Blocks that a browser shows when the reader clicks their title.
    Folded(String, Document),
    /// Ends a group of blocks: an empty line in text.
    Space,
}

#[derive(Clone, Debug, Default, PartialEq)]
struct Table {
    header: Option<Vec<String>>,
    rows: Vec<Vec<String>>,
    /// The columns that hold text, and are set to the left. The others hold figures.
    text_columns: Vec<usize>,
    /// For each row, from 0 to 1. HTML draws them as bars.
    shares: Vec<f64>,
}

impl Document {
    pub fn title(&mut self, text: &str) {
        self.blocks.push(Block::Title(text.to_owned()));
    }

    pub fn part(&mut self, text: &str) {
        self.blocks.push(Block::Part(text.to_owned()));
    }

    pub fn heading(&mut self, text: &str) {
        self.blocks.push(Block::Heading(text.to_owned()));
    }

    pub fn notice(&mut self, text: &str) {
        self.blocks.push(Block::Notice(text.to_owned()));
    }

    pub fn verdict(&mut self, status: Status, about: Option<String>, text: &str) {
        self.blocks.push(Block::Verdict { status, about, text: text.to_owned() });
    }

    pub fn paragraph(&mut self, text: &str) {
        self.blocks.push(Block::Paragraph(text.to_owned()));
    }

    pub fn remark(&mut self, text: &str) {
        self.blocks.push(Block::Remark(text.to_owned()));
    }

    /// Fields that follow one another line up.
    pub fn field(&mut self, label: &str, text: &str) {
        self.list_field(label, [text]);
    }

    /// Adds nothing without values.
    pub fn list_field(&mut self, label: &str, values: impl IntoIterator<Item: ToString>) {
        let values: Vec<_> = values.into_iter().map(|value| value.to_string()).collect();
        match self.blocks.last_mut() {
            _ if values.is_empty() => {}
            Some(Block::Fields(fields)) => fields.push((label.to_owned(), values)),
            _ => self.blocks.push(Block::Fields(vec![(label.to_owned(), values)])),
        }
    }

    /// One more item of the list above, or the first of a new one.
    pub fn bullet(&mut self, lines: impl IntoIterator<Item: ToString>) {
        let item = lines.into_iter().map(|line| line.to_string()).collect();
        match self.blocks.last_mut() {
            Some(Block::Bullets(items)) => items.push(item),
            _ => self.blocks.push(Block::Bullets(vec![item])),
        }
    }

    /// Adds nothing without items.
    pub fn bullets(&mut self, heading: &str, items: impl IntoIterator<Item: ToString>) {
        for (index, item) in items.into_iter().enumerate() {
            if index == 0 {
                self.heading(heading);
            }
            self.bullet([item]);
        }
    }

    /// Unlike other text, a warning may have several lines.
    pub fn warnings(&mut self, warnings: &[String]) {
        if !warnings.is_empty() {
            self.heading("Warnings");
        }
        warnings.iter().for_each(|warning| self.bullet(warning.lines()));
    }

    /// The columns in `text_columns` are set to the left, and all others to the right.
    pub fn table(&mut self, rows: impl IntoIterator<Item = Vec<String>>, text_columns: &[usize]) {
        let (rows, text_columns) = (rows.into_iter().collect(), text_columns.to_vec());
        self.add_table(Table { rows, text_columns, ..Table::default() });
    }

    /// The first row is the header.
    pub fn headed_table(
        &mut self,
        rows: impl IntoIterator<Item = Vec<String>>,
        text_columns: &[usize],
    ) {
        let mut rows = rows.into_iter();
        let (header, text_columns) = (rows.next(), text_columns.to_vec());
        self.add_table(Table { header, rows: rows.collect(), text_columns, shares: Vec::new() });
    }

    /// A table of the parts of a whole. Each row comes with its share, from 0 to 1.
    pub fn shares(
        &mut self,
        rows: impl IntoIterator<Item = (f64, Vec<String>)>,
        text_columns: &[usize],
    ) {
        let (shares, rows) = rows.into_iter().unzip();
        self.add_table(Table { header: None, rows, text_columns: text_columns.to_vec(), shares });
    }

    fn add_table(&mut self, table: Table) {
        self.blocks.extend((!table.rows.is_empty()).then_some(Block::Table(table)));
    }

    /// One more line of the drawing above, or the first of a new one. It must hold no users' text.
    pub fn draw(&mut self, line: &str) {
        let line = line.trim_end().to_owned();
        match self.blocks.last_mut() {
            Some(Block::Drawing(lines)) => lines.push(line),
            _ => self.blocks.push(Block::Drawing(vec![line])),
        }
    }

    pub fn dots(&mut self, chart: &DotChart) {
        self.heading(&chart.title);
        self.blocks.push(Block::Dots(chart.clone()));
    }

    pub fn picture(&mut self, picture: Picture) {
        self.blocks.push(Block::Picture(picture));
    }

    pub fn card(&mut self, title: &str, contents: Self) {
        self.blocks.push(Block::Card(title.to_owned(), contents));
    }

    pub fn folded(&mut self, title: &str, contents: Self) {
        self.blocks.push(Block::Folded(title.to_owned(), contents));
    }

    pub fn space(&mut self) {
        self.blocks.push(Block::Space);
    }

    pub fn append(&mut self, other: Self) {
        self.blocks.extend(other.blocks);
    }
}

impl Table {
    fn columns(&self) -> usize {
        self.header.iter().chain(&self.rows).map(Vec::len).max().unwrap_or(0)
    }

    fn is_text(&self, column: usize) -> bool {
        self.text_columns.contains(&column)
    }
}

/// Splits text at its backticks, and says of each piece whether it is code. Text whose backticks do
/// not pair up plainly has got some from a user's name, and stays one piece.
fn code_spans(text: &str) -> Vec<(bool, &str)> {
    if text.contains("``") || text.matches('`').count() % 2 == 1 {
        return vec![(false, text)];
    }
    text.split('`').enumerate().map(|(index, piece)| (index % 2 == 1, piece)).collect()
}
