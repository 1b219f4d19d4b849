//! Finds a table's header row, and with it the delimiter.

use std::borrow::Cow;

/// The space comes last, because a header may well read "due (ns),done (ns)".
pub const DELIMITERS: [u8; 5] = *b",;\t| ";

#[derive(Clone, Debug, PartialEq)]
pub struct Header {
    pub delimiter: u8,
    /// The header's line number, counted from 1.
    pub line: u64,
    /// Each column's heading as it is written.
    pub names: Vec<String>,
    /// Each column's [`column_key`].
    pub keys: Vec<String>,
    /// The byte offset of the header row.
    pub offset: usize,
}

/// A line of text without its line break.
#[derive(Clone, Copy)]
pub struct Line<'a> {
    pub text: &'a [u8],
    pub number: u64,
    pub offset: usize,
}

pub fn lines(head: &[u8]) -> impl Iterator<Item = Line<'_>> {
    let (mut offset, mut number) = (0, 1);
    head.split_inclusive(|&byte| byte == b'\n' || byte == b'\r').map(move |whole| {
        let text = whole.strip_suffix(b"\n").or(whole.strip_suffix(b"\r")).unwrap_or(whole);
        let line = Line { text, number, offset };
        offset += whole.len();
        number += u64::from(!head[offset - 1..].starts_with(b"\r\n"));
        line
    })
}

impl Header {
    pub fn of(line: Line, delimiter: u8) -> Self {
        // NumPy writes its header as a comment.
        let text = line.text.strip_prefix(b"# ").unwrap_or(line.text);
        let cells = split_cells(text, delimiter);
        let names = cells.iter().map(|cell| to_text(cell).into_owned()).collect();
        let keys = cells.into_iter().map(column_key).collect();
        Self { delimiter, line: line.number, names, keys, offset: line.offset }
    }

    /// The first line of `head` that, split at some delimiter, has keys that `fit`.
    pub fn find(head: &[u8], fit: impl Fn(&[String]) -> bool) -> Option<Self> {
        let has_words =
            |line: &Line| line.text.iter().filter(|byte| byte.is_ascii_alphabetic()).count() >= 3;
        lines(head).filter(has_words).find_map(|line| {
            let delimiters = DELIMITERS.into_iter().filter(|mark| line.text.contains(mark));
            delimiters.map(|delimiter| Self::of(line, delimiter)).find(|header| fit(&header.keys))
        })
    }
}

/// Splits a line like `Table`, which is too slow to construct for every line.
/// The cells come without the spaces and quotes around them.
pub fn split_cells(line: &[u8], delimiter: u8) -> Vec<&[u8]> {
    let (mut cell_starts, mut has_quotes, mut in_quotes) = (true, false, false);
    let cells = line.split(|&byte| {
        has_quotes = if cell_starts { byte == b'"' } else { has_quotes };
        in_quotes ^= has_quotes && byte == b'"';
        cell_starts = byte == delimiter && !in_quotes;
        cell_starts
    });
    let cells = cells.filter(|cell| delimiter != b' ' || !cell.is_empty());
    let unquoted = cells.map(|cell| match cell.trim_ascii() {
        [b'"', inner @ .., b'"'] => inner.trim_ascii(),
        cell => cell,
    });
    unquoted.collect()
}

/// Bytes that are not UTF-8 are taken for Windows-1252.
pub fn to_text(bytes: &[u8]) -> Cow<'_, str> {
    match std::str::from_utf8(bytes) {
        Ok(text) => text.into(),
        Err(_) => encoding_rs::WINDOWS_1252.decode_without_bom_handling(bytes).0,
    }
}

/// A column's name in lower case, with letters and digits only: "Due (µs)" gives "dueus".
pub fn column_key(name: &[u8]) -> String {
    let name = to_text(name);
    let letters = name.chars().filter(|letter| letter.is_alphanumeric());
    // The micro sign and the Greek mu both become "u". Lowercasing first covers the capital mu.
    letters
        .flat_map(char::to_lowercase)
        .map(|c| if c == 'µ' || c == 'μ' { 'u' } else { c })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_header_is_found_below_titles_with_any_line_ending() {
        let head = b"My \"log\r\n\r\nsep=;\rDue (\xb5s);\"a;b\";DONE_NS\n1;2;3\n";
        let header = Header::find(head, |keys| keys.iter().any(|key| key == "donens")).unwrap();
        assert_eq!((header.delimiter, header.line), (b';', 4));
        assert_eq!(header.keys, ["dueus", "ab", "donens"]);
    }
}
