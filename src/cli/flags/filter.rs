//! Flags that narrow down a file.

use super::LogFlags;
use crate::model::trace::TraceFilter;
use crate::model::{Failure, Moment, Nanos};

#[derive(clap::Args)]
#[command(next_help_heading = "Which launches")]
pub struct FilterFlags {
    /// Only launches on these GPUs, such as 0 or 0,2
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    device: Vec<u32>,
    /// Traces only: launches of the process with this id, or with this text in its name
    #[arg(long, value_name = "PID|TEXT")]
    process: Option<String>,
    /// Traces only: kernels with this text in their name, in any letter case
    #[arg(long, value_name = "TEXT")]
    kernel: Option<String>,
    /// Only launches from this time on, such as 1.5s; in a trace, on the profiler's timeline
    #[arg(long, value_name = "TIME")]
    from: Option<Nanos>,
    /// Only launches up to this time
    #[arg(long, value_name = "TIME")]
    to: Option<Nanos>,
    /// Traces only: take this NVTX or record_function range as a step [default: ProfilerStep]
    #[arg(long, value_name = "RANGE")]
    cycle: Option<String>,
    #[command(flatten)]
    log: LogFlags,
}

impl FilterFlags {
    pub fn filter(&self) -> Result<TraceFilter, Failure> {
        if let (Some(from), Some(to)) = (self.from, self.to)
            && from > to
        {
            return Err(Failure::input(format!("--from {from} is after --to {to}. Swap them")));
        }
        Ok(TraceFilter {
            devices: self.device.clone(),
            process: self.process.clone(),
            kernel: self.kernel.clone(),
            from: self.from.map(|time| Moment::START + time),
            to: self.to.map(|time| Moment::START + time),
            cycle: self.cycle.clone(),
            log: self.log.options(),
            tegrastats: None,
        })
    }
}
