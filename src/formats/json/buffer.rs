//! The part of a JSON stream that is in memory.

use std::io::{ErrorKind, Read};

use super::scanner::{MAX_DEPTH, ScanError, Scanner};
use crate::formats::text::read_failure;
use crate::model::Failure;

const CHUNK: usize = 256 << 10;
const MAX_ITEM_MIB: usize = 16;

pub struct Buffer<R> {
    reader: R,
    bytes: Vec<u8>,
    /// How many of `bytes` have been dealt with.
    used: usize,
    /// How many of `bytes` have had their lines counted.
    counted: usize,
    lines: usize,
    is_truncated: bool,
    /// How to make a sound file. It ends every error message.
    advice: &'static str,
}

impl<R: Read> Buffer<R> {
    pub fn new(reader: R, advice: &'static str) -> Self {
        Self {
            reader,
            bytes: Vec::new(),
            used: 0,
            counted: 0,
            lines: 0,
            is_truncated: false,
            advice,
        }
    }

    /// Scans one item. `scan` starts again whenever the item reaches past the buffer.
    #[inline]
    pub fn next<T>(
        &mut self,
        mut scan: impl FnMut(&mut Scanner) -> Result<T, ScanError>,
    ) -> Result<T, Failure> {
        loop {
            let mut scanner = Scanner::new(&self.bytes[self.used..]);
            let result = scan(&mut scanner);
            let reached = scanner.position();
            let problem = match result {
                Ok(item) => {
                    self.used += reached;
                    return Ok(item);
                }
                Err(ScanError::Short) => {
                    if self.extend()? {
                        continue;
                    }
                    return Err(self.truncated());
                }
                Err(ScanError::Expected(what)) => format!("expected {what}"),
                Err(ScanError::TooDeep) => format!("JSON may nest {MAX_DEPTH} levels deep at most"),
            };
            return Err(self.broken(reached, &problem));
        }
    }

    /// Skips to the next place, after the current one, where `is_start` says that an item starts.
    /// Tells whether there is one. If not, the last byte of the input is left to read.
    pub fn skip_to(&mut self, is_start: impl Fn(&[u8]) -> bool) -> Result<bool, Failure> {
        /// `is_start` needs no more bytes than this.
        const LOOK_AHEAD: usize = 64;
        let (mut from, mut has_ended) = (1, false);
        loop {
            let rest = &self.bytes[self.used..];
            let mut braces = memchr::memchr_iter(b'{', rest).filter(|&at| at >= from);
            if let Some(at) = braces.find(|&at| is_start(&rest[at..])) {
                self.used += at;
                return Ok(true);
            }
            if has_ended {
                self.used += rest.trim_ascii_end().len().saturating_sub(1);
                return Ok(false);
            }
            let skipped = rest.len().saturating_sub(LOOK_AHEAD);
            (self.used, from) = (self.used + skipped, from.saturating_sub(skipped));
            has_ended = !self.extend()?;
        }
    }

    /// Whether only white space is left.
    pub fn is_at_end(&mut self) -> Result<bool, Failure> {
        while Scanner::new(&self.bytes[self.used..]).peek().is_err() {
            if !self.extend()? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The line that the last item ended on.
    pub fn line(&mut self) -> u64 {
        self.lines += count_lines(&self.bytes[self.counted..self.used]);
        self.counted = self.used;
        self.lines as u64 + 1
    }

    /// Whether the input has ended inside an item.
    pub fn is_truncated(&self) -> bool {
        self.is_truncated
    }

    fn truncated(&mut self) -> Failure {
        self.is_truncated = true;
        Failure::input(format!(
            "the file is truncated: it ends too early. Copy it again, or make it anew. {}",
            self.advice
        ))
    }

    /// Reads more, and tells whether there was any.
    fn extend(&mut self) -> Result<bool, Failure> {
        self.line();
        self.bytes.drain(..self.used);
        (self.used, self.counted) = (0, 0);
        if self.bytes.len() >= MAX_ITEM_MIB << 20 {
            return Err(self.broken(0, &format!("one event may take {MAX_ITEM_MIB} MiB at most")));
        }
        // The buffer doubles, so that rescanning a long item takes linear time.
        let wanted = CHUNK.max(self.bytes.len());
        self.bytes.reserve(wanted);
        match self.reader.by_ref().take(wanted as u64).read_to_end(&mut self.bytes) {
            Ok(count) => Ok(count > 0),
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => Err(self.truncated()),
            Err(error) => Err(read_failure(&error)),
        }
    }

    fn broken(&self, reached: usize, problem: &str) -> Failure {
        let before = &self.bytes[self.counted..self.bytes.len().min(self.used + reached)];
        let line = self.lines + count_lines(before) + 1;
        Failure::input(format!("line {line}: {problem}. {}", self.advice))
    }
}

fn count_lines(bytes: &[u8]) -> usize {
    memchr::memchr_iter(b'\n', bytes).count()
}
