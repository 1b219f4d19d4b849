//! Finds an instruction's place in the source. CPython describes the three formats of its tables
//! in `Objects/lnotab_notes.txt` and `Objects/locations.md`.

use std::ops::Range;

pub const GOES_ON: usize = usize::MAX;

#[derive(Clone, Debug, PartialEq)]
pub struct Position {
    pub line: u32,
    /// In bytes, and known from 3.11 on. An expression that goes on in later lines ends at `GOES_ON`.
    pub columns: Option<Range<usize>>,
}

/// `offset` counts the bytes of bytecode before the instruction.
pub fn position(minor: u64, table: &[u8], first_line: i64, offset: usize) -> Option<Position> {
    let (line, columns) = match minor {
        ..=9 => (by_starts(table, first_line, offset), None),
        10 => (by_ranges(table, first_line, offset)?, None),
        _ => by_locations(table, first_line, offset)?,
    };
    Some(Position { line: line.try_into().ok().filter(|&line| line > 0)?, columns })
}

/// Each pair says how far on the next line starts, and how much the line number changes there.
fn by_starts(table: &[u8], mut line: i64, offset: usize) -> i64 {
    let mut start = 0;
    for pair in table.chunks_exact(2) {
        start += usize::from(pair[0]);
        if start > offset {
            break;
        }
        line += i64::from(pair[1].cast_signed());
    }
    line
}

/// Each pair gives the length of a range of bytecode, and the change of line before it.
fn by_ranges(table: &[u8], mut line: i64, offset: usize) -> Option<i64> {
    let mut end = 0;
    for pair in table.chunks_exact(2) {
        let change = Some(pair[1].cast_signed()).filter(|&change| change != i8::MIN);
        line += i64::from(change.unwrap_or(0));
        end += usize::from(pair[0]);
        if end > offset {
            return change.map(|_| line);
        }
    }
    None
}

fn by_locations(table: &[u8], mut line: i64, offset: usize) -> Option<(i64, Option<Range<usize>>)> {
    let (mut bytes, mut end) = (table.iter().map(|&byte| usize::from(byte)), 0);
    loop {
        let first = bytes.next()?;
        let form = (first >> 3) & 15;
        let columns = match form {
            0..=9 => {
                let second = bytes.next()?;
                let start = form * 8 + ((second >> 4) & 7);
                Some(start..start + (second & 15))
            }
            10..=12 => {
                line += form as i64 - 10;
                Some(bytes.next()?..bytes.next()?)
            }
            13 => {
                line += signed(varint(&mut bytes)?);
                None
            }
            14 => {
                line += signed(varint(&mut bytes)?);
                let more_lines = varint(&mut bytes)?;
                let (start, end) = (varint(&mut bytes)?, varint(&mut bytes)?);
                let end = if more_lines > 0 { Some(GOES_ON) } else { end.checked_sub(1) };
                start.checked_sub(1).zip(end).map(|(start, end)| start..end)
            }
            _ => None,
        };
        end += 2 * ((first & 7) + 1);
        if end > offset {
            return (form != 15).then_some((line, columns));
        }
    }
}

/// Six bits to a byte, the lowest first. The seventh bit says that more follow.
fn varint(bytes: &mut impl Iterator<Item = usize>) -> Option<usize> {
    let mut value = 0;
    for shift in (0..36).step_by(6) {
        let byte = bytes.next()?;
        value |= (byte & 63) << shift;
        if byte & 64 == 0 {
            return Some(value);
        }
    }
    None
}

fn signed(value: usize) -> i64 {
    let size = (value >> 1) as i64;
    if value & 1 == 1 { -size } else { size }
}
