//! The file's header, and the frame around each block.

use crate::model::SourceKind;

/// The high bit and the line feed show up a transfer as text.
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
pub struct Frame {
    pub block_type: BlockType,
    /// In every block, so that no damage can make a simulation pass for a measurement.
    pub source: SourceKind,
    /// Counts the blocks from 0, and so shows when one is missing.
    pub number: u32,
}

/// A frame whose own checksum holds, and what it says about its payload.
pub struct Header {
    pub frame: Frame,
    pub length: usize,
    checksum: u32,
}

impl Frame {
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
        let frame = Frame { block_type: BlockType(bytes[4]), source, number: word(bytes, 6)? };
        Some(Self { frame, length, checksum: word(bytes, 14)? })
    }

    pub fn vouches_for(&self, payload: &[u8]) -> bool {
        crc32fast::hash(payload) == self.checksum
    }
}

pub fn word(bytes: &[u8], at: usize) -> Option<u32> {
    Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?))
}
