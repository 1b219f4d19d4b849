//! Delimited text with any headings, or none.

use super::shape::{Form, Records, Shape};
use crate::formats::logs::cell::{is_missing, is_value};
use crate::formats::logs::cycle::Text;
use crate::formats::logs::heading::Heading;
use crate::formats::text::{
    DELIMITERS, Header, Numbers, Row, Table, column_key, lines, split_cells,
};
use crate::model::{Failure, TimeUnit};

/// So many lines of one shape are a table. Fewer could be the settings listed above it.
const BODY_LINES: usize = 8;
/// No cell of a single column holds this, so it leaves a decimal comma alone.
const NO_DELIMITER: u8 = b'\t';

pub struct Found {
    /// The header row or, in a table without one, the first row.
    header: Header,
    has_headings: bool,
    /// Whether printed lines could not look like this.
    pub is_certain: bool,
}

pub struct TableRecords {
    table: Table<Text>,
    header: Header,
}

impl TableRecords {
    pub fn find(head: &[u8]) -> Option<Found> {
        let mut found: Vec<_> = DELIMITERS.into_iter().filter_map(|it| find(head, it)).collect();
        // Spaces may follow the true delimiter and commas may mark decimals, so those rank last.
        found.sort_by_key(|(lines, found)| {
            let Header { delimiter, ref names, .. } = found.header;
            let is_sure = (delimiter != b' ', delimiter != b',');
            std::cmp::Reverse((*lines, found.has_headings, names.len() > 1, is_sure))
        });
        found.into_iter().next().map(|(_, found)| found)
    }

    pub fn is_header_alone(head: &[u8]) -> bool {
        let mut lines = lines(head).filter(|line| !is_blank(line.text));
        let only = lines.next().filter(|_| lines.next().is_none());
        only.is_some_and(|line| {
            Heading::new(&Header::of(line, NO_DELIMITER).names[0]).unit.is_some()
        })
    }

    pub fn below(text: Text, header: Header) -> Result<Self, Failure> {
        Ok(Self { table: Table::below(text, &header)?, header })
    }

    pub fn new(text: Text, found: Found) -> Result<Self, Failure> {
        let open = if found.has_headings { Table::below } else { Table::starting_at };
        Ok(Self { table: open(text, &found.header)?, header: found.header })
    }
}

impl Records for TableRecords {
    fn shape(&self) -> Shape {
        let (names, numbers) = (self.header.names.clone(), Numbers::new(self.header.delimiter));
        Shape::new("table of durations", Form::Table, names, numbers)
    }

    fn ends_in_mid_line(&self) -> bool {
        self.table.ends_in_mid_line()
    }

    fn next_row(&mut self) -> Result<Option<Row<'_>>, Failure> {
        self.table.next_row()
    }
}

/// The table that `delimiter` gives, and how many of its first lines are rows of values.
fn find(head: &[u8], delimiter: u8) -> Option<(usize, Found)> {
    let lines: Vec<_> = lines(head).filter(|line| !is_blank(line.text)).collect();
    let rows: Vec<_> = lines.iter().map(|line| split_cells(line.text, delimiter)).collect();
    let is_data = |cells: &[&[u8]]| {
        let values = cells.iter().filter(|cell| is_value(cell)).count();
        // Any sentence splits at its spaces, so there most cells must be values.
        values > 0 && (delimiter != b' ' || values * 2 > cells.len())
    };
    let has_data: Vec<_> = rows.iter().map(|cells| is_data(cells)).collect();
    let body_at = |first: usize| {
        let is_alike = |&at: &usize| has_data[at] && rows[at].len() == rows[first].len();
        let near = (first..rows.len()).take(2 * BODY_LINES);
        if has_data[first] { near.filter(is_alike).count().min(BODY_LINES) } else { 0 }
    };
    let (body, found) = (0..rows.len()).rev().map(|at| (at, body_at(at))).max_by_key(|it| it.1)?;
    let width = rows.get(body).filter(|_| found > 0)?.len();
    if width == 1 && delimiter != NO_DELIMITER {
        return None;
    }
    let headings = |at: usize| {
        let header = Header::of(lines[at], delimiter);
        let names =
            if delimiter == b' ' { join_units(&header.names) } else { header.names.clone() };
        let named = |cells: &[&[u8]]| cells.iter().rposition(|cell| !cell.is_empty());
        let fits = names.len() == width
            || delimiter != b' ' && (names.len() > width || named(&rows[body]) < Some(names.len()));
        let is_text = !names.iter().all(|name| is_missing(name.as_bytes()))
            && names.iter().filter(|name| is_value(name.as_bytes())).count() * 2 < names.len();
        (fits && is_text && !has_data[at]).then_some(Header { names, ..header })
    };
    let is_about_time =
        |it: &Header| it.names.iter().any(|name| Heading::new(name).is_about_time());
    let above: Vec<_> = (0..body).rev().take(BODY_LINES).filter_map(headings).collect();
    // The nearest line that fits may be a comment, or a row of missing values.
    let is_comment = |header: &&Header| {
        lines.iter().any(|line| line.number == header.line && line.text.starts_with(b"#"))
    };
    let plain = above.iter().filter(|header| !is_comment(header));
    let mut candidates = plain.chain(&above).filter(|header| is_about_time(header));
    let mut header = candidates.next().or(above.first()).cloned();
    if let Some(units) = header.as_ref().filter(|header| is_row_of_units(&header.names))
        && let Some(names) = above.iter().find(|other| other.line < units.line)
    {
        let joined =
            names.names.iter().zip(&units.names).map(|(name, unit)| format!("{name} {unit}"));
        header = Some(Header {
            names: joined.map(|it| it.trim().to_owned()).collect(),
            ..units.clone()
        });
    }
    let has_headings = header.is_some();
    // A few bare numbers far down among printed lines are the halves of torn lines.
    let has_body = found == BODY_LINES || body < 2 * BODY_LINES && found * 2 >= rows.len() - body;
    let is_word = |cell: &&[u8]| !cell.contains(&b' ') && !cell.contains(&b'=');
    let is_delimited = has_headings && width > 1 && delimiter != b' ';
    let is_certain = has_body
        && (header.as_ref().is_some_and(is_about_time)
            || is_delimited && rows[body].iter().all(is_word)
            || rows[body].iter().all(|cell| is_value(cell) || is_missing(cell)));
    let header = header.unwrap_or_else(|| {
        let names = (1..=width).map(|column| column.to_string()).collect();
        Header { names, ..Header::of(lines[body], delimiter) }
    });
    Some((found, Found { header, has_headings, is_certain }))
}

/// An empty line, a row of empty cells, or a rule.
fn is_blank(line: &[u8]) -> bool {
    line.iter().all(|byte| b" \t,;|-=:+`\"".contains(byte))
}

fn is_unit(name: &str) -> bool {
    TimeUnit::from_key(&column_key(name.as_bytes())).is_some()
}

fn is_row_of_units(names: &[String]) -> bool {
    let is_short = |name: &String| name.chars().count() <= 5;
    names.iter().any(|name| is_unit(name)) && names.iter().all(|it| is_unit(it) || is_short(it))
}

/// Where spaces delimit, "latency (ms)" is one heading all the same.
fn join_units(words: &[String]) -> Vec<String> {
    let mut names: Vec<String> = Vec::new();
    for word in words {
        match names.last_mut() {
            Some(name) if word.starts_with(['(', '[']) => *name = format!("{name} {word}"),
            _ => names.push(word.clone()),
        }
    }
    names
}
