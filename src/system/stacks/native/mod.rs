//! Turns a snapshot of a thread in native code into named frames.

mod binary;
mod frame_record;
mod modules;
mod ownership;
mod unwind;

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use self::modules::Modules;
use crate::model::Moment;
use crate::model::stacks::{Frame, Hidden, Stack};
use crate::os::perf::Snapshot;

const MOST_ADDRESSES: usize = 16_384;

pub struct Native {
    modules: Modules,
    /// An address stands for several frames where functions were inlined.
    named: FxHashMap<u64, Vec<Frame>>,
    hidden: BTreeSet<Hidden>,
}

impl Native {
    pub fn new(pid: u32) -> Self {
        Self { modules: Modules::new(pid), named: FxHashMap::default(), hidden: BTreeSet::new() }
    }

    pub fn hidden(&self) -> impl Iterator<Item = &Hidden> {
        self.hidden.iter()
    }

    pub fn stack(&mut self, snapshot: &Snapshot, now: Moment) -> Stack {
        if self.modules.refresh_if_lacking(now) {
            self.named.clear();
        }
        self.modules.recheck_files();
        let addresses = unwind::addresses(&mut self.modules, snapshot);
        let mut is_own = |&address: &u64| self.modules.at(address).is_some_and(|it| it.is_own);
        let own: Vec<_> = addresses.iter().map(&mut is_own).collect();
        let mut frames = Vec::new();
        for (index, &address) in addresses.iter().enumerate() {
            // Naming a library's frame is costly, and most would be left out of the stack anyway.
            if index == 0 || own[index] || own.get(index + 1) == Some(&true) {
                frames.extend_from_slice(self.frames_at(address));
            }
            // The innermost address is any instruction, and would make each stack differ. If it has
            // no name either, its caller must stand for it.
            for frame in frames.iter_mut().filter(|_| index == 0) {
                (frame.offset, frame.own) = (None, frame.own && frame.function.is_some());
            }
        }
        Stack::of(&frames)
    }

    fn frames_at(&mut self, address: u64) -> &[Frame] {
        if self.named.len() >= MOST_ADDRESSES {
            self.named.clear();
        }
        self.named.entry(address).or_insert_with(|| {
            let Some(binary) = self.modules.at(address) else { return Vec::new() };
            let frames = binary.frames_at(address);
            self.hidden.extend(binary.lack().filter(|_| frames.iter().any(|frame| frame.own)));
            frames
        })
    }
}

#[cfg(test)]
mod tests;
