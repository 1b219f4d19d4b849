//! What causes the lost time, how sure that is, and what to do about it.

use serde::Serialize;
use strum::Display;

use super::remedy::Remedy;
use crate::model::Nanos;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Diagnosis {
    /// One plain sentence.
    pub verdict: String,
    /// The verdict says that something is wrong, with or without a finding.
    #[serde(skip)]
    pub alarming: bool,
    /// Worst first, by time lost.
    pub findings: Vec<Finding>,
    /// The baseline beside reference figures, or that there are none for this hardware.
    pub baseline: Option<String>,
    /// For stalls of unknown cause.
    pub ruled_out: Vec<String>,
    pub next_steps: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Finding {
    pub cause: Cause,
    pub confidence: Confidence,
    /// What happens, in one sentence.
    pub summary: String,
    #[serde(rename = "time_lost_ns")]
    pub time_lost: Option<Nanos>,
    pub processes: Vec<Process>,
    pub evidence: Vec<String>,
    pub fix: String,
    pub side_effects: Option<String>,
    pub undo: Option<String>,
}

impl Finding {
    /// With no evidence, processes or lost time yet.
    pub fn new(cause: Cause, confidence: Confidence, summary: String, remedy: Remedy) -> Self {
        let Remedy { fix, side_effects, undo } = remedy;
        let (processes, evidence) = (Vec::new(), Vec::new());
        Self {
            cause,
            confidence,
            summary,
            time_lost: None,
            processes,
            evidence,
            fix,
            side_effects,
            undo,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, Serialize)]
#[strum(serialize_all = "kebab-case")]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    GpuContention,
    SlowCall,
    HostStall,
    CpuQuota,
    RtThrottle,
    MonitorPolling,
    IdleWakeup,
    ColdStart,
    TooFewConnections,
    Backlog,
    Profiler,
    Throttling,
    LateGpu,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, Serialize)]
#[strum(serialize_all = "lowercase")]
#[serde(rename_all = "lowercase")]
pub enum Confidence {
    /// A suspect merely exists.
    Possible,
    /// The signature is clear.
    Likely,
    /// Independent evidence agrees.
    Confirmed,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Process {
    pub pid: u32,
    pub name: String,
}
