//! Lines with any ending, in bounded memory.

use std::io::{self, BufRead, Read};

use super::decode::read_failure;
use crate::model::Failure;

/// The rest of a longer line is read as further lines.
const MAX_LINE_BYTES: u64 = 64 * 1024;

pub struct LineReader<R> {
    text: R,
    after_return: bool,
    bytes: Vec<u8>,
    number: u64,
}

impl<R: BufRead> LineReader<R> {
    pub fn new(text: R) -> Self {
        Self { text, after_return: false, bytes: Vec::new(), number: 0 }
    }

    /// The next line that is not blank, and its number from 1.
    pub fn next_line(&mut self) -> Result<Option<(&[u8], u64)>, Failure> {
        while self.read_bytes().map_err(|error| read_failure(&error))? {
            self.number += 1;
            if !self.bytes.trim_ascii().is_empty() {
                return Ok(Some((&self.bytes, self.number)));
            }
        }
        Ok(None)
    }

    /// Reads up to a line feed or a carriage return, which progress lines end in.
    fn read_bytes(&mut self) -> io::Result<bool> {
        self.bytes.clear();
        if std::mem::take(&mut self.after_return) && self.text.fill_buf()?.starts_with(b"\n") {
            self.text.consume(1);
        }
        let mut text = self.text.by_ref().take(MAX_LINE_BYTES);
        while let chunk @ [_, ..] = text.fill_buf()? {
            let end = memchr::memchr2(b'\n', b'\r', chunk);
            self.bytes.extend(&chunk[..end.unwrap_or(chunk.len())]);
            self.after_return = end.is_some_and(|end| chunk[end] == b'\r');
            let length = end.map_or(chunk.len(), |end| end + 1);
            text.consume(length);
            if end.is_some() {
                return Ok(true);
            }
        }
        Ok(!self.bytes.is_empty())
    }
}
