//! Tells gpulat the name of each kernel, once.

use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

use crate::driver::{self, Handle};
use crate::link;
use crate::wire::{KernelName, LONGEST_KERNEL_NAME};

/// A large model launches about a thousand different kernels.
const SLOTS: usize = 4_096;
/// How many slots of the hash table are tried for a kernel. If all are taken, one kernel is
/// evicted, and its name will be sent again.
const TRIED: usize = 8;

static SENT: [AtomicUsize; SLOTS] = [const { AtomicUsize::new(0) }; SLOTS];

fn slots_for(kernel: Handle) -> impl Iterator<Item = &'static AtomicUsize> {
    let first = (kernel as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40;
    (0..TRIED).filter_map(move |offset| SENT.get((first as usize + offset) % SLOTS))
}

/// Sends the kernel's name unless it has been sent. Call it right after a successful launch, when
/// the handle is known to be valid.
#[inline]
pub fn send_once(kernel: Handle) {
    if !slots_for(kernel).any(|slot| slot.load(Relaxed) == kernel) {
        send(kernel);
    }
}

#[cold]
fn send(kernel: Handle) {
    if !link::has_room() {
        return;
    }
    let free = slots_for(kernel).find(|slot| slot.load(Relaxed) == 0);
    free.or(slots_for(kernel).next()).inspect(|slot| slot.store(kernel, Relaxed));
    driver::with_name_of(kernel, |name| {
        let mut piece = KernelName { kernel: kernel as u64, offset: 0, length: 0, text: [0; 112] };
        let name = name.get(..LONGEST_KERNEL_NAME).unwrap_or(name);
        piece.length = name.len() as u32;
        for text in name.chunks(piece.text.len()) {
            piece.text.iter_mut().zip(text).for_each(|(to, from)| *to = *from);
            link::send(piece);
            piece.offset += text.len() as u32;
        }
    });
}

/// Makes every name be sent again, since the driver reuses the handles of unloaded kernels.
pub fn forget_all() {
    SENT.iter().for_each(|slot| slot.store(0, Relaxed));
}
