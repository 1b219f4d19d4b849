//! Writes events to disk without ever holding up their sender.

use std::path::{Path, PathBuf};

use crate::model::{Event, Failure};
use crate::report::Recording;

#[derive(Clone, Debug)]
pub struct RecordTo {
    pub path: PathBuf,
    pub force: bool,
    pub max_bytes: Option<u64>,
}

pub struct Recorder {}

impl Recorder {
    pub fn create(_target: &RecordTo) -> Result<Self, Failure> {
        Ok(Self {})
    }

    /// Never waits.
    pub fn record(&mut self, _event: &Event) {}

    pub fn status(&self) -> Recording {
        Recording { path: PathBuf::new(), bytes: 0, trouble: None }
    }

    /// An error when the disk failed and the recording is incomplete.
    pub fn finish(self) -> Result<Recording, Failure> {
        Ok(self.status())
    }
}

/// The last minute of events, in memory.
#[derive(Clone, Default)]
pub struct LastMinute {}

impl LastMinute {
    pub fn record(&mut self, _event: &Event) {}

    /// Writes a recording under a new name in `folder`. Call it on a clone, which is cheap.
    pub fn save(self, folder: &Path) -> Result<PathBuf, Failure> {
        Ok(folder.to_owned())
    }
}
