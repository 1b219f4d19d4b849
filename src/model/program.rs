//! What is known about a watched program beyond the six instants of its cycles.
//!
//! A cycle is one turn of the program's loop, from `due` to `done`. `submit` is its first launch
//! call, and `return` the last one's return. With `--cycle`, `submit` and `done` are the ends of
//! the NVTX range.
//!
//! Recordings keep these types as JSON. So names never change, and a new field has a default.

use std::borrow::Cow;
use std::sync::Arc;

use arrayvec::ArrayVec;
use serde::{Deserialize, Serialize};

use super::gpu_work::{Additions, Neighbour, UnusualWork};
use super::stop::FailedCalls;
use super::{Moment, Nanos};

pub type OtherTids = ArrayVec<u32, 5>;

/// The evidence about one cycle.
///
/// From `lead` before `submit` to `done`, the thread is in the driver, waiting, or else in its own code.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Cycle {
    /// The same as its sample's.
    pub submit: Moment,
    /// From `submit` to the last instant that it has.
    #[serde(rename = "length_ns")]
    pub length: Nanos,
    /// How long the cycle had been at work by `submit`, preparing its input.
    #[serde(rename = "lead_ns")]
    pub lead: Nanos,
    /// The program's own code at the end of `length`, after its last call.
    #[serde(rename = "tail_ns")]
    pub tail: Nanos,
    pub role: CycleRole,
    /// The kernel's id of the thread that launched.
    pub tid: u32,
    /// The other threads that worked on it.
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    pub other_tids: OtherTids,
    pub launches: u32,
    pub graph_launches: u32,
    /// Inside driver calls that are no waits.
    #[serde(rename = "driver_ns")]
    pub driver: Nanos,
    /// Inside waits and downloads, or polling.
    #[serde(rename = "waiting_ns")]
    pub waiting: Nanos,
    /// The slowest of the calls that make up `driver`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub slowest: Option<Call>,
    /// The slowest call before `submit`, waits included. It can explain `wake`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub before: Option<Call>,
    /// Of the process's allocations, frees and loads in other threads, the one that overlaps this
    /// cycle longest. `took` is the overlap.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub beside: Option<Call>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<ThreadUsage>,
    /// Only a long cycle has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unusual: Option<Arc<UnusualWork>>,
    /// Those that overlap it longest come first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub neighbours: Vec<Neighbour>,
}

impl Cycle {
    pub fn additions(&self) -> Additions {
        self.unusual.as_ref().map(|unusual| unusual.additions()).unwrap_or_default()
    }
}

/// Why a cycle's evidence was kept. Up to 500 cycles a second, all are `Routine` or `WarmUp`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CycleRole {
    /// Chosen whatever its length, so these show what is usual. It may still be a stall.
    #[default]
    Routine,
    /// Chosen only because it was slow.
    Slow,
    /// It came before the loop was steady. It is set apart, and has no sample.
    WarmUp,
}

/// One call into the driver.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    /// As in the driver API, without a version: "cuMemAlloc".
    pub name: Cow<'static, str>,
    pub kind: CallKind,
    #[serde(rename = "took_ns")]
    pub took: Nanos,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CallKind {
    Launch,
    Copy,
    /// Synchronising, polling, or a download, which waits for the work before it.
    Wait,
    Allocate,
    Free,
    /// Loading a module or a kernel, or instantiating a graph.
    Load,
    #[serde(other)]
    Other,
}

/// What the kernel counted for a thread between the end of its previous cycle and this one's.
#[derive(Clone, Copy, Debug, Default, PartialEq, derive_more::Add, Serialize, Deserialize)]
#[serde(default)]
pub struct ThreadUsage {
    /// The time that the counts cover. In a very fast loop it includes a few more cycles.
    #[serde(rename = "over_ns")]
    pub over: Nanos,
    /// On a core. A wait that spins counts.
    #[serde(rename = "cpu_ns")]
    pub cpu: Nanos,
    /// Involuntary context switches: another thread took the core, or a quota ran out.
    pub preemptions: u32,
    /// Voluntary context switches: it slept, or waited for a lock or for input.
    pub sleeps: u32,
}

/// How a loop keeps time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Pace {
    pub kind: PaceKind,
    /// From one cycle's beginning to the next. A loop without a rhythm has none.
    #[serde(rename = "period_ns")]
    pub period: Option<Nanos>,
    /// Set while the loop does not keep the period that it is held to: the one that it had before,
    /// or that of `--period`.
    #[serde(rename = "expected_ns", skip_serializing_if = "Option::is_none")]
    pub expected: Option<Nanos>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum PaceKind {
    /// A timer or a camera begins each cycle.
    Timer,
    /// The same, but the thread spins until then.
    Spinning,
    /// It rests for a fixed time after each cycle.
    FixedRest,
    FlatOut,
    /// It rests until input comes, at no steady rate.
    #[default]
    #[serde(other)]
    Irregular,
}

impl PaceKind {
    /// Whether each cycle is due at a tick.
    pub fn has_timer(self) -> bool {
        matches!(self, Self::Timer | Self::Spinning)
    }
}

/// A run of cycles that never ran.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Absence {
    pub count: u64,
    /// When the first of them was due.
    pub since: Moment,
    /// The loop stood idle meanwhile, so this is a stall in itself. Otherwise it follows from a
    /// long cycle, or from a lower rate.
    pub idle: bool,
}

/// One process that opened the driver. The counts are totals, so the latest replaces the others.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct WatchedProcess {
    /// Counts from 0. It tells processes apart where a pid comes again, as after `exec`.
    pub index: u32,
    pub pid: u32,
    pub name: String,
    /// Kernel launch calls, those captured into graphs included.
    pub launches: u64,
    pub graph_launches: u64,
    /// Launches up to a wait that belong to no loop, as during start-up. They are in no segment.
    pub one_off_bursts: u64,
    /// Each function and error, in the order in which they first came.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub failed_calls: Vec<FailedCalls>,
    pub running: bool,
}
