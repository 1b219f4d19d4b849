//! Code objects, read once and remembered with the places in them that were seen.

use std::sync::Arc;
use std::time::SystemTime;

use rustc_hash::FxHashMap;

use super::layout::Layout;
use super::{lines, source};
use crate::model::stacks::Frame;
use crate::os::memory::{Memory, int_at, word_at};

const MOST_CODES: usize = 4_096;
/// A torn read can give any length.
const LONGEST_NAME: usize = 1_024;
const LONGEST_TABLE: usize = 1 << 20;
/// Up to 3.10: `CALL_FUNCTION`, its `_KW` and `_EX` forms, and `CALL_METHOD`.
const CALLS: [u8; 4] = [131, 141, 142, 161];

pub struct Codes {
    pid: u32,
    memory: Memory,
    layout: Layout,
    attached: SystemTime,
    known: FxHashMap<u64, Code>,
    /// Counts the walks. A deep stack repeats a few functions, and each is checked once in a walk.
    walk: u64,
}

struct Code {
    /// The addresses of its name, file and line table. Another code object may take its place.
    identity: [u64; 3],
    checked_in_walk: u64,
    first_line: i32,
    bytecode: u64,
    function: Frame,
    places: FxHashMap<usize, Place>,
}

#[derive(Clone)]
pub struct Place {
    pub frame: Frame,
    /// What the user's code calls there, as the source spells it.
    pub callee: Option<Arc<str>>,
}

impl Codes {
    pub fn new(pid: u32, layout: Layout) -> Self {
        let (memory, attached) = (Memory::of(pid), SystemTime::now());
        Self { pid, memory, layout, attached, known: FxHashMap::default(), walk: 0 }
    }

    pub fn begin_walk(&mut self) {
        self.walk += 1;
    }

    /// `instruction` is the word that the frame holds. Library frames get no line, so that alike
    /// stacks are equal.
    pub fn place(&mut self, address: u64, instruction: u64) -> Option<Place> {
        let Self { pid, memory, layout, attached, .. } = *self;
        let code = self.code(address)?;
        if !code.function.own {
            return Some(Place { frame: code.function.clone(), callee: None });
        }
        // A frame that has just begun points before its first instruction.
        let offset = match layout.minor {
            ..=9 => (instruction as i32).max(0) as usize,
            10 => (instruction as i32).max(0) as usize * 2,
            _ => instruction.saturating_sub(code.bytecode) as usize,
        };
        if let Some(place) = code.places.get(&offset) {
            return Some(place.clone());
        }
        let table = bytes(memory, code.identity[2])?;
        let position = lines::position(layout.minor, &table, code.first_line.into(), offset);
        let may_call = layout.minor > 10
            || bytes(memory, code.bytecode)?.get(offset).is_some_and(|it| CALLS.contains(it));
        let call = position.as_ref().filter(|_| may_call).zip(code.function.file.as_ref());
        let callee = call.and_then(|(at, file)| source::callee(pid, file, at, attached));
        let place = Place {
            frame: Frame { line: position.map(|at| at.line), ..code.function.clone() },
            callee: callee.map(Arc::from),
        };
        if place.frame.line.is_some() {
            code.places.insert(offset, place.clone());
        }
        Some(place)
    }

    fn code(&mut self, address: u64) -> Option<&mut Code> {
        let (memory, layout, walk) = (self.memory, self.layout, self.walk);
        if self.known.get(&address).is_some_and(|code| code.checked_in_walk == walk) {
            return self.known.get_mut(&address);
        }
        let header = memory.array::<144>(address)?;
        let word = |offset| word_at(&header, offset);
        let identity = [word(layout.name)?, word(layout.file)?, word(layout.lines)?];
        if self.known.get(&address).is_none_or(|code| code.identity != identity) {
            if !is_of_type(memory, word(8)?, b"code\0") {
                return None;
            }
            let file = string(memory, layout, identity[1])?;
            let function = Frame {
                function: Some(string(memory, layout, identity[0])?),
                own: source::is_own(&file),
                file: Some(file),
                ..Frame::default()
            };
            let bytecode = match layout.minor {
                ..=10 => word(layout.bytecode)?,
                _ => address + layout.bytecode as u64,
            };
            if self.known.len() >= MOST_CODES {
                self.known.clear();
            }
            let (first_line, places) = (int_at(&header, layout.first_line)?, FxHashMap::default());
            self.known.insert(
                address,
                Code { identity, checked_in_walk: walk, first_line, bytecode, function, places },
            );
        }
        let code = self.known.get_mut(&address)?;
        code.checked_in_walk = walk;
        Some(code)
    }
}

/// A torn read can lead to any object, and none of its contents must be taken for a name.
fn is_of_type(memory: Memory, kind: u64, name: &[u8; 5]) -> bool {
    memory.word(kind.wrapping_add(24)).and_then(|at| memory.array(at)).as_ref() == Some(name)
}

fn bytes(memory: Memory, address: u64) -> Option<Vec<u8>> {
    let length = memory.word(address.wrapping_add(16))? as usize;
    let bytes = memory.up_to(address.wrapping_add(32), length.min(LONGEST_TABLE));
    (bytes.len() == length).then_some(bytes)
}

fn string(memory: Memory, layout: Layout, address: u64) -> Option<Arc<str>> {
    let header = memory.array::<40>(address)?;
    let (length, state) = (word_at(&header, 16)? as usize, header[32]);
    let (width, compact, ascii) = (usize::from((state >> 2) & 7), state & 32 != 0, state & 64 != 0);
    if !compact || !matches!(width, 1 | 2 | 4) || length > LONGEST_NAME {
        return None;
    }
    let start = if ascii { layout.string_headers.0 } else { layout.string_headers.1 };
    let bytes = memory.up_to(address + start, length * width);
    let characters = bytes.chunks_exact(width).map(|unit| {
        let number = unit.iter().rev().fold(0, |number, &byte| number << 8 | u32::from(byte));
        char::from_u32(number).unwrap_or(char::REPLACEMENT_CHARACTER)
    });
    Some(characters.collect::<String>().into())
}
