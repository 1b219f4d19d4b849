//! Flags for making a recording.

use std::path::{Path, PathBuf};

use bytesize::ByteSize;

use crate::model::Failure;
use crate::session::Tempo;
use crate::session::recorder::{RecordTo, Recorder};

/// The least `--max-size`: enough for the description of the run, and some launches.
const SMALLEST_LIMIT: u64 = 10_000;

#[derive(clap::Args)]
#[command(next_help_heading = "Recording")]
pub struct RecordFlags {
    /// Keep every launch and system reading in this file
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
    /// Replace the file if it exists
    #[arg(long, requires = "record")]
    force: bool,
    /// Stop recording at this size, such as 500MB or 2GiB; measuring goes on
    #[arg(long, value_name = "SIZE", requires = "record", value_parser = size)]
    max_size: Option<u64>,
}

impl RecordFlags {
    pub fn path(&self) -> Option<&Path> {
        self.record.as_deref()
    }

    pub fn recorder(&self, tempo: Tempo) -> Result<Option<Recorder>, Failure> {
        let Some(path) = self.record.clone() else { return Ok(None) };
        if path.as_os_str() == "-" {
            return Err(Failure::input("standard output is for the report. Give --record a file"));
        }
        let (force, max_bytes) = (self.force, self.max_size);
        Recorder::create(&RecordTo { path, force, max_bytes, tempo }).map(Some)
    }
}

pub fn size(text: &str) -> Result<u64, String> {
    let advice = || "give a size such as 500MB or 2GiB (kB, MB, GB, TB, or KiB to TiB)".to_owned();
    match text.trim().parse::<ByteSize>().map_err(|_| advice())?.as_u64() {
        bytes @ SMALLEST_LIMIT.. => Ok(bytes),
        _ => Err("give 10kB or more".to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_take_decimal_and_binary_units() {
        assert_eq!(size("500MB"), Ok(500_000_000));
        assert_eq!(size("1.5 GiB"), Ok(1_610_612_736));
        assert_eq!(size("100k"), Ok(100_000));
        assert_eq!(size("250000"), Ok(250_000));
        for bad in ["", "MB", "-1MB", "500", "1e9", "5 parsecs"] {
            assert!(size(bad).is_err(), "{bad}");
        }
    }
}
