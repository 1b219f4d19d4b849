//! Finds the intact blocks of a file, whatever lies between them.

use std::io::{ErrorKind, Read};

use super::block::{BlockInfo, FILE_HEADER_BYTES, HEADER_BYTES, Header, MARKER};
use crate::formats::text::read_failure;
use crate::model::Failure;

const READ_BYTES: usize = 64 * 1024;

#[derive(Clone)]
pub struct Block {
    pub info: BlockInfo,
    pub payload: Vec<u8>,
    /// Where it starts in the file.
    pub offset: u64,
    /// How many bytes before it belong to no intact block.
    pub skipped: u64,
}

#[derive(Clone)]
pub struct Scanner<R> {
    file: R,
    buffer: Vec<u8>,
    /// How many bytes of `buffer` have been consumed.
    used: usize,
    offset: u64,
    /// The end of the last intact block.
    intact_until: u64,
    /// The end of the last payload that failed its checksum.
    suspect_until: u64,
}

impl<R: Read> Scanner<R> {
    pub fn new(file: R) -> Self {
        let intact_until = FILE_HEADER_BYTES as u64;
        Self { file, buffer: Vec::new(), used: 0, offset: 0, intact_until, suspect_until: 0 }
    }

    pub fn next_block(&mut self) -> Result<Option<Block>, Failure> {
        loop {
            let bytes = self.fill(HEADER_BYTES)?;
            if bytes.len() < HEADER_BYTES {
                return Ok(None);
            }
            let Some(header) = Header::parse(bytes) else {
                let next = memchr::memchr(MARKER[0], &bytes[1..]).map_or(bytes.len(), |at| at + 1);
                self.advance(next);
                continue;
            };
            let (offset, size) = (self.offset, HEADER_BYTES + header.length);
            let bytes = self.fill(size)?;
            let available = size.min(bytes.len());
            let payload =
                bytes.get(HEADER_BYTES..size).filter(|bytes| header.matches_checksum(bytes));
            if let Some(payload) = payload.map(<[u8]>::to_vec) {
                self.advance(size);
                let skipped = offset.saturating_sub(self.intact_until);
                self.intact_until = self.offset;
                return Ok(Some(Block { info: header.info, payload, offset, skipped }));
            }
            // Bytes may be missing, so the next block can start inside this one. Each byte is
            // rescanned at most once, which keeps the time linear in the file's size.
            self.advance(if offset < self.suspect_until { available } else { HEADER_BYTES });
            self.suspect_until = offset + size as u64;
        }
    }

    pub fn shrink(&mut self) {
        self.buffer = self.buffer.split_off(std::mem::take(&mut self.used));
        self.buffer.shrink_to_fit();
    }

    /// Whether any bytes follow the last block that was returned.
    pub fn has_more(&mut self) -> Result<bool, Failure> {
        Ok(!self.fill(1)?.is_empty())
    }

    /// Buffers and returns at least `wanted` bytes, unless the file ends first.
    fn fill(&mut self, wanted: usize) -> Result<&[u8], Failure> {
        if self.buffer.len() - self.used < wanted {
            self.buffer.drain(..std::mem::take(&mut self.used));
        }
        // Each read takes what has arrived, so that a live stream is not waited for beyond need.
        while self.buffer.len() - self.used < wanted {
            let filled = self.buffer.len();
            self.buffer.resize(filled + READ_BYTES, 0);
            let read = self.file.read(&mut self.buffer[filled..]);
            self.buffer.truncate(filled + read.as_ref().map_or(0, |&count| count));
            match read {
                Ok(1..) => {}
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                // Truncated gzip data is read like any truncated recording.
                Err(error) if error.kind() != ErrorKind::UnexpectedEof => {
                    return Err(read_failure(&error));
                }
                _ => break,
            }
        }
        Ok(&self.buffer[self.used..])
    }

    fn advance(&mut self, count: usize) {
        self.used += count;
        self.offset += count as u64;
    }
}
