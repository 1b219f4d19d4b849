//! Flags for making a recording.

use std::path::PathBuf;

use crate::model::Failure;
use crate::session::recorder::{RecordTo, Recorder};

#[derive(clap::Args)]
#[command(next_help_heading = "Recording")]
pub struct RecordFlags {
    /// Keep every launch and system reading in this file
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
}

impl RecordFlags {
    pub fn recorder(&self) -> Result<Option<Recorder>, Failure> {
        let target =
            self.record.clone().map(|path| RecordTo { path, force: false, max_bytes: None });
        target.as_ref().map(Recorder::create).transpose()
    }
}
