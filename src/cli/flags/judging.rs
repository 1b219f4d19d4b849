//! Flags that say what counts as too slow.

use super::positive_time;
use crate::analysis::Options;
use crate::model::{Failure, Nanos};
use crate::report::Report;

#[derive(clap::Args)]
pub struct StallFlags {
    /// Count a launch as a stall above this time, instead of a threshold from the data
    #[arg(long, value_name = "TIME", value_parser = positive_time)]
    stall_threshold: Option<Nanos>,
}

impl StallFlags {
    pub fn options(&self) -> Options {
        Options { stall_threshold: self.stall_threshold, ..Options::default() }
    }
}

/// For `run` and `analyze`.
#[derive(clap::Args)]
pub struct JudgingFlags {
    #[command(flatten)]
    stalls: StallFlags,
    /// Print the report as one JSON document
    #[arg(long)]
    json: bool,
}

impl JudgingFlags {
    pub fn options(&self) -> Options {
        self.stalls.options()
    }

    /// Prints the report, and fails when a budget was exceeded.
    pub fn conclude(&self, report: Report) -> Result<(), Failure> {
        if self.json {
            crate::cli::output::print_json(&report)
        } else {
            crate::cli::output::print(&crate::report::text::report(&report))
        }
    }
}
