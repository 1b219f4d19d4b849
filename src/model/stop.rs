//! What did not happen: a loop that has ceased, and calls that failed.
//!
//! Recordings keep these types as JSON. So names never change, and a new field has a default.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::text::printable;
use super::{Moment, Nanos};

/// A loop has ceased while its process lives.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stop {
    /// When its last cycle ended.
    #[serde(rename = "since_ns")]
    pub since: Moment,
    #[serde(rename = "for_ns")]
    pub so_far: Nanos,
    /// The cycles that have fallen due since. A loop without a period owes only the next one.
    pub lost_cycles: u64,
    /// The kernel's id of the thread that should have gone on.
    pub tid: u32,
    pub thread: Option<String>,
    #[serde(flatten)]
    pub place: Whereabouts,
}

/// Where a thread is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "kebab-case")]
pub enum Whereabouts {
    /// It waits or polls for GPU work that does not end.
    AwaitsGpu {
        call: String,
    },
    /// Any other call of the driver that does not return.
    InDriver {
        call: String,
    },
    /// `call` is the kernel's function, where Linux tells it.
    Asleep {
        call: Option<String>,
    },
    Computing,
    /// By a signal or a debugger.
    Frozen,
    Ended,
    #[serde(other)]
    Unknown,
}

impl Whereabouts {
    pub fn is_in_driver(&self) -> bool {
        matches!(self, Self::AwaitsGpu { .. } | Self::InDriver { .. })
    }
}

/// What follows "its thread".
impl fmt::Display for Whereabouts {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::AwaitsGpu { call } => {
                write!(f, "waits in {} for GPU work that does not end", printable(call))
            }
            Self::InDriver { call } => write!(f, "is stuck in {}", printable(call)),
            Self::Asleep { call: Some(call) } => {
                write!(f, "sleeps outside the driver, in Linux's {}", printable(call))
            }
            Self::Asleep { call: None } => f.write_str("sleeps outside the driver"),
            Self::Computing => f.write_str("runs the program's own code"),
            Self::Frozen => f.write_str("is stopped by a signal or a debugger"),
            Self::Ended => f.write_str("has ended"),
            Self::Unknown => f.write_str("makes no more calls"),
        }
    }
}

/// One function of the driver, failing with one error.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FailedCalls {
    pub call: String,
    pub error: u16,
    pub count: u64,
    #[serde(rename = "first_ns")]
    pub first: Moment,
}

impl FailedCalls {
    /// Adds these to a list that has each function and error once. A long list takes no new kinds.
    pub fn add_to(&self, all: &mut Vec<Self>) {
        const MOST_KINDS: usize = 32;
        match all.iter().position(|it| it.is_like(self)) {
            Some(known) => all[known].count = all[known].count.saturating_add(self.count),
            None if all.len() < MOST_KINDS => all.push(self.clone()),
            None => {}
        }
    }

    pub fn is_like(&self, other: &Self) -> bool {
        (&self.call, self.error) == (&other.call, other.error)
    }

    /// Whether the driver refuses all further work in this process after such an error.
    pub fn is_final(&self) -> bool {
        matches!(self.error, 700 | 702 | 710 | 714..=719)
    }

    fn error_name(&self) -> Option<&'static str> {
        Some(match self.error {
            1 => "INVALID_VALUE",
            2 => "OUT_OF_MEMORY",
            4 => "DEINITIALIZED",
            201 => "INVALID_CONTEXT",
            209 => "NO_BINARY_FOR_GPU",
            214 => "ECC_UNCORRECTABLE",
            400 => "INVALID_HANDLE",
            500 => "NOT_FOUND",
            700 => "ILLEGAL_ADDRESS",
            701 => "LAUNCH_OUT_OF_RESOURCES",
            702 => "LAUNCH_TIMEOUT",
            709 => "CONTEXT_IS_DESTROYED",
            710 => "ASSERT",
            714 => "HARDWARE_STACK_ERROR",
            715 => "ILLEGAL_INSTRUCTION",
            716 => "MISALIGNED_ADDRESS",
            717 => "INVALID_ADDRESS_SPACE",
            718 => "INVALID_PC",
            719 => "LAUNCH_FAILED",
            720 => "COOPERATIVE_LAUNCH_TOO_LARGE",
            801 => "NOT_SUPPORTED",
            900 => "STREAM_CAPTURE_UNSUPPORTED",
            901 => "STREAM_CAPTURE_INVALIDATED",
            999 => "UNKNOWN",
            _ => return None,
        })
    }
}

/// "cuLaunchKernel failed with error 701 (CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES)".
impl fmt::Display for FailedCalls {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} failed with error {}", printable(&self.call), self.error)?;
        self.error_name().map_or(Ok(()), |name| write!(f, " (CUDA_ERROR_{name})"))
    }
}
