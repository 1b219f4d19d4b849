//! What a segment measures.

use std::fmt;

use serde::{Deserialize, Serialize};
use strum::Display;

use super::text::{counted, printable};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Display, Serialize, Deserialize)]
#[strum(serialize_all = "lowercase")]
#[serde(rename_all = "lowercase")]
pub enum Subject {
    /// gpulat's own kernel, launched with a set of knobs.
    Probe,
    /// One loop of a program under `gpulat watch`.
    Program,
    /// A loop's own record of its times. It is the default because it promises the least evidence.
    #[default]
    Log,
    /// The launches of one process on one GPU, from a profiler.
    Trace,
}

impl Subject {
    /// What one sample is called.
    pub fn noun(self) -> &'static str {
        match self {
            Self::Probe | Self::Trace => "launch",
            Self::Program | Self::Log => "cycle",
        }
    }

    pub fn plural(self) -> &'static str {
        match self {
            Self::Probe | Self::Trace => "launches",
            Self::Program | Self::Log => "cycles",
        }
    }

    /// "1 launch", "2,000 cycles".
    pub fn counted(self, count: u64) -> String {
        counted(count, self.noun(), self.plural())
    }

    /// Whether it is somebody's own loop, whose work may change its speed.
    pub fn is_a_loop(self) -> bool {
        matches!(self, Self::Program | Self::Log)
    }

    /// Whether every sample does the same work. A trace mixes all the kernels of a program.
    pub fn repeats_one_workload(self) -> bool {
        self != Self::Trace
    }
}

/// The loop that a segment of a watched program follows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LoopName {
    pub pid: u32,
    /// The script, the node or the program.
    pub name: String,
    /// Tells this loop from the process's others, such as "thread mapper, 2 Hz".
    pub label: String,
    /// The name of the thread that does most of its work, if that has one of its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub thread: Option<String>,
}

/// "detect.py, 60 Hz".
impl fmt::Display for LoopName {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}, {}", printable(&self.name), printable(&self.label))
    }
}
