//! Finds a table's header row, and with it the delimiter.

/// The space comes last, because a header may well read "due (ns),done (ns)".
const DELIMITERS: [u8; 5] = *b",;\t| ";

#[derive(Clone, Debug, PartialEq)]
pub struct Header {
    pub delimiter: u8,
    /// The header's line number, counted from 1.
    pub line: u64,
    /// Each column's [`column_key`].
    pub keys: Vec<String>,
    /// The byte offset of the header row.
    pub(super) offset: usize,
}

impl Header {
    /// The first line of `head` that, split at some delimiter, has keys that `fit`.
    pub fn find(head: &[u8], fit: impl Fn(&[String]) -> bool) -> Option<Self> {
        let (mut offset, mut line) = (0, 1);
        for text in head.split_inclusive(|&byte| byte == b'\n' || byte == b'\r') {
            let has_words = text.iter().filter(|byte| byte.is_ascii_alphabetic()).count() >= 3;
            let delimiters = DELIMITERS.into_iter().filter(|mark| has_words && text.contains(mark));
            for delimiter in delimiters {
                let keys = keys(text, delimiter);
                if fit(&keys) {
                    return Some(Self { delimiter, line, keys, offset });
                }
            }
            offset += text.len();
            line += u64::from(!head[offset - 1..].starts_with(b"\r\n"));
        }
        None
    }
}

/// Splits a line like [`Table`](super::Table), which is too slow to construct for every line.
fn keys(line: &[u8], delimiter: u8) -> Vec<String> {
    // NumPy writes its header as a comment.
    let line = line.strip_prefix(b"# ").unwrap_or(line);
    let line = line.strip_suffix(b"\n").or(line.strip_suffix(b"\r")).unwrap_or(line);
    let (mut cell_starts, mut has_quotes, mut in_quotes) = (true, false, false);
    let cells = line.split(|&byte| {
        has_quotes = if cell_starts { byte == b'"' } else { has_quotes };
        in_quotes ^= has_quotes && byte == b'"';
        cell_starts = byte == delimiter && !in_quotes;
        cell_starts
    });
    cells.filter(|cell| delimiter != b' ' || !cell.is_empty()).map(column_key).collect()
}

/// A column's name in lower case, with letters and digits only: "Due (µs)" gives "dueus".
pub fn column_key(name: &[u8]) -> String {
    let name = match std::str::from_utf8(name) {
        Ok(name) => name.into(),
        Err(_) => encoding_rs::WINDOWS_1252.decode_without_bom_handling(name).0,
    };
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
