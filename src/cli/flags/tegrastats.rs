//! The flag that brings a Jetson's readings to a file.

use std::path::PathBuf;

use crate::model::trace::TraceFilter;

#[derive(clap::Args)]
#[command(next_help_heading = "Reading a log")]
pub struct TegrastatsFlag {
    /// What tegrastats printed during the same run: clocks, temperature and power
    #[arg(long, value_name = "FILE")]
    pub tegrastats: Option<PathBuf>,
}

impl TegrastatsFlag {
    pub fn added_to(&self, filter: TraceFilter) -> TraceFilter {
        TraceFilter { tegrastats: self.tegrastats.clone(), ..filter }
    }
}
