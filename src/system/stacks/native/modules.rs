//! The binaries that a process has mapped. PyTorch maps hundreds, so each is opened only when an
//! address needs it.

use std::collections::BTreeMap;
use std::ops::Range;

use framehop::{CacheNative, MayAllocateDuringUnwind, Unwinder, UnwinderNative};

use super::binary::{Binary, Section};
use crate::model::{Moment, Nanos};
use crate::os::memory::Memory;

/// Reading a large process's maps takes milliseconds, and generated code is never in them.
const BETWEEN_READINGS: Nanos = Nanos::secs(2);

pub struct Modules {
    pid: u32,
    pub memory: Memory,
    pub unwinder: UnwinderNative<Section, MayAllocateDuringUnwind>,
    pub rules: CacheNative<MayAllocateDuringUnwind>,
    /// The executable mappings, by their first address.
    mappings: BTreeMap<u64, Entry>,
    /// A thread was seen at an address in none of them.
    lacking: bool,
    next_reading: Moment,
    /// The first addresses of the mappings whose files were seen unchanged for the present stack.
    checked: Vec<u64>,
}

#[derive(Clone, PartialEq)]
pub struct Mapping {
    pub addresses: Range<u64>,
    pub file_offset: u64,
    pub path: String,
}

struct Entry {
    mapping: Mapping,
    opened: bool,
    binary: Option<Binary>,
}

impl Modules {
    pub fn new(pid: u32) -> Self {
        Self {
            pid,
            memory: Memory::of(pid),
            unwinder: UnwinderNative::new(),
            rules: CacheNative::new(),
            mappings: BTreeMap::new(),
            lacking: true,
            next_reading: Moment::START,
            checked: Vec::new(),
        }
    }

    /// Returns whether the mappings have changed.
    pub fn refresh_if_lacking(&mut self, now: Moment) -> bool {
        if !self.lacking || now < self.next_reading {
            return false;
        }
        (self.lacking, self.next_reading) = (false, now + BETWEEN_READINGS);
        let Ok(maps) = proc_maps::get_process_maps(self.pid.cast_signed()) else { return false };
        let mut before = std::mem::take(&mut self.mappings);
        let mut changed = false;
        for map in maps.iter().filter(|map| map.is_exec()) {
            let start = map.start() as u64;
            let mapping = Mapping {
                addresses: start..start + map.size() as u64,
                file_offset: map.offset as u64,
                path: map.filename().map(|path| path.to_string_lossy().into()).unwrap_or_default(),
            };
            let entry = before.remove(&start).filter(|entry| entry.mapping == mapping);
            if entry.is_none() {
                self.unwinder.remove_module(start);
                changed = true;
            }
            let entry = entry.unwrap_or(Entry { mapping, opened: false, binary: None });
            self.mappings.insert(start, entry);
        }
        before.into_keys().for_each(|start| self.unwinder.remove_module(start));
        changed
    }

    /// Call it before each stack.
    pub fn recheck_files(&mut self) {
        self.checked.clear();
    }

    pub fn is_code(&self, address: u64) -> bool {
        let below = self.mappings.range(..=address).next_back();
        below.is_some_and(|(_, entry)| entry.mapping.addresses.contains(&address))
    }

    /// Opens the binary, if this is its first use. Absent once its file has been written over.
    pub fn at(&mut self, address: u64) -> Option<&mut Binary> {
        if !self.is_code(address) {
            self.lacking = true;
            return None;
        }
        let (&start, entry) = self.mappings.range_mut(..=address).next_back()?;
        if !std::mem::replace(&mut entry.opened, true) {
            let (binary, module) = Binary::open(self.pid, &entry.mapping)?;
            self.unwinder.add_module(module);
            entry.binary = Some(binary);
        }
        if !self.checked.contains(&start) {
            self.checked.push(start);
            if entry.binary.take_if(|binary| !binary.is_unchanged()).is_some() {
                self.unwinder.remove_module(start);
            }
        }
        entry.binary.as_mut()
    }
}
