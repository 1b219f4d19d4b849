//! The steps of a traced program, and where their time went. Field names are a contract.

use serde::Serialize;

use crate::model::gpu_work::{Neighbour, UnusualWork};
use crate::model::{Moment, Nanos};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Step {
    pub name: String,
    /// On the profiler's timeline.
    #[serde(rename = "start_ns")]
    pub start: Moment,
    #[serde(flatten)]
    pub activities: Activities,
    pub slow: bool,
}

/// For how long, within a step, each thing went on. Threads and streams that overlap count once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Activities {
    #[serde(rename = "duration_ns")]
    pub duration: Nanos,
    #[serde(rename = "gpu_busy_ns")]
    pub gpu_busy: Nanos,
    /// In calls that copy or set memory.
    #[serde(rename = "copies_ns")]
    pub copies: Nanos,
    /// In calls that wait for the GPU.
    #[serde(rename = "waits_ns")]
    pub waits: Nanos,
    /// In calls that allocate or free memory, or load code.
    #[serde(rename = "allocations_ns")]
    pub allocations: Nanos,
    #[serde(rename = "launch_calls_ns")]
    pub launch_calls: Nanos,
    /// In none of those calls.
    #[serde(rename = "own_code_ns")]
    pub own_code: Nanos,
    pub launches: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct StepSummary {
    pub count: u64,
    /// The medians of the steps that are not slow.
    pub usual: Activities,
    pub slow: Option<SlowSteps>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct SlowSteps {
    pub count: u64,
    pub mean: Activities,
    /// The kernel or copy whose time grew the most, if that is much of the difference.
    pub kernel: Option<String>,
    /// By how much, for each slow step.
    #[serde(rename = "kernel_extra_ns")]
    pub kernel_extra: Option<Nanos>,
}

/// What a step gave the GPU to do, beside a usual step.
#[derive(Clone, Debug, PartialEq)]
pub struct StepWork {
    /// For a slow step that did more or waited longer: the time that it lost, and how it differed.
    pub late: Option<(Nanos, UnusualWork)>,
    pub neighbours: Vec<Neighbour>,
}
