//! `gpulat analyze`.

use std::path::PathBuf;

use super::flags::{FilterFlags, JudgingFlags};
use super::reading::Reading;
use crate::model::Failure;
use crate::session::pipeline;

#[derive(clap::Args)]
#[group(skip)]
pub struct Arguments {
    /// A recording, a sample CSV or a profiler trace, plain or gzip; - is standard input
    file: PathBuf,
    #[command(flatten)]
    judging: JudgingFlags,
    #[command(flatten)]
    filter: FilterFlags,
}

pub fn run(arguments: Arguments) -> Result<(), Failure> {
    let (reading, events) = Reading::open(&arguments.file, &arguments.filter.filter()?)?;
    let report = pipeline::analyze(events, arguments.judging.options())?;
    drop(reading);
    arguments.judging.conclude(report)
}
