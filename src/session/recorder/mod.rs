//! Writes events to disk without ever holding up their sender.
//!
//! The sender packs events into blocks and queues them. A thread of its own writes them out.

mod disk;
mod queue;
#[cfg(test)]
mod tests;
mod writer;

use std::path::PathBuf;
use std::sync::Arc;

use self::disk::{Disk, RecordingFile};
use self::queue::Queue;
use super::Tempo;
use crate::formats::recording::Packer;
use crate::model::{Event, Failure};
use crate::report::Recording;

#[derive(Clone, Debug)]
pub struct RecordTo {
    pub path: PathBuf,
    pub force: bool,
    pub max_bytes: Option<u64>,
    /// In virtual time the sender waits for the disk, because the simulator outruns any.
    pub tempo: Tempo,
}

/// The file is filled, or replaced, only once a segment starts: a run that fails before it measures
/// anything leaves the disk as it was. Dropping the recorder finishes the file too.
pub struct Recorder {
    path: PathBuf,
    tempo: Tempo,
    queue: Arc<Queue>,
}

impl Recorder {
    pub fn create(target: &RecordTo) -> Result<Self, Failure> {
        let disk = RecordingFile::reserve(&target.path, target.force)?;
        Self::onto(disk, target, queue::CAPACITY_BYTES)
    }

    fn onto(disk: impl Disk, target: &RecordTo, capacity: usize) -> Result<Self, Failure> {
        let packer = Packer::for_file_of(target.max_bytes.unwrap_or(u64::MAX));
        let queue = Arc::new(Queue::new(packer, capacity));
        writer::spawn(disk, Arc::clone(&queue), target.max_bytes)?;
        Ok(Self { path: target.path.clone(), tempo: target.tempo, queue })
    }

    /// In real time it never waits: when the disk falls too far behind, events are left out and
    /// `status` says so.
    pub fn record(&mut self, event: &Event) {
        match self.tempo {
            Tempo::RealTime => self.queue.offer(event),
            Tempo::Virtual => self.queue.push_or_wait(event),
        }
    }

    pub fn status(&self) -> Recording {
        let (bytes, trouble) = self.queue.status();
        Recording { path: self.path.clone(), bytes, trouble }
    }

    /// An error when the disk failed and the recording is incomplete. Reaching `max_bytes` is
    /// only a `trouble`. With no `bytes`, nothing was measured and there is no file.
    pub fn finish(self) -> Result<Recording, Failure> {
        match self.queue.close() {
            None => Ok(self.status()),
            Some(fault) => Err(Failure::output(format!("{}: {fault}", self.path.display()))),
        }
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        self.queue.close();
    }
}
