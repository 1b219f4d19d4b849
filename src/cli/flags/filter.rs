//! Flags that narrow down a profiler trace.

use crate::model::Failure;
use crate::model::trace::TraceFilter;

#[derive(clap::Args)]
pub struct FilterFlags {}

impl FilterFlags {
    pub fn filter(&self) -> Result<TraceFilter, Failure> {
        Ok(TraceFilter::default())
    }
}
