//! The file's header, and the header of each block.

use crate::model::SourceKind;

/// A transfer in text mode changes the high bit or the line feed, so the damage is noticed.
pub const MAGIC: &[u8; 8] = b"\x89GPULAT\n";
pub const VERSION: u32 = 1;
pub const FILE_HEADER_BYTES: usize = 12;

pub const MARKER: &[u8; 4] = b"\xb7BLK";
pub const HEADER_BYTES: usize = 22;
pub const MAX_PAYLOAD_BYTES: usize = 4 << 20;

/// A reader skips the types that it does not know.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BlockType(pub u8);

impl BlockType {
    pub const EVENTS: Self = Self(1);
    /// Repeats what later events depend on, in case the block that first said it is lost.
    pub const REMINDER: Self = Self(2);
    pub const END: Self = Self(3);
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct BlockInfo {
    pub block_type: BlockType,
    /// Repeated in every block, so that a damaged simulation is never taken for a measurement.
    pub source: SourceKind,
    /// Counts the blocks from 0, and so shows when one is missing.
    pub number: u32,
}

/// A block's header that passed its own checksum.
pub struct Header {
    pub info: BlockInfo,
    pub length: usize,
    checksum: u32,
}

impl BlockInfo {
    pub fn write(self, payload: &[u8], file: &mut Vec<u8>) {
        let start = file.len();
        let source = match self.source {
            SourceKind::Gpu => 0,
            SourceKind::Simulated => 1,
            SourceKind::Imported => 2,
        };
        file.extend(MARKER);
        file.extend([self.block_type.0, source]);
        for word in [self.number, payload.len() as u32, crc32fast::hash(payload)] {
            file.extend(word.to_le_bytes());
        }
        file.extend(crc32fast::hash(&file[start..]).to_le_bytes());
        file.extend(payload);
    }
}

impl Header {
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let bytes = bytes.get(..HEADER_BYTES).filter(|bytes| bytes.starts_with(MARKER))?;
        let length = word(bytes, 10)? as usize;
        if word(bytes, 18)? != crc32fast::hash(&bytes[..18]) || length > MAX_PAYLOAD_BYTES {
            return None;
        }
        let source = match bytes[5] {
            0 => SourceKind::Gpu,
            1 => SourceKind::Simulated,
            _ => SourceKind::Imported,
        };
        let info = BlockInfo { block_type: BlockType(bytes[4]), source, number: word(bytes, 6)? };
        Some(Self { info, length, checksum: word(bytes, 14)? })
    }

    pub fn matches_checksum(&self, payload: &[u8]) -> bool {
        crc32fast::hash(payload) == self.checksum
    }
}

pub fn word(bytes: &[u8], at: usize) -> Option<u32> {
    Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?))
}
