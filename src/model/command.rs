//! What a measuring source, real or simulated, can be told.

use serde::{Deserialize, Serialize};

use super::{Knobs, Nanos};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Command {
    /// Answered by a `SegmentEnd` for each running segment and a `SegmentStart` for each device,
    /// or by `Refused`, and then whatever was running goes on.
    Measure(Box<Plan>),
    /// Stops all GPU work and keeps the segments open. Answered by `Halted`.
    Halt,
    /// Answered by a `Gap` that covers the halt.
    Resume,
    /// Ends the running segments, and then the source.
    Stop,
}

/// One stretch of measuring. At its limit the segments end and the source waits for the next.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    pub knobs: Knobs,
    /// Counted from the segment's start, so without start-up.
    pub duration: Option<Nanos>,
    /// Rounds for each submitting thread.
    pub rounds: Option<u64>,
    /// Starts a new probe process even when no knob needs one.
    pub fresh_process: bool,
}

impl Plan {
    pub fn endless(knobs: Knobs) -> Self {
        Self { knobs, duration: None, rounds: None, fresh_process: false }
    }
}

impl From<Plan> for Command {
    fn from(plan: Plan) -> Self {
        Self::Measure(Box::new(plan))
    }
}
