//! The part of a JSON stream that is in memory.

use std::io::Read;

use super::scanner::{MAX_DEPTH, ScanError, Scanner};
use crate::formats::traces::advice;
use crate::model::Failure;

const CHUNK: usize = 256 << 10;
const MAX_ITEM_MIB: usize = 16;

pub struct Buffer<R> {
    reader: R,
    bytes: Vec<u8>,
    /// How many of `bytes` have been dealt with.
    used: usize,
    /// The lines that ended before `bytes`.
    lines: usize,
}

impl<R: Read> Buffer<R> {
    pub fn new(reader: R) -> Self {
        Self { reader, bytes: Vec::new(), used: 0, lines: 0 }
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
                    self.extend()?;
                    continue;
                }
                Err(ScanError::Expected(what)) => format!("expected {what}"),
                Err(ScanError::TooDeep) => format!("JSON may nest {MAX_DEPTH} levels deep at most"),
            };
            return Err(self.broken(reached, &problem));
        }
    }

    fn extend(&mut self) -> Result<(), Failure> {
        self.lines += count_lines(&self.bytes[..self.used]);
        self.bytes.drain(..self.used);
        self.used = 0;
        if self.bytes.len() >= MAX_ITEM_MIB << 20 {
            return Err(self.broken(0, &format!("one event may take {MAX_ITEM_MIB} MiB at most")));
        }
        // The buffer doubles, so that rescanning a long item takes linear time.
        let wanted = CHUNK.max(self.bytes.len());
        self.bytes.reserve(wanted);
        match self.reader.by_ref().take(wanted as u64).read_to_end(&mut self.bytes) {
            Ok(0) => Err(advice::cut_short(advice::PYTORCH)),
            Ok(_) => Ok(()),
            Err(error) => Err(advice::unreadable(&error, advice::PYTORCH)),
        }
    }

    fn broken(&self, reached: usize, problem: &str) -> Failure {
        let before = &self.bytes[..self.bytes.len().min(self.used + reached)];
        let line = self.lines + count_lines(before) + 1;
        Failure::input(format!("line {line}: {problem}. {}", advice::PYTORCH))
    }
}

fn count_lines(bytes: &[u8]) -> usize {
    memchr::memchr_iter(b'\n', bytes).count()
}
