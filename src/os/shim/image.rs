//! Fits the compiled shim to this machine, by changing strings in a copy of its file.

use std::mem::offset_of;

use memchr::memmem;
use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSymbol};

use super::wire::{SETTINGS_MARKER, Settings};

const COMPILED: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/shim.so"));

/// Absent when a string is too long. `driver_has` says whether the real driver has a function.
pub fn fitted(
    driver: &[u8],
    socket: &[u8],
    cycle: &[u8],
    driver_has: impl Fn(&[u8]) -> bool,
) -> Option<Vec<u8>> {
    let mut image = COMPILED.to_vec();
    // A program may look for a function to learn what the driver can do, so the shim must not
    // offer one that the driver lacks. Under another name it cannot be found.
    for start in exported_names(COMPILED)? {
        let name = COMPILED.get(start..)?.split(|&byte| byte == 0).next()?;
        if name.starts_with(b"cu") && !driver_has(name) {
            image[start] = b'-';
        }
    }
    let placeholder = env!("SHIM_PLACEHOLDER");
    let needed = memmem::find(COMPILED, placeholder.as_bytes())?;
    let settings = memmem::find(COMPILED, &SETTINGS_MARKER)?;
    let [driver_at, socket_at, cycle_at, end] = [
        offset_of!(Settings, driver),
        offset_of!(Settings, socket),
        offset_of!(Settings, cycle),
        size_of::<Settings>(),
    ]
    .map(|offset| settings + offset);
    for (place, text) in [
        (needed..needed + placeholder.len() + 1, driver),
        (driver_at..socket_at, driver),
        (socket_at..cycle_at, socket),
        (cycle_at..end, cycle),
    ] {
        let place = image.get_mut(place).filter(|place| place.len() > text.len())?;
        place.fill(0);
        place[..text.len()].copy_from_slice(text);
    }
    Some(image)
}

/// Where the names of the dynamic symbols begin, in a 64-bit little-endian ELF file.
fn exported_names(elf: &[u8]) -> Option<Vec<usize>> {
    let file = ElfFile64::<LittleEndian>::parse(elf).ok()?;
    let start = |name: &[u8]| name.as_ptr().addr() - elf.as_ptr().addr();
    file.dynamic_symbols().map(|symbol| symbol.name_bytes().ok().map(start)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn symbols(elf: &[u8]) -> Vec<&str> {
        let name = |start| std::ffi::CStr::from_bytes_until_nul(&elf[start..]).unwrap();
        exported_names(elf).unwrap().into_iter().map(|at| name(at).to_str().unwrap()).collect()
    }

    #[test]
    fn the_shim_cannot_panic_allocate_or_start_a_thread() {
        let symbols = symbols(COMPILED);
        assert!(symbols.contains(&"cuLaunchKernel") && symbols.contains(&"clock_gettime"));
        for forbidden in ["abort", "malloc", "pthread_create", "rust_eh_personality"] {
            assert!(!symbols.contains(&forbidden), "the shim uses {forbidden}");
        }
    }

    #[test]
    fn what_the_driver_lacks_is_not_offered() {
        let image = fitted(b"/lib/d.so", b"/s", b"", |name| name != b"cuLaunchKernelEx").unwrap();
        let symbols = symbols(&image);
        assert!(
            symbols.contains(&"cuLaunchKernelEx_ptsz") && !symbols.contains(&"cuLaunchKernelEx")
        );
        assert_eq!(fitted(b"/lib/d.so", &[b's'; 108], b"", |_| true), None);
    }
}
