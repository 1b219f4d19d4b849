//! Finds a blocked thread's frame record: a saved frame pointer, and a return address after it.
//!
//! The kernel does not show such a thread's frame pointer or link register, and the unwind tables
//! may need them. Earlier calls have left their records on the stack too, and none of those may
//! pass for the caller's.

use super::binary::Function;
use super::modules::Modules;
use crate::os::memory::{Memory, int_at};
use crate::os::perf::Snapshot;

/// Drops the signature that aarch64 may put into the upper bits of a return address.
pub const ADDRESS_BITS: u64 = (1 << 48) - 1;
/// A record is searched for within this distance, which is more than most frames take.
const SEARCHED_BYTES: u64 = 8 << 10;
/// So much of a function's code is read.
const LONGEST_FUNCTION: u64 = 32 << 10;
/// A compiler may put other instructions between those that set up a frame.
const LONGEST_PROLOGUE: usize = 128;
/// A larger frame is made in steps of this size, against stack clashes.
const PAGE: u64 = 4_096;

/// The caller's registers.
#[derive(Clone, Copy)]
pub struct Record {
    pub sp: u64,
    pub fp: u64,
    pub returns_to: u64,
}

/// What an instruction on x86-64 calls.
#[derive(PartialEq)]
enum Callee {
    At(u64),
    /// It goes through a register or a table of methods.
    Unknown,
}

/// For the function around the address `inside`, whose frame ends at `sp`.
pub fn find(modules: &mut Modules, snapshot: &Snapshot, inside: u64, sp: u64) -> Option<Record> {
    let memory = modules.memory;
    let record_at = |at: u64| {
        let returns_to = snapshot.word(at.checked_add(8)?)? & ADDRESS_BITS;
        Some(Record { sp: at + 16, fp: snapshot.word(at)?, returns_to })
    };
    let first = sp.checked_next_multiple_of(16)?;
    let places = (first..first.saturating_add(SEARCHED_BYTES)).step_by(16);
    let candidates = places.map_while(record_at).filter(|it| modules.is_code(it.returns_to));
    let mut candidates = candidates.collect::<Vec<_>>().into_iter();
    if cfg!(target_arch = "aarch64") {
        // Each function keeps its record at the bottom of its frame, where `sp` points too.
        let leads_up = |it: &Record| it.fp >= it.sp && snapshot.word(it.fp).is_some();
        let record = candidates.find(|it| leads_up(it) && follows_a_branch(memory, it.returns_to));
        return record.map(|it| Record { sp: it.fp, ..it });
    }
    let function = modules.at(inside)?.function_at(inside)?;
    let pushed = function.pushed_after_record?;
    // The size of the frame gives the record's place, however the function was reached.
    let place = locals(&code_of(memory, &function)).map(|locals| sp + locals + pushed);
    let by_size = place.filter(|at| at % 16 == 0).and_then(record_at);
    let follows_a_call = |it: &Record| callee(memory, it.returns_to).is_some();
    if let Some(record) = by_size.filter(|it| modules.is_code(it.returns_to) && follows_a_call(it))
    {
        return Some(record);
    }
    // The frame has grown since, as by arguments on the stack. Then the call must be of this very
    // function, and no other record may say the same.
    let start = Callee::At(function.addresses.start);
    let mut calls = candidates.filter(|it| callee(memory, it.returns_to).as_ref() == Some(&start));
    calls.next().filter(|_| calls.next().is_none())
}

/// On aarch64: whether the instruction before is `bl` or `blr`.
fn follows_a_branch(memory: Memory, address: u64) -> bool {
    let instruction = memory.array(address - 4).map(u32::from_le_bytes);
    instruction.is_some_and(|it| it >> 26 == 0b10_0101 || it & 0xffff_fc1f == 0xd63f_0000)
}

fn code_of(memory: Memory, Function { addresses, .. }: &Function) -> Vec<u8> {
    memory.up_to(addresses.start, (addresses.end - addresses.start).min(LONGEST_FUNCTION) as usize)
}

/// On x86-64: the room that a function makes for its variables after `mov %rsp, %rbp`. Absent if it
/// also moves the stack pointer by amounts that vary, as for `alloca`.
fn locals(code: &[u8]) -> Option<u64> {
    let varies = |bytes: &[u8]| match *bytes {
        // `sub %reg, %rsp`, and `and $N, %rsp`.
        [0x48 | 0x4c, 0x29, operands] => operands & 0xc7 == 0xc4,
        _ => bytes == [0x48, 0x83, 0xe4],
    };
    if code.windows(3).any(varies) {
        return None;
    }
    let prologue = &code[memchr::memmem::find(code, &[0x48, 0x89, 0xe5])?..];
    let steps = (0..prologue.len().min(LONGEST_PROLOGUE)).filter_map(|at| match prologue[at..] {
        // `sub $N, %rsp` in its two sizes, and `add $-128, %rsp`.
        [0x48, 0x83, 0xec, bytes @ ..0x80, ..] => Some(u64::from(bytes)),
        [0x48, 0x81, 0xec, ..] => int_at(prologue, at + 3)?.try_into().ok(),
        [0x48, 0x83, 0xc4, 0x80, ..] => Some(128),
        _ => None,
    });
    let mut sum = 0;
    for step in steps {
        sum += step;
        if step != PAGE {
            break;
        }
    }
    Some(sum)
}

/// On x86-64: what the instruction before this address calls. Absent if it is no call.
fn callee(memory: Memory, address: u64) -> Option<Callee> {
    let relative =
        |end: u64, code: &[u8], at| Some(end.wrapping_add_signed(int_at(code, at)?.into()));
    let code = memory.array::<7>(address - 7)?;
    match code {
        // A call through the table of imported functions.
        [_, 0xff, 0x15, ..] => memory.word(relative(address, &code, 3)?).map(Callee::At),
        // A direct call, perhaps of a stub that jumps through that table.
        [_, _, 0xe8, ..] => {
            let target = relative(address, &code, 3)?;
            let stub = memory.array::<12>(target)?;
            let jump = [0, 4, 5].into_iter().find(|&at| stub[at..].starts_with(&[0xff, 0x25]));
            let slot = jump.and_then(|at| relative(target + at as u64 + 6, &stub, at + 2));
            slot.map_or(Some(target), |slot| memory.word(slot)).map(Callee::At)
        }
        [.., 0xff, 0xd0..=0xd7 | 0x10..=0x17]
        | [.., 0xff, 0x50..=0x57 | 0x14, _]
        | [.., 0xff, 0x54, _, _]
        | [_, 0xff, 0x90..=0x97, ..]
        | [0xff, 0x94, ..] => Some(Callee::Unknown),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::locals;

    #[test]
    fn a_frames_size_is_read_from_its_prologue_unless_it_varies() {
        let of = |rest: &[&[u8]]| locals(&[&[0x55, 0x48, 0x89, 0xe5], &rest.concat()[..]].concat());
        let (small, page) = ([0x48, 0x83, 0xec, 0x20], [0x48, 0x81, 0xec, 0, 0x10, 0, 0]);
        assert_eq!(of(&[&[0x0f, 0x05, 0x5d, 0xc3]]), Some(0));
        assert_eq!(of(&[&[0x53], &small, &[0x48, 0x83, 0xec, 0x08]]), Some(32));
        assert_eq!(of(&[&page, &[0x48, 0x83, 0x0c, 0x24, 0], &small]), Some(4_096 + 32));
        assert_eq!(of(&[&small, &[0x48, 0x29, 0xc4]]), None);
        assert_eq!(locals(&small), None);
    }
}
