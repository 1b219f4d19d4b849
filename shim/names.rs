//! Tells gpulat the name of each kernel, once.

use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

use crate::driver::{self, Handle};
use crate::link;
use crate::wire::{KernelName, LONGEST_KERNEL_NAME};

/// A large model launches about a thousand different kernels.
const PLACES: usize = 4_096;
/// A kernel is kept in one of so many places. If all are taken, one kernel's name is sent again.
const TRIED: usize = 8;

static TOLD: [AtomicUsize; PLACES] = [const { AtomicUsize::new(0) }; PLACES];

fn places_for(kernel: Handle) -> impl Iterator<Item = &'static AtomicUsize> {
    let first = (kernel as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40;
    (0..TRIED).filter_map(move |offset| TOLD.get((first as usize + offset) % PLACES))
}

/// For a kernel that has just been launched, so that its handle is valid.
#[inline]
pub fn tell(kernel: Handle) {
    if !places_for(kernel).any(|place| place.load(Relaxed) == kernel) {
        send(kernel);
    }
}

#[cold]
fn send(kernel: Handle) {
    if !link::has_room() {
        return;
    }
    let free = places_for(kernel).find(|place| place.load(Relaxed) == 0);
    free.or(places_for(kernel).next()).inspect(|place| place.store(kernel, Relaxed));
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

/// The driver gives the handles of unloaded kernels to new ones.
pub fn forget_all() {
    TOLD.iter().for_each(|place| place.store(0, Relaxed));
}
