//! Rows of delimited text, each with its line number, in bounded memory.

use std::io::{self, BufRead, Read};

use csv::{ByteRecord, ReaderBuilder};

use super::decode::read_failure;
use super::header::Header;
use crate::model::Failure;
use crate::model::text::printable;

const MAX_ROW_BYTES: usize = 1 << 20;
const BUFFER_BYTES: usize = 8 * 1024;

pub struct Table<R> {
    rows: csv::Reader<Lines<R>>,
    record: ByteRecord,
    first_line: u64,
    delimiter: u8,
}

pub struct Row<'a> {
    pub record: &'a ByteRecord,
    /// The line that the row ends on, counted from 1.
    pub line: u64,
}

impl<R: BufRead> Table<R> {
    /// `text` starts at `first_line` of its file.
    pub fn new(text: R, delimiter: u8, first_line: u64) -> Self {
        let lines = Lines { text, last: b'\n', row_bytes: 0, ended: false, is_cut: false };
        let rows = ReaderBuilder::new()
            .delimiter(delimiter)
            .has_headers(false)
            .flexible(true)
            .buffer_capacity(BUFFER_BYTES)
            .from_reader(lines);
        Self { rows, record: ByteRecord::new(), first_line, delimiter }
    }

    /// The rows below `header`. `text` must start at the same byte as the head that held it.
    pub fn below(text: R, header: &Header) -> Result<Self, Failure> {
        let mut table = Self::starting_at(text, header)?;
        table.next_row()?;
        Ok(table)
    }

    /// Like [`Self::below`], with the header's own line as the first row.
    pub fn starting_at(mut text: R, header: &Header) -> Result<Self, Failure> {
        io::copy(&mut text.by_ref().take(header.offset as u64), &mut io::sink())
            .map_err(|error| read_failure(&error))?;
        Ok(Self::new(text, header.delimiter, header.line))
    }

    /// Empty lines are passed over, but not rows of empty cells.
    pub fn next_row(&mut self) -> Result<Option<Row<'_>>, Failure> {
        let starts = self.line();
        self.rows.get_mut().row_bytes = 0;
        let found = self.rows.read_byte_record(&mut self.record);
        let lines = self.rows.get_ref();
        if lines.row_bytes > MAX_ROW_BYTES {
            return Err(Failure::input(format!(
                "line {starts}: the row is longer than the limit of 1 MiB. \
                 Look for a quote that is never closed, or for missing line breaks"
            )));
        }
        let found = found.map_err(|error| match error.kind() {
            csv::ErrorKind::Io(error) => read_failure(error),
            _ => Failure::input(format!("line {starts}: {error}")),
        })?;
        // `Lines` ends the last line too, so a row reaches the end of input only in an open quote.
        if found && lines.ended {
            let inside = memchr::memchr_iter(b'\n', self.record.as_slice()).count() as u64;
            let line = self.line() - inside;
            return Err(Failure::input(format!("line {line}: a quote is never closed. Close it")));
        }
        if self.delimiter == b' ' {
            self.record = self.record.iter().filter(|cell| !cell.is_empty()).collect();
        }
        Ok(found.then(|| Row { record: &self.record, line: self.line() - 1 }))
    }

    /// Whether the last line had no line break. Known once that row has been read.
    pub fn ends_in_mid_line(&self) -> bool {
        self.rows.get_ref().is_cut
    }

    fn line(&self) -> u64 {
        self.first_line + self.rows.position().line() - 1
    }
}

impl<'a> Row<'a> {
    #[inline]
    pub fn width(&self) -> usize {
        self.record.len()
    }

    /// A cell's text, trimmed.
    #[inline]
    pub fn cell(&self, column: usize) -> Option<&'a [u8]> {
        self.record.get(column).map(<[u8]>::trim_ascii)
    }

    pub fn cells(&self) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        self.record.iter().map(<[u8]>::trim_ascii)
    }

    /// The cells with a space between them, for a message.
    pub fn text(&self) -> Vec<u8> {
        self.cells().collect::<Vec<_>>().join(&b' ')
    }

    pub fn failure(&self, cause: impl std::fmt::Display) -> Failure {
        Failure::input(format!("line {}: {cause}", self.line))
    }
}

/// A cell as a message shows it.
pub fn quoted(cell: &[u8]) -> String {
    const SHOWN: usize = 60;
    let text = printable(&String::from_utf8_lossy(&cell[..cell.len().min(SHOWN)]));
    format!("\"{text}{}\"", if cell.len() > SHOWN { "..." } else { "" })
}

/// Turns every line ending into `\n`, the only one that `csv` counts, and enforces the row limit.
struct Lines<R> {
    text: R,
    last: u8,
    row_bytes: usize,
    ended: bool,
    is_cut: bool,
}

impl<R: BufRead> Read for Lines<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.row_bytes > MAX_ROW_BYTES {
            return Err(io::Error::other("the row is too long"));
        }
        loop {
            let read = self.text.read(buffer)?;
            if read == 0 {
                self.ended = matches!(self.last, b'\n' | b'\r');
                self.is_cut |= !self.ended;
                (self.last, buffer[0]) = (b'\n', b'\n');
                return Ok(usize::from(!self.ended));
            }
            let kept = self.normalise(&mut buffer[..read]);
            self.row_bytes += kept;
            if kept > 0 {
                return Ok(kept);
            }
        }
    }
}

impl<R> Lines<R> {
    fn normalise(&mut self, bytes: &mut [u8]) -> usize {
        if self.last != b'\r' && memchr::memchr(b'\r', bytes).is_none() {
            self.last = bytes[bytes.len() - 1];
            return bytes.len();
        }
        let mut kept = 0;
        for index in 0..bytes.len() {
            let byte = bytes[index];
            if (self.last, byte) != (b'\r', b'\n') {
                bytes[kept] = if byte == b'\r' { b'\n' } else { byte };
                kept += 1;
            }
            self.last = byte;
        }
        kept
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(text: impl BufRead) -> Result<Vec<u64>, String> {
        let (mut table, mut lines) = (Table::new(text, b',', 1), Vec::new());
        while let Some(row) = table.next_row().map_err(|failure| failure.message)? {
            lines.push(row.line);
        }
        Ok(lines)
    }

    #[test]
    fn line_numbers_are_the_ones_an_editor_shows() {
        assert_eq!(lines(&b"a\r\n\r\nb\rc,\"x\ny\"\n\nd"[..]), Ok(vec![1, 3, 5, 7]));
    }

    #[test]
    fn an_open_quote_does_not_swallow_the_rest() {
        let message = lines(&b"a\n\nb,\"x\nc\nd\n"[..]).unwrap_err();
        assert!(message.starts_with("line 3: a quote is never closed"), "{message}");
    }

    #[test]
    fn an_endless_row_is_refused() {
        let endless = io::BufReader::new((&b"a\n"[..]).chain(io::repeat(b'1')));
        assert!(lines(endless).unwrap_err().starts_with("line 2: the row is longer"));
    }
}
