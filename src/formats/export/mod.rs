//! Events in the formats of other tools, written as they come.

mod csv;
mod hgrm;
mod lanes;
mod perfetto;

use std::io::{self, Write};

pub use self::csv::Csv;
pub use self::hgrm::Hgrm;
pub use self::perfetto::Perfetto;
use crate::model::{Event, SourceKind};

/// What every export of a simulation says.
const SIMULATED: &str = "SIMULATED";

pub trait Exporter {
    fn write(&mut self, event: &Event, out: &mut dyn Write) -> io::Result<()>;

    fn finish(&mut self, _out: &mut dyn Write) -> io::Result<()> {
        Ok(())
    }
}

fn is_simulated(event: &Event) -> bool {
    matches!(event, Event::Run(run) if run.kind == SourceKind::Simulated)
}
