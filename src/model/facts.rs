//! What is observed of a process, before anybody has decided where its cycles begin.
//!
//! `--record-calls` keeps these types as JSON. So names never change, and a new field has a default.

use serde::{Deserialize, Serialize};

pub use super::calls::{Action, Function, LEGACY_STREAM, PER_THREAD_STREAM};
use super::{Device, Moment, Nanos};

/// The facts about one thread come in the order in which they happened.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fact {
    Call(DriverCall),
    /// Comes before the call that it was read beside.
    Counters(Counters),
    /// The host function that a thread asked for at `asked` began to run.
    HostFunctionRan {
        tid: u32,
        asked: Moment,
        ran: Moment,
    },
    Stamp(Stamp),
    /// So many of the thread's calls found the buffer full.
    Lost {
        tid: u32,
        calls: u64,
    },
    /// The thread has been inside one call since then.
    Inside {
        tid: u32,
        action: Action,
        since: Moment,
    },
    Thread {
        tid: u32,
        name: String,
    },
    Device(Box<Device>),
    /// The name of the kernel with this handle, as the compiler wrote it. It comes before the
    /// kernel's first call.
    Kernel {
        handle: u64,
        name: String,
    },
    /// A stream has been created.
    Stream {
        handle: u64,
        /// A lower number is more urgent.
        priority: i32,
        /// It does not synchronise with the legacy stream.
        is_non_blocking: bool,
    },
    /// This process's calls up to this moment have been told, and the other processes' follow.
    Read(Moment),
    /// Everything that happened before this moment has been told, in all the watched processes.
    Now(Moment),
    /// No more facts are coming.
    End,
}

/// One call into the driver. A run of polls counts as one call, which ends with the first success.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "CallRow", try_from = "CallRow")]
pub struct DriverCall {
    pub began: Moment,
    pub returned: Moment,
    pub tid: u32,
    pub function: Function,
    pub action: Action,
    /// The GPU that the thread last launched on.
    pub device: Option<u8>,
    pub stream: u64,
    /// The kernel, graph or event. For an upload, its size in bytes if that is known.
    pub object: u64,
    /// The driver's status, where 0 is success.
    pub error: u16,
}

impl DriverCall {
    pub fn is_range_edge(&self) -> bool {
        matches!(self.action, Action::BeginRange | Action::EndRange)
    }

    /// Libraries look for functions that may not exist, and clean up after the driver has shut down.
    pub fn has_failed(&self) -> bool {
        const DEINITIALIZED: u16 = 4;
        const NOT_FOUND: u16 = 500;
        const NOT_READY: u16 = 600;
        !matches!(self.error, 0 | DEINITIALIZED | NOT_FOUND | NOT_READY)
    }

    /// Programs get over an allocation or a load that fails, by trying another way.
    pub fn spoils_its_cycle(&self) -> bool {
        self.has_failed() && !matches!(self.action, Action::Allocate | Action::Free | Action::Load)
    }
}

/// A call as a recording holds it: a list of numbers, which is a third as long as an object.
type CallRow = (Moment, Nanos, u32, u8, u8, Option<u8>, u64, u64, u16);

impl From<DriverCall> for CallRow {
    fn from(call: DriverCall) -> Self {
        let DriverCall { began, returned, tid, function, action, device, stream, object, error } =
            call;
        (began, returned - began, tid, function as u8, action as u8, device, stream, object, error)
    }
}

impl TryFrom<CallRow> for DriverCall {
    type Error = &'static str;

    fn try_from(row: CallRow) -> Result<Self, Self::Error> {
        let (began, took, tid, function, action, device, stream, object, error) = row;
        let function = Function::from_number(function).ok_or("an unknown function")?;
        let action = Action::try_from(action)?;
        let returned = began + took;
        Ok(Self { began, returned, tid, function, action, device, stream, object, error })
    }
}

impl TryFrom<u8> for Action {
    type Error = &'static str;

    fn try_from(number: u8) -> Result<Self, Self::Error> {
        Self::from_number(number).ok_or("an unknown kind of call")
    }
}

impl Serialize for Action {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_u8(*self as u8)
    }
}

impl<'de> Deserialize<'de> for Action {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::try_from(u8::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}

/// The kernel's totals for a thread.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Counters {
    pub tid: u32,
    pub at: Moment,
    #[serde(rename = "cpu_ns")]
    pub cpu: Nanos,
    /// Its wait for a core since the counters before, as far as that is known.
    #[serde(rename = "queued_ns", default)]
    pub queued: Nanos,
    /// Involuntary context switches.
    pub preemptions: u32,
    /// Voluntary context switches.
    pub sleeps: u32,
}

/// The GPU's time at one side of a launch, with the bounds that place it on the host's clock.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Stamp {
    /// The thread that launched, and when its call began.
    pub tid: u32,
    pub launch: Moment,
    /// Whether it follows the launch's work, or precedes it.
    pub is_end: bool,
    /// Stamps can be compared only if they have the same clock.
    pub clock: u64,
    #[serde(rename = "gpu_ns")]
    pub gpu: i64,
    /// When it was put into the stream.
    pub recorded: Moment,
    /// The host's clock was between these two when the GPU took the stamp.
    pub earliest: Moment,
    pub latest: Moment,
}

/// What the user says about the loop.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Hints {
    #[serde(rename = "period_ns")]
    pub period: Option<Nanos>,
    /// The NVTX range that is the cycle.
    pub cycle: Option<String>,
    /// The loop was under way before the facts begin, so its first cycles are no warm-up.
    pub is_warm: bool,
}

/// Whose facts they are.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Observed {
    /// As in `WatchedProcess`.
    pub index: u32,
    pub pid: u32,
    /// The script, the node or the program.
    pub name: String,
    pub hints: Hints,
}
