//! One ELF file of a process: its unwind tables, and the names of its addresses.

use std::ops::{Deref, Range};
use std::sync::Arc;

use addr2line::Loader;
use addr2line::gimli::{
    self, BaseAddresses, CfaRule, EhFrame, EhFrameHdr, RegisterRule, UnwindContext, UnwindSection,
};
use framehop::{ExplicitModuleSectionInfo, Module};
use object::read::elf::ElfFile64;
use object::{NativeEndian, Object, ObjectSection, ObjectSegment, ObjectSymbol, SymbolKind};

use super::modules::Mapping;
use super::ownership::{is_own_binary, is_own_function};
use crate::model::stacks::{Frame, Hidden};
use crate::os::memory::{MappedFile, Memory};

type Elf<'a> = ElfFile64<'a, NativeEndian>;

/// A longer name is a template's, and its start says enough.
const LONGEST_NAME: usize = 120;

pub struct Binary {
    /// As the process sees it.
    path: Arc<str>,
    file: Arc<MappedFile>,
    /// What to take from an address in the process to get the one in the file's tables.
    bias: u64,
    pub is_own: bool,
    has_symbols: bool,
    has_lines: bool,
    debug_info: Option<Option<Loader>>,
}

/// What the unwind tables say of a function, at one of its instructions.
pub struct Function {
    /// In the process.
    pub addresses: Range<u64>,
    /// The bytes of the registers that it has saved below its frame record. Absent if the tables do
    /// not go by the frame pointer of x86-64 there.
    pub pushed_after_record: Option<u64>,
}

/// A part of a mapped file.
#[derive(Clone, Default)]
pub struct Section(Option<Arc<MappedFile>>, Range<usize>);

impl Deref for Section {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        self.0.as_ref().and_then(|file| file.bytes().get(self.1.clone())).unwrap_or_default()
    }
}

impl Binary {
    pub fn open(pid: u32, mapping: &Mapping) -> Option<(Self, Module<Section>)> {
        let program = format!("/proc/{pid}/exe");
        let is_program =
            std::fs::read_link(&program).is_ok_and(|it| it.as_os_str() == &*mapping.path);
        // This link still leads to the program's file after a rebuild has replaced it.
        let open_at =
            if is_program { program } else { format!("/proc/{pid}/root{}", mapping.path) };
        let is_a_file = mapping.path.starts_with('/') && !mapping.path.starts_with("/dev/");
        let file = Arc::new(is_a_file.then(|| MappedFile::open(&open_at))??);
        let elf = Elf::parse(file.bytes()).ok()?;
        let bias = bias(&elf, mapping).filter(|&bias| is_loaded(&elf, bias, Memory::of(pid)))?;
        let addresses =
            |name| elf.section_by_name(name).map(|it| it.address()..it.address() + it.size());
        let data = |name| {
            let (start, length) = elf.section_by_name(name)?.file_range()?;
            Some(Section(Some(file.clone()), start as usize..start.saturating_add(length) as usize))
        };
        let sections = ExplicitModuleSectionInfo {
            text_svma: addresses(".text"),
            got_svma: addresses(".got"),
            eh_frame_svma: addresses(".eh_frame"),
            eh_frame: data(".eh_frame"),
            eh_frame_hdr_svma: addresses(".eh_frame_hdr"),
            eh_frame_hdr: data(".eh_frame_hdr"),
            ..ExplicitModuleSectionInfo::default()
        };
        let module = Module::new(mapping.path.clone(), mapping.addresses.clone(), bias, sections);
        let binary = Self {
            path: mapping.path.trim_end_matches(" (deleted)").into(),
            bias,
            is_own: is_own_binary(&mapping.path, is_program),
            has_symbols: elf.symbol_table().is_some(),
            has_lines: elf.has_debug_symbols(),
            file: file.clone(),
            debug_info: None,
        };
        Some((binary, module))
    }

    pub fn is_unchanged(&self) -> bool {
        self.file.is_unchanged()
    }

    pub fn function_at(&self, address: u64) -> Option<Function> {
        let (elf, offset) = (Elf::parse(self.file.bytes()).ok()?, address.wrapping_sub(self.bias));
        let (index, tables) =
            (elf.section_by_name(".eh_frame_hdr")?, elf.section_by_name(".eh_frame")?);
        let bases = BaseAddresses::default()
            .set_eh_frame_hdr(index.address())
            .set_eh_frame(tables.address());
        let index =
            EhFrameHdr::new(index.data().ok()?, gimli::NativeEndian).parse(&bases, 8).ok()?;
        let tables = EhFrame::new(tables.data().ok()?, gimli::NativeEndian);
        let entry = index
            .table()?
            .fde_for_address(&tables, &bases, offset, EhFrame::cie_from_offset)
            .ok()?;
        let mut context = UnwindContext::new();
        let row = entry.unwind_info_for_address(&tables, &bases, &mut context, offset).ok()?;
        let by_record =
            *row.cfa() == CfaRule::RegisterAndOffset { register: gimli::X86_64::RBP, offset: 16 };
        let saved = row.registers().filter_map(|(_, rule)| match rule {
            RegisterRule::Offset(offset) => offset.unsigned_abs().checked_sub(16),
            _ => None,
        });
        let start = entry.initial_address().wrapping_add(self.bias);
        Some(Function {
            addresses: start..start.checked_add(entry.len())?,
            pushed_after_record: saved.max().filter(|_| by_record),
        })
    }

    /// What the file lacks for its code to be named.
    pub fn lack(&self) -> Option<Hidden> {
        let binary = self.path.to_string();
        match (self.has_symbols, self.has_lines) {
            (_, true) => None,
            (true, false) => Some(Hidden::Lines { binary }),
            (false, false) => Some(Hidden::Symbols { binary }),
        }
    }

    /// Innermost first.
    pub fn frames_at(&mut self, address: u64) -> Vec<Frame> {
        let offset = address.wrapping_sub(self.bias);
        if let Some(frames) = self.source_frames(offset).filter(|frames| !frames.is_empty()) {
            return frames;
        }
        let function = self.symbol(offset);
        let own = self.is_own && is_own_function(function.as_deref(), None);
        let file = Some(self.path.clone());
        vec![Frame { function, file, line: None, offset: own.then_some(offset), own }]
    }

    /// Only the user's own binaries are worth the memory that debug information takes.
    fn source_frames(&mut self, offset: u64) -> Option<Vec<Frame>> {
        if !self.is_own || !self.has_lines {
            return None;
        }
        let loader = self.debug_info.get_or_insert_with(|| Loader::new(self.file.path()).ok());
        let (mut found, mut frames) = (loader.as_ref()?.find_frames(offset).ok()?, Vec::new());
        while let Some(frame) = found.next().ok()? {
            let function = frame.function.as_ref().and_then(|name| name.raw_name().ok());
            let function = function.map(|name| readable(&name));
            let (file, line) = frame.location.map_or((None, None), |at| (at.file, at.line));
            let own = is_own_function(function.as_deref(), file);
            let (file, line) = (file.map(Arc::from), line.filter(|_| own));
            frames.push(Frame { function, file, line, offset: None, own });
        }
        frames.last()?.function.is_some().then_some(frames)
    }

    /// A search without an index: few addresses are ever asked for, and an index of a large
    /// library would take tens of megabytes. Of several names, the shortest is the public one.
    fn symbol(&self, offset: u64) -> Option<Arc<str>> {
        let elf = Elf::parse(self.file.bytes()).ok()?;
        let own = elf.symbols().take(if self.is_own { usize::MAX } else { 0 });
        let covering = own.chain(elf.dynamic_symbols()).filter(|symbol| {
            offset.wrapping_sub(symbol.address()) < symbol.size()
                && symbol.kind() == SymbolKind::Text
        });
        covering.filter_map(|symbol| symbol.name().ok()).min_by_key(|name| name.len()).map(readable)
    }
}

/// Whether the process has loaded this very file. A rebuild may have put another at its path.
fn is_loaded(elf: &Elf, bias: u64, memory: Memory) -> bool {
    const COMPARED_BYTES: usize = 64 << 10;
    let sections = [".note.gnu.build-id", ".eh_frame_hdr"].map(|name| elf.section_by_name(name));
    sections.iter().flatten().all(|section| {
        let bytes = section.data().unwrap_or_default();
        let bytes = &bytes[..bytes.len().min(COMPARED_BYTES)];
        memory.up_to(section.address().wrapping_add(bias), bytes.len()) == bytes
    })
}

/// A mapping begins at a page boundary, which may be before its segment does.
fn bias(elf: &Elf, mapping: &Mapping) -> Option<u64> {
    let mapped_end = mapping.file_offset + (mapping.addresses.end - mapping.addresses.start);
    let segment = elf.segments().find(|segment| {
        let (start, length) = segment.file_range();
        segment.permissions().executable()
            && start < mapped_end
            && mapping.file_offset < start.saturating_add(length)
    })?;
    let file_base = mapping.addresses.start.wrapping_sub(mapping.file_offset);
    Some(file_base.wrapping_add(segment.file_range().0).wrapping_sub(segment.address()))
}

/// `Tracker::update`, without parameters, template arguments or the compiler's suffixes.
fn readable(symbol: &str) -> Arc<str> {
    // A short name of C would pass for the code of a C++ type.
    if !symbol.starts_with("_Z") && !symbol.starts_with("_R") {
        return symbol.split('.').next().unwrap_or(symbol).into();
    }
    let name = addr2line::demangle_auto(symbol.into(), None).replace("(anonymous namespace)::", "");
    if name.starts_with('<') {
        // Rust names a trait's method like this, and gives no parameters.
        return name.chars().take(LONGEST_NAME).collect::<String>().into();
    }
    let name = name.split(" [clone").next().unwrap_or_default().trim_end_matches(" const");
    let (mut plain, mut depth) = (String::new(), 0_u32);
    for character in name.chars() {
        let in_operator =
            depth == 0 && plain.trim_end_matches(['<', '>', '-', '(']).ends_with("operator");
        match character {
            _ if in_operator && (character != '(' || plain.ends_with('r')) => plain.push(character),
            '<' | '(' => depth += 1,
            '>' | ')' => depth = depth.saturating_sub(1),
            // What came before was the type that a template returns.
            ' ' if depth == 0 => plain.clear(),
            _ if depth == 0 => plain.push(character),
            _ => {}
        }
    }
    plain.replace("::::", "::").chars().take(LONGEST_NAME).collect::<String>().into()
}

#[cfg(test)]
mod tests {
    #[test]
    fn names_lose_their_parameters_and_keep_their_scope() {
        let cases = [
            ("_ZN7Tracker6updateERKSt6vectorIiSaIiEE", "Tracker::update"),
            ("_Z4sortIiEvPT_", "sort"),
            ("_ZNK3Net7forwardEv.isra.0", "Net::forward"),
            ("_ZN3NetclEi", "Net::operator()"),
            ("_ZN3NetlsEi", "Net::operator<<"),
            ("_ZN12_GLOBAL__N_14planEv", "plan"),
            ("_ZN5robot4plan17h0123456789abcdefE", "robot::plan"),
            ("w", "w"),
            ("replan.constprop.0", "replan"),
        ];
        for (symbol, name) in cases {
            assert_eq!(&*super::readable(symbol), name);
        }
    }
}
