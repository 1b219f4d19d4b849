//! Decompresses gzip and turns UTF-16 into UTF-8. Anything else passes unchanged.

use std::io::{self, BufRead, BufReader, Cursor, ErrorKind, Read};

use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

use crate::model::Failure;

/// How much of a file is looked at to tell its format.
const HEAD_BYTES: usize = 64 * 1024;
const MAX_GZIP_LAYERS: usize = 2;

/// Containers that gpulat does not open: their magic bytes, and what to tell the user.
const FOREIGN: [(&[u8], &str); 7] = [
    (b"PK\x03\x04", "a zip archive or a workbook. Unzip it, or save the sheet as CSV"),
    (b"\xd0\xcf\x11\xe0", "an Excel workbook. Save the sheet as CSV"),
    (b"\x28\xb5\x2f\xfd", "compressed with zstd. Pipe it in: zstdcat FILE | gpulat analyze -"),
    (b"\xfd7zXZ\0", "compressed with xz. Pipe it in: xzcat FILE | gpulat analyze -"),
    (b"BZh9", "compressed with bzip2. Pipe it in: bzcat FILE | gpulat analyze -"),
    (b"\xff\xfe\0\0", "UTF-32 text. Save it as UTF-8"),
    (b"\0\0\xfe\xff", "UTF-32 text. Save it as UTF-8"),
];

type Bytes = Box<dyn Read + Send>;

pub struct Decoded {
    /// The first 64 KiB of what `reader` gives.
    pub head: Vec<u8>,
    pub reader: Box<dyn BufRead + Send>,
    /// Whether `reader` gives the file's own bytes.
    pub unchanged: bool,
}

pub fn decode(bytes: Bytes) -> Result<Decoded, Failure> {
    let (mut head, mut bytes) = peek(bytes)?;
    let mut layers = 0;
    while head.starts_with(b"\x1f\x8b") {
        layers += 1;
        if layers > MAX_GZIP_LAYERS {
            return Err(Failure::input("it is compressed more than twice over. Gunzip it first"));
        }
        (head, bytes) = peek(Box::new(MultiGzDecoder::new(bytes)))?;
    }
    if let Some((_, what)) = FOREIGN.iter().find(|(magic, _)| head.starts_with(magic)) {
        return Err(Failure::input(format!("it is {what}")));
    }
    let encoding = encoding(&head);
    if encoding.is_some() {
        let decoder =
            DecodeReaderBytesBuilder::new().encoding(encoding).strip_bom(true).build(bytes);
        (head, bytes) = peek(Box::new(decoder))?;
    }
    let reader = Box::new(BufReader::with_capacity(HEAD_BYTES, bytes));
    Ok(Decoded { head, reader, unchanged: layers == 0 && encoding.is_none() })
}

/// The message for an error from a reader that [`decode`] made.
pub fn read_failure(error: &io::Error) -> Failure {
    Failure::input(match error.kind() {
        ErrorKind::UnexpectedEof => "its gzip data is cut short. Copy the file again".to_owned(),
        ErrorKind::InvalidInput | ErrorKind::InvalidData => {
            format!("its gzip data is damaged ({error}). Copy the file again")
        }
        _ => format!("cannot read it: {error}"),
    })
}

fn peek(mut bytes: Bytes) -> Result<(Vec<u8>, Bytes), Failure> {
    let mut head = Vec::new();
    let read = bytes.by_ref().take(HEAD_BYTES as u64).read_to_end(&mut head);
    read.map_err(|error| read_failure(&error))?;
    let again = Cursor::new(head.clone());
    // Input that has ended is not read again: a terminal would wait for a second Ctrl-D.
    let whole: Bytes =
        if head.len() < HEAD_BYTES { Box::new(again) } else { Box::new(again.chain(bytes)) };
    Ok((head, whole))
}

/// Detects the encoding by the byte order mark, or by the zero byte that UTF-16 puts beside each ASCII letter.
fn encoding(head: &[u8]) -> Option<&'static Encoding> {
    match head {
        [1..=127, 0, 1..=127, 0, 1..=127, 0, ..] => Some(UTF_16LE),
        [0, 1..=127, 0, 1..=127, 0, 1..=127, ..] => Some(UTF_16BE),
        _ => Encoding::for_bom(head).map(|(encoding, _)| encoding),
    }
}
