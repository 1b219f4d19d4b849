//! Flags for what `run` and `watch` write while they measure.

use super::RecordFlags;
use crate::model::Failure;
use crate::session::Tempo;
use crate::session::outputs::Outputs;

#[derive(clap::Args)]
pub struct OutputFlags {
    #[command(flatten)]
    record: RecordFlags,
}

impl OutputFlags {
    pub fn open(&self, tempo: Tempo) -> Result<Outputs, Failure> {
        Ok(Outputs::new(self.record.recorder(tempo)?))
    }
}
