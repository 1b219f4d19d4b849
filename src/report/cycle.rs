//! The parts of a segment's report that only a watched program fills.

use std::fmt::{self, Display, Formatter};

use arrayvec::ArrayString;
use serde::{Deserialize, Serialize};

use super::SegmentReport;
use crate::model::Reason;
use crate::model::program::{Call, Cycle};
use crate::model::text::{counted, grouped, printable};
use crate::model::{Metric, Nanos, Subject};

/// With fewer launches in a cycle, a graph saves next to nothing.
const LAUNCHES_WORTH_A_GRAPH: u32 = 5;
/// A launch call that takes longer than this waits for room in the GPU's queue.
const UNHINDERED_CALL: Nanos = Nanos::micros(50);

/// Medians. The host's three parts follow one another, and the GPU works alongside them.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct UsualCycle {
    /// Absent for a loop without a rhythm.
    #[serde(rename = "period_ns")]
    pub period: Option<Nanos>,
    pub launches: u32,
    pub graph_launches: u32,
    #[serde(rename = "own_code_ns")]
    pub own_code: Nanos,
    #[serde(rename = "driver_ns")]
    pub driver: Nanos,
    /// Absent when the program never waits for these cycles.
    #[serde(rename = "waiting_ns")]
    pub waiting: Option<Nanos>,
    /// From the first kernel's start to the last one's end, gaps included.
    #[serde(rename = "gpu_ns")]
    pub gpu: Option<Nanos>,
}

/// The slow first cycles, which are in no other figure.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct WarmUp {
    pub cycles: u64,
    #[serde(rename = "first_ns")]
    pub first: Nanos,
    #[serde(rename = "total_ns")]
    pub total: Nanos,
    pub slowest_call: Option<Call>,
}

impl WarmUp {
    pub fn beginning_with(first: &Cycle) -> Self {
        Self { cycles: 0, first: first.length, total: Nanos::ZERO, slowest_call: None }
    }

    pub fn add(&mut self, cycle: &Cycle) {
        self.cycles += 1;
        self.total += cycle.length;
        let calls = self.slowest_call.take().into_iter().chain(cycle.slowest.clone());
        self.slowest_call = calls.max_by_key(|call| call.took);
    }
}

impl Display for WarmUp {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "{} took {}, and ", Subject::Program.counted(self.cycles), self.total)?;
        f.write_str(if self.cycles == 1 { "is set apart" } else { "are set apart" })?;
        let mut slowest = self.slowest_call.iter();
        slowest.try_for_each(|call| {
            write!(f, "; the slowest call was {} ({})", printable(&call.name), call.took)
        })
    }
}

/// What was different in a stalled cycle.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Difference {
    pub kind: Reason,
    /// The driver call that it is about. It is stored inline, so that a stall stays `Copy`.
    pub call: Option<ArrayString<40>>,
    #[serde(rename = "call_ns")]
    pub call_took: Option<Nanos>,
}

impl Difference {
    pub fn with_call(kind: Reason, call: &Call) -> Self {
        Self { kind, call: ArrayString::from(&call.name).ok(), call_took: Some(call.took) }
    }
}

impl From<Reason> for Difference {
    fn from(kind: Reason) -> Self {
        Self { kind, call: None, call_took: None }
    }
}

impl Display for Difference {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str(self.kind.in_words())?;
        let mut call = self.call.zip(self.call_took).into_iter();
        call.try_for_each(|(name, took)| write!(f, " ({}, {took})", printable(&name)))
    }
}

impl UsualCycle {
    /// "103 launches", "1 graph and 2 launches".
    pub fn work(&self) -> String {
        let kinds =
            [(self.graph_launches, "graph", "graphs"), (self.launches, "launch", "launches")];
        let present = kinds.into_iter().filter(|&(count, ..)| count > 0);
        let parts: Vec<_> =
            present.map(|(count, one, many)| counted(count.into(), one, many)).collect();
        if parts.is_empty() { "no launch".to_owned() } else { parts.join(" and ") }
    }
}

/// How much a loop matters: the time that the program spends in it. Zero for the segments
/// of any other subject.
pub fn importance(segment: &SegmentReport) -> Nanos {
    let length =
        |cycle: UsualCycle| cycle.own_code + cycle.driver + cycle.waiting.unwrap_or_default();
    segment.usual_cycle.map_or(Nanos::ZERO, |cycle| length(cycle).scaled(segment.samples as f64))
}

/// Says so when the GPU keeps up with the calls, and is done soon after the last one returns.
pub fn host_sets_the_pace(segment: &SegmentReport) -> Option<String> {
    let median = |metric| segment.metrics.get(&metric).map(|figures| figures.p50);
    let (calls, on_gpu) = (median(Metric::Call)?, median(Metric::Launch)? + median(Metric::Exec)?);
    if !segment.subject.is_a_loop() || calls < UNHINDERED_CALL || calls < on_gpu.scaled(0.8) {
        return None;
    }
    let remedy = match segment.usual_cycle {
        Some(cycle) if cycle.driver > UNHINDERED_CALL * cycle.launches.max(1).into() => {
            return None;
        }
        // The calls of a cycle with several waits last as long as the GPU makes them.
        Some(cycle) if cycle.waiting.is_some_and(|waiting| waiting * 2 > calls) => return None,
        Some(cycle) if cycle.launches < LAUNCHES_WORTH_A_GRAPH => String::new(),
        Some(cycle) => {
            let launches = grouped(cycle.launches.into());
            format!(" A CUDA graph would replace the {launches} launches with one.")
        }
        // A log's call may itself wait for the GPU, and then it ends after the kernel does.
        None if on_gpu <= calls => return None,
        None => " If a cycle has many launches, a CUDA graph would help.".to_owned(),
    };
    let when = match on_gpu - calls {
        after if after >= Nanos::micros(1) => format!("about {} later", after.with_digits(2)),
        _ => "by then".to_owned(),
    };
    Some(format!(
        "The host sets the pace, not the GPU: submitting a cycle takes {calls}, and the GPU is done \
         {when}.{remedy}"
    ))
}
