//! Lets a compiler link against the shim as it would against the driver, which JIT compilers do.
//!
//! A linker refuses a function that only a library's dependency has. It finds a library's symbols
//! through the section headers, and the loader through the program headers. So the section headers
//! are pointed at longer tables, which name all of the driver's functions, and the loader still
//! sees only those that the shim defines.

use std::collections::BTreeSet;
use std::fs::File;
use std::mem::offset_of;
use std::path::Path;

use object::elf::{SectionHeader64, Sym64};
use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol, ReadCache, pod};

type Header = SectionHeader64<LittleEndian>;

/// Absent when either file cannot be understood.
pub fn with_functions_of(driver: &Path, shim: &[u8]) -> Option<Vec<u8>> {
    let driver = ReadCache::new(File::open(driver).ok()?);
    let driver = ElfFile64::<LittleEndian, _>::parse(&driver).ok()?;
    let elf = ElfFile64::<LittleEndian>::parse(shim).ok()?;
    let own: BTreeSet<_> = elf.dynamic_symbols().filter_map(|it| it.name_bytes().ok()).collect();
    let exported = driver.dynamic_symbols().filter(|symbol| symbol.is_definition());
    let names = exported.filter_map(|symbol| symbol.name_bytes().ok());

    let sections = [".dynsym", ".dynstr", ".gnu.version"].map(|name| elf.section_by_name(name));
    let mut tables = sections.each_ref().map(|it| Some(it.as_ref()?.data().ok()?.to_vec()));
    let [Some(symbols), Some(strings), Some(versions)] = &mut tables else { return None };
    let model = elf.dynamic_symbols().find(|symbol| symbol.name() == Ok("cuInit"))?;
    for name in names.filter(|name| name.starts_with(b"cu") && !own.contains(name)) {
        const UNVERSIONED: u16 = 1;
        let mut symbol: Sym64<LittleEndian> = *model.elf_symbol();
        symbol.st_name.set(LittleEndian, strings.len().try_into().ok()?);
        symbol.st_size.set(LittleEndian, 0);
        symbols.extend(pod::bytes_of(&symbol));
        strings.extend(name.iter().chain(&[0]));
        versions.extend(UNVERSIONED.to_le_bytes());
    }

    let mut image = shim.to_vec();
    for (section, table) in sections.iter().flatten().zip(tables.iter().flatten()) {
        image.resize(image.len().next_multiple_of(8), 0);
        let header = std::ptr::from_ref(section.elf_section_header()).addr() - shim.as_ptr().addr();
        let fields = [
            (offset_of!(Header, sh_offset), image.len()),
            (offset_of!(Header, sh_size), table.len()),
        ];
        for (field, value) in fields {
            image[header + field..][..8].copy_from_slice(&(value as u64).to_le_bytes());
        }
        image.extend(table);
    }
    Some(image)
}
