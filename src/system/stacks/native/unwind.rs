//! Walks a copy of a stack with the binaries' unwind tables, so it needs no frame pointers.

use framehop::{FrameAddress, UnwindRegsNative, Unwinder};

use super::frame_record::{self, Record};
use super::modules::Modules;
use crate::os::perf::Snapshot;

const MOST_FRAMES: usize = 96;
/// Stands for a register that is not known. Nothing is mapped there, so its use ends the walk.
const UNKNOWN: u64 = 0xff8;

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
            lacks_a_register.then(|| caller_by_record(modules, snapshot, frame))?
        });
    }
    found
}

fn caller(modules: &mut Modules, snapshot: &Snapshot, frame: Registers) -> Option<Registers> {
    modules.at(frame.address.address_for_lookup());
    let mut registers = frame.native();
    let mut read_stack = |address| snapshot.word(address).ok_or(());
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

fn caller_by_record(
    modules: &mut Modules,
    snapshot: &Snapshot,
    frame: Registers,
) -> Option<Registers> {
    let inside = frame.address.address_for_lookup();
    let Record { sp, fp, returns_to } = frame_record::find(modules, snapshot, inside, frame.sp)?;
    Some(Registers {
        address: FrameAddress::from_return_address(returns_to)?,
        sp,
        fp,
        lr: returns_to,
    })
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
        let mask = framehop::aarch64::PtrAuthMask(frame_record::ADDRESS_BITS);
        UnwindRegsNative::new_with_ptr_auth_mask(mask, self.lr, self.sp, self.fp)
    }

    #[cfg(target_arch = "aarch64")]
    fn frame_pointer(registers: &UnwindRegsNative) -> u64 {
        registers.fp()
    }
}
