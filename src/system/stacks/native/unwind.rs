//! Walks a copy of a stack with the binaries' unwind tables, so it needs no frame pointers.

use framehop::{FrameAddress, UnwindRegsNative, Unwinder};

use super::modules::Modules;
use crate::os::memory::{Memory, int_at, word_at};
use crate::os::perf::Snapshot;

const MOST_FRAMES: usize = 96;
/// Stands for a register that is not known. Nothing is mapped there, so its use ends the walk.
const UNKNOWN: u64 = 0xff8;
/// A frame record is searched for within this distance, which is more than most frames take.
const SEARCHED_BYTES: u64 = 8 << 10;
/// Few functions are longer.
const LONGEST_FUNCTION: u64 = 32 << 10;
/// Drops the signature that aarch64 may put into the upper bits of a return address.
const ADDRESS_BITS: u64 = (1 << 48) - 1;

#[derive(Clone, Copy)]
struct Registers {
    address: FrameAddress,
    sp: u64,
    fp: u64,
    lr: u64,
}

/// An address within each frame's current instruction, innermost first.
pub fn addresses(modules: &mut Modules, snapshot: &Snapshot) -> Vec<u64> {
    let mut next = Some(Registers {
        address: FrameAddress::from_instruction_pointer(snapshot.pc),
        sp: snapshot.sp,
        fp: snapshot.fp.unwrap_or(UNKNOWN),
        lr: snapshot.lr.unwrap_or(UNKNOWN),
    });
    let mut found = Vec::new();
    while let Some(frame) = next.filter(|_| found.len() < MOST_FRAMES) {
        found.push(frame.address.address_for_lookup());
        next = caller(modules, snapshot, frame).or_else(|| {
            let lacks_a_register = frame.fp == UNKNOWN;
            lacks_a_register.then(|| caller_by_search(modules, snapshot, frame))?
        });
    }
    found
}

fn read(snapshot: &Snapshot, address: u64) -> Option<u64> {
    word_at(&snapshot.stack, address.checked_sub(snapshot.sp)?.try_into().ok()?)
}

fn caller(modules: &mut Modules, snapshot: &Snapshot, frame: Registers) -> Option<Registers> {
    modules.at(frame.address.address_for_lookup());
    let mut registers = frame.native();
    let mut read_stack = |address| read(snapshot, address).ok_or(());
    let (unwinder, rules) = (&modules.unwinder, &mut modules.rules);
    let returns_to = unwinder.unwind_frame(frame.address, &mut registers, rules, &mut read_stack);
    let address = returns_to.ok()??;
    modules.at(address).is_some().then_some(Registers {
        address: FrameAddress::from_return_address(address)?,
        sp: registers.sp(),
        fp: Registers::frame_pointer(&registers),
        lr: address,
    })
}

/// The kernel does not show a blocked thread's frame pointer or link register. Where the tables
/// need one, this finds the next frame record: a saved frame pointer, and a return address after it.
fn caller_by_search(modules: &Modules, snapshot: &Snapshot, frame: Registers) -> Option<Registers> {
    let inside = frame.address.address_for_lookup();
    let first = frame.sp.checked_next_multiple_of(16)?;
    (first..first.saturating_add(SEARCHED_BYTES)).step_by(16).find_map(|record| {
        let (fp, address) = (read(snapshot, record)?, read(snapshot, record + 8)? & ADDRESS_BITS);
        if !modules.is_code(address) {
            return None;
        }
        let sp = if cfg!(target_arch = "aarch64") {
            // Each function keeps its record at the bottom of its frame, where `sp` points too.
            let leads_up = fp > record && read(snapshot, fp).is_some();
            (leads_up && follows_a_branch(modules.memory, address)?).then_some(fp)?
        } else {
            follows_a_call_of(modules.memory, address, inside)?.then_some(record + 16)?
        };
        Some(Registers {
            address: FrameAddress::from_return_address(address)?,
            sp,
            fp,
            lr: address,
        })
    })
}

/// On aarch64: whether the instruction before is `bl` or `blr`.
fn follows_a_branch(memory: Memory, address: u64) -> Option<bool> {
    let instruction = u32::from_le_bytes(memory.array(address - 4)?);
    Some(instruction >> 26 == 0b10_0101 || instruction & 0xffff_fc1f == 0xd63f_0000)
}

/// On x86-64: whether the instruction before may have called the function around `inside`. Earlier
/// calls leave their return addresses on the stack, and those must not pass for callers.
fn follows_a_call_of(memory: Memory, address: u64, inside: u64) -> Option<bool> {
    let relative =
        |end: u64, code: &[u8], at| Some(end.wrapping_add_signed(int_at(code, at)?.into()));
    let is_the_function = |start: u64| inside.wrapping_sub(start) < LONGEST_FUNCTION;
    let code = memory.array::<6>(address - 6)?;
    match code {
        // A call through the table of imported functions.
        [0xff, 0x15, ..] => Some(is_the_function(memory.word(relative(address, &code, 2)?)?)),
        // A direct call, perhaps of a stub that jumps through that table.
        [_, 0xe8, ..] => {
            let target = relative(address, &code, 2)?;
            let stub = memory.array::<12>(target)?;
            let jump = [0, 4, 5].into_iter().find(|&at| stub[at..].starts_with(&[0xff, 0x25]));
            let slot = jump.and_then(|at| relative(target + at as u64 + 6, &stub, at + 2));
            Some(is_the_function(slot.map_or(Some(target), |slot| memory.word(slot))?))
        }
        // A call through a register or a table of methods may go anywhere.
        [.., 0xff, 0xd0..=0xd7 | 0x10..=0x17] | [.., 0xff, 0x50..=0x57, _] => Some(true),
        _ => Some(false),
    }
}

impl Registers {
    #[cfg(target_arch = "x86_64")]
    fn native(self) -> UnwindRegsNative {
        let Self { address, sp, fp, lr: _lr } = self;
        UnwindRegsNative::new(address.address(), sp, fp)
    }

    #[cfg(target_arch = "x86_64")]
    fn frame_pointer(registers: &UnwindRegsNative) -> u64 {
        registers.bp()
    }

    #[cfg(target_arch = "aarch64")]
    fn native(self) -> UnwindRegsNative {
        let mask = framehop::aarch64::PtrAuthMask(ADDRESS_BITS);
        UnwindRegsNative::new_with_ptr_auth_mask(mask, self.lr, self.sp, self.fp)
    }

    #[cfg(target_arch = "aarch64")]
    fn frame_pointer(registers: &UnwindRegsNative) -> u64 {
        registers.fp()
    }
}
