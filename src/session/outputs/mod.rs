//! What a live measurement writes while it runs. Trouble with an output never stops measuring.

use super::pipeline::Sink;
use super::recorder::Recorder;
use crate::model::{Event, Failure};
use crate::report::Recording;

#[derive(Default)]
pub struct Outputs {
    recorder: Option<Recorder>,
}

impl Outputs {
    pub fn new(recorder: Option<Recorder>) -> Self {
        Self { recorder }
    }

    pub fn recording(&self) -> Option<Recording> {
        self.recorder.as_ref().map(Recorder::status)
    }

    /// Waits for what is still on its way to disk.
    pub fn finish(self) -> Option<Result<Recording, Failure>> {
        self.recorder.map(Recorder::finish)
    }
}

impl Sink for Outputs {
    fn ingest(&mut self, event: &Event) {
        if let Some(recorder) = &mut self.recorder {
            recorder.record(event);
        }
    }
}
