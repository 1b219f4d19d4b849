//! The members of one JSON object, as names and texts.

use crate::formats::json::{ScanError, Scanner};

/// Only a profiler's events have these keys.
pub const TRACE_KEYS: [&[u8]; 5] =
    [b"ph", b"traceEvents", b"schemaVersion", b"deviceProperties", b"Type"];

pub type Members = Vec<(Vec<u8>, Vec<u8>)>;

/// An object's members. Those of an object inside it are named "outer.inner".
pub fn members(scanner: &mut Scanner) -> Result<Members, ScanError> {
    let mut members = Members::new();
    read_members(scanner, &mut members).map(|()| members)
}

/// The same, in place of what `members` had, whose memory is used again.
pub fn read_members(scanner: &mut Scanner, members: &mut Members) -> Result<(), ScanError> {
    let mut count = 0;
    let mut add = |key: &[u8], value: &[u8]| {
        if count == members.len() {
            members.push(Default::default());
        }
        key.clone_into(&mut members[count].0);
        value.clone_into(&mut members[count].1);
        count += 1;
    };
    scanner.members(|scanner, key| {
        if scanner.peek()? != b'{' {
            return scanner.value().map(|value| add(key, value));
        }
        scanner.members(|scanner, inner| {
            scanner.value().map(|value| add(&[key, b".", inner].concat(), value))
        })
    })?;
    members.truncate(count);
    Ok(())
}
