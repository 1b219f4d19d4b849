//! The kernels of one process, by their handles and their names.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::model::gpu_work::GRAPH;
use crate::model::quantiles::median;
use crate::model::{Nanos, kernel_name};

/// Kernels beyond this many are all counted as one, in case a program never stops compiling them.
const MOST_KERNELS: usize = 16_384;
const MOST_HANDLES: usize = 4 * MOST_KERNELS;
/// A cycle's further graphs are counted with the last of these.
const GRAPHS: u32 = 8;

/// A kernel keeps its id when it is loaded again under another handle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct KernelId(u32);

impl KernelId {
    pub const GRAPH: Self = Self(0);
    const OTHERS: Self = Self(GRAPHS);

    pub fn graphs() -> impl Iterator<Item = Self> {
        (0..GRAPHS).map(Self)
    }

    pub fn is_a_graph(self) -> bool {
        self.0 < GRAPHS
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FirstOf {
    /// A kernel of this name has run before, and has been loaded again.
    Handle,
    Kernel,
}

pub struct Kernel {
    /// A short name that is unique within the process.
    pub name: Arc<str>,
    pub full_name: Option<Arc<str>>,
    /// The usual time of one launch, once a loop has timed it.
    pub takes: Option<Nanos>,
    has_run: bool,
}

pub struct Kernels {
    all: Vec<Kernel>,
    by_symbol: FxHashMap<Box<str>, KernelId>,
    /// Each handle's kernel, and the number of the handle's latest launch if it has had one.
    by_handle: FxHashMap<u64, (KernelId, Option<u64>)>,
    launches: u64,
    /// How many kernels have had each readable name.
    namesakes: FxHashMap<String, u32>,
}

impl Default for Kernels {
    fn default() -> Self {
        let (all, by_symbol, by_handle, launches, namesakes) = Default::default();
        let mut kernels = Self { all, by_symbol, by_handle, launches, namesakes };
        for name in KernelId::graphs().map(|_| GRAPH).chain(["other kernels"]) {
            kernels.add(name.to_owned(), None);
        }
        kernels
    }
}

impl Kernels {
    pub fn named(&mut self, symbol: &str) -> KernelId {
        if let Some(&id) = self.by_symbol.get(symbol) {
            return id;
        }
        let full_name = kernel_name::demangled(symbol);
        let id = self.add(kernel_name::readable(&full_name), Some(full_name.into()));
        if id != KernelId::OTHERS {
            self.by_symbol.insert(symbol.into(), id);
        }
        id
    }

    /// Gives a handle its name. The shim may send the same name again, and the driver may reuse a
    /// handle for another kernel.
    pub fn name_handle(&mut self, handle: u64, symbol: &str) {
        let id = self.named(symbol);
        if self.by_handle.get(&handle).is_none_or(|&(known, _)| known != id) {
            self.make_room();
            self.by_handle.insert(handle, (id, None));
        }
    }

    /// Returns the kernel, and what this launch is the first of.
    pub fn launch(&mut self, handle: u64) -> (KernelId, Option<FirstOf>) {
        let (id, is_first_of_handle) = self.note_launch(handle);
        let has_run = std::mem::replace(&mut self.all[id.0 as usize].has_run, true);
        (id, is_first_of_handle.then_some(if has_run { FirstOf::Handle } else { FirstOf::Kernel }))
    }

    fn note_launch(&mut self, handle: u64) -> (KernelId, bool) {
        self.launches += 1;
        if let Some((id, latest)) = self.by_handle.get_mut(&handle) {
            return (*id, latest.replace(self.launches).is_none());
        }
        let id = self.add("unnamed kernel".to_owned(), None);
        self.make_room();
        self.by_handle.insert(handle, (id, Some(self.launches)));
        (id, true)
    }

    pub fn with_handle(&self, handle: u64) -> KernelId {
        self.by_handle.get(&handle).map_or(KernelId::OTHERS, |&(id, _)| id)
    }

    pub fn set_time(&mut self, id: KernelId, takes: Nanos) {
        self.all[id.0 as usize].takes = Some(takes);
    }

    fn add(&mut self, name: String, full_name: Option<Arc<str>>) -> KernelId {
        if self.all.len() >= MOST_KERNELS {
            return KernelId::OTHERS;
        }
        let count = self.namesakes.entry(name.clone()).or_default();
        *count += 1;
        let name = if *count > 1 { format!("{name} #{count}") } else { name };
        self.all.push(Kernel { name: name.into(), full_name, takes: None, has_run: false });
        KernelId(self.all.len() as u32 - 1)
    }

    /// The shim sends each name once, so the handles that are in use must stay.
    fn make_room(&mut self) {
        if self.by_handle.len() >= MOST_HANDLES {
            let middle = median(self.by_handle.values().map(|&(_, latest)| latest));
            self.by_handle.retain(|_, (_, latest)| Some(*latest) > middle);
        }
    }
}

impl std::ops::Index<KernelId> for Kernels {
    type Output = Kernel;

    fn index(&self, id: KernelId) -> &Kernel {
        &self.all[id.0 as usize]
    }
}
