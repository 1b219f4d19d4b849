//! Changes during a segment that are too long to be stalls.

use std::fmt;

use serde::Serialize;

use crate::model::{Moment, Nanos};

/// How the median launch moved, from the start to where it lay furthest from that.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Shift {
    #[serde(rename = "before_ns")]
    pub before: Nanos,
    #[serde(rename = "after_ns")]
    pub after: Nanos,
    /// About when, if it moved at once rather than gradually.
    #[serde(rename = "step_at_ns")]
    pub step_at: Option<Moment>,
    /// It had not gone back by the end.
    pub lasted: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Hole {
    #[serde(rename = "at_ns")]
    pub at: Moment,
    #[serde(rename = "length_ns")]
    pub length: Nanos,
}

impl Shift {
    pub fn note(self, fixed_threshold: Option<Nanos>) -> String {
        let advice = match fixed_threshold {
            None => " The stall threshold follows the usual launch: --stall-threshold fixes it.",
            Some(_) => "",
        };
        format!("{self} The percentiles mix these levels.{advice}")
    }
}

impl Hole {
    pub fn note(self) -> String {
        format!("{self} That is no stall, but the rate and the share of time lost include it.")
    }
}

impl fmt::Display for Shift {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { before, after, .. } = self;
        let verb = if after > before { "rose" } else { "fell" };
        write!(f, "The usual launch {verb} from {before} to {after}")?;
        match self.step_at {
            Some(at) => write!(f, " at about {:.1} s", at.since_start().as_secs_f64())?,
            None => f.write_str(" over time")?,
        }
        f.write_str(if self.lasted { "." } else { ", and later went back." })
    }
}

impl fmt::Display for Hole {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let at = self.at.since_start().as_secs_f64();
        write!(f, "There is no launch for {} from {at:.1} s on.", self.length)
    }
}
