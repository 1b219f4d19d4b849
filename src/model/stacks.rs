//! What a watched program's threads were doing, as seen from outside.
//!
//! These types hold names, line numbers and counters, and never a value from the program's memory.
//! Recordings keep them as JSON. So names never change, and a new field has a default.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Event, Moment, Nanos};

/// The looks at one process over a short time. A batch needs no other to be understood, so any
/// excerpt of a recording explains itself.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Looks {
    pub pid: u32,
    /// Every look up to this moment is in this batch or an earlier one.
    pub until: Moment,
    pub states: Vec<Arc<State>>,
    pub looks: Vec<Look>,
    /// In order of time for each thread.
    pub counters: Vec<Counters>,
    /// Read only when a thread has had a major fault.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory: Option<MemoryState>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hidden: Vec<Hidden>,
}

/// Fills a batch, in which equal states are kept once.
#[derive(Clone, Default)]
pub struct LooksBuilder {
    pub looks: Looks,
    indices: BTreeMap<Arc<State>, usize>,
}

impl LooksBuilder {
    pub fn add(&mut self, at: Moment, covers: Nanos, state: State) {
        let states = &mut self.looks.states;
        let index = *self.indices.entry(Arc::new(state)).or_insert_with_key(|state| {
            states.push(state.clone());
            states.len() - 1
        });
        self.looks.looks.push(Look(at, covers, index));
    }

    /// Absent if nothing was added.
    pub fn take(&mut self, pid: u32) -> Option<Event> {
        let looks = std::mem::take(self).looks;
        (looks != Looks::default()).then(|| Event::Stacks(Box::new(Looks { pid, ..looks })))
    }
}

/// When a thread was looked at, how much time the look stands for, and its index in `states`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Look(pub Moment, pub Nanos, pub usize);

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    pub thread: Thread,
    pub activity: Activity,
    pub stack: Stack,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct Thread {
    pub tid: u32,
    /// Python's name for it, or else the kernel's.
    pub name: Arc<str>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Activity {
    /// On a core, or waiting for one. Only the counters tell how much of each.
    Running,
    /// The same, with another thread runnable on its core while it made no progress.
    Behind(Rival),
    /// In Python's garbage collector.
    Collecting,
    /// Asleep in a page fault.
    Faulting,
    Locked {
        lock: Lock,
        holder: Option<Holder>,
    },
    Blocked {
        /// The system call.
        call: Arc<str>,
        on: Awaited,
        /// The file or device.
        target: Option<Arc<str>>,
        /// The wait has a timeout, and that may have passed.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        timed_out: bool,
    },
    /// Stopped, or asleep for a reason that could not be read.
    #[default]
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Lock {
    Gil,
    Mutex,
}

/// What a blocked system call waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Awaited {
    Timer,
    /// A queue, a condition, or a lock that does not record its owner.
    Thread,
    /// Data from a device, a pipe or a socket.
    Input,
    /// Room in a terminal, a pipe or a socket.
    Output,
    Storage,
    #[serde(other)]
    Other,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct Holder {
    pub thread: Thread,
    pub collecting: bool,
    pub stack: Stack,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct Rival {
    pub pid: u32,
    pub process: Arc<str>,
    pub thread: Thread,
}

/// Innermost first: at most two frames of libraries, and then only the user's own. Empty when it
/// could not be read.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Stack(pub Arc<[Frame]>);

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct Frame {
    /// Absent in a stripped binary.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub function: Option<Arc<str>>,
    /// The source file, or else the binary.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<Arc<str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    /// The address of a call within its binary. It tells calls apart where lines are unknown.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offset: Option<u64>,
    /// The user's code, rather than a library's.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub own: bool,
}

impl Stack {
    /// The outermost frames say the least, so those are left out of a deeper stack.
    pub const MOST_OWN: usize = 8;

    /// Keeps what users ask about: their own frames, the library call under those, and the frame
    /// that this call had reached. `frames` come innermost first.
    pub fn of(frames: &[Frame]) -> Self {
        let first_own = frames.iter().position(|frame| frame.own).unwrap_or(frames.len());
        let (libraries, rest) = frames.split_at(first_own);
        let call = libraries.last().filter(|_| libraries.len() > 1 && !rest.is_empty());
        let own = rest.iter().filter(|frame| frame.own).take(Self::MOST_OWN);
        Self(libraries.first().into_iter().chain(call).chain(own).cloned().collect())
    }

    /// Innermost first.
    pub fn own(&self) -> impl Iterator<Item = &Frame> {
        self.0.iter().filter(|frame| frame.own)
    }
}

impl Frame {
    /// Without the place in the function.
    pub fn function_alone(&self) -> Self {
        Self { line: None, offset: self.offset.filter(|_| self.function.is_none()), ..self.clone() }
    }

    pub fn is_in_function_of(&self, other: &Self) -> bool {
        // In a stripped binary, only the place of a call tells one function from another.
        self.function == other.function
            && self.file == other.file
            && (self.function.is_some() || self.offset == other.offset)
    }
}

/// The kernel's totals for a thread.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Counters {
    pub tid: u32,
    pub at: Moment,
    /// On a core. Absent, like the next, where the kernel keeps no scheduler statistics.
    #[serde(rename = "ran_ns")]
    pub ran: Option<Nanos>,
    /// In the run queue. A wait is added when it ends.
    #[serde(rename = "queued_ns")]
    pub queued: Option<Nanos>,
    pub major_faults: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct MemoryState {
    /// How much of the process is in swap.
    pub swapped_bytes: Option<u64>,
    /// The share of the last ten seconds in which some task of the machine waited for memory.
    pub pressure_percent: Option<f64>,
}

/// Why some code cannot be named.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Hidden {
    /// The user gave `--no-stacks`.
    ByChoice,
    /// The kernel refuses to show the process's memory.
    Memory,
    /// The kernel does not show which system call a thread is in.
    SystemCalls,
    /// `perf_event_open` is refused, with this `kernel.perf_event_paranoid`.
    Perf { paranoid: Option<i32> },
    /// An interpreter that gpulat cannot read.
    Python { version: Option<String> },
    /// A binary of the user's has no symbols.
    Symbols { binary: String },
    /// It has symbols, and no line numbers.
    Lines { binary: String },
}
