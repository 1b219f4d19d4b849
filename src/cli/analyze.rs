//! `gpulat analyze`.

use std::path::PathBuf;

use super::flags::{FilterFlags, JudgingFlags};
use super::reading::Reading;
use crate::analysis::Analyzer;
use crate::model::Failure;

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
    let mut analyzer = Analyzer::new(arguments.judging.options());
    let (reading, events) = Reading::open(&arguments.file, &arguments.filter.filter()?)?;
    for event in events {
        analyzer.ingest(&event?);
        if analyzer.closed() {
            break;
        }
    }
    drop(reading);
    analyzer.finish();
    arguments.judging.conclude(analyzer.report())
}
