//! The members of one JSON object, as names and texts.

use crate::formats::json::{ScanError, Scanner};

/// Only a profiler's events have these keys.
pub const TRACE_KEYS: [&[u8]; 5] =
    [b"ph", b"traceEvents", b"schemaVersion", b"deviceProperties", b"Type"];

pub type Members = Vec<(Vec<u8>, Vec<u8>)>;

/// An object's members. Those of an object inside it are named "outer.inner".
pub fn members(scanner: &mut Scanner) -> Result<Members, ScanError> {
    let mut members = Members::new();
    scanner.members(|scanner, key| {
        if scanner.peek()? != b'{' {
            members.push((key.to_vec(), scanner.value()?.to_vec()));
            return Ok(());
        }
        scanner.members(|scanner, inner| {
            members.push(([key, b".", inner].concat(), scanner.value()?.to_vec()));
            Ok(())
        })
    })?;
    Ok(members)
}
