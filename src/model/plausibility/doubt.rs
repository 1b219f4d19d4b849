//! Reasons not to trust a segment's figures.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::model::Nanos;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Flaw {
    /// A time was never filled in.
    ZeroStamp,
    /// Two times on one clock are in the wrong order.
    ImpossibleOrder,
    ImpossibleDuration,
    /// The GPU's clock is offset from the host's, or drifts.
    GpuClock,
    WrongUnit,
    Rounded,
    /// A row or an event has no readable time.
    Unreadable,
    /// A log has only the cycles that were too slow.
    OnlyOverruns,
    /// In a log without times, one loop's rows end long before another's.
    EndsEarly,
    /// A log shows that frames may be lost, but not how many.
    Gap,
}

/// It goes into the verdict, and keeps budgets from passing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Doubt {
    pub flaw: Flaw,
    /// The samples that it concerns.
    pub count: u64,
    /// A clause for the verdict: what was seen, and what was done about it.
    pub text: String,
    /// How far a time may be off, if that is bounded. A budget with this much to spare passes.
    #[serde(rename = "error_ns")]
    pub error: Option<Nanos>,
}

impl Doubt {
    pub fn new(flaw: Flaw, count: u64, text: String) -> Self {
        Self { flaw, count, text, error: None }
    }
}

impl fmt::Display for Doubt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
