//! Everything that the dashboard draws for one frame.

use std::path::PathBuf;
use std::sync::Arc;

use super::Report;
use super::charts::Charts;
use crate::model::{Failure, Knobs, Moment, SegmentId};

#[derive(Clone, Debug)]
pub struct Live {
    pub report: Report,
    pub charts: Charts,
    pub now: Moment,
    pub health: Health,
    /// Knobs that were asked for and are not in effect yet.
    pub pending: Option<Knobs>,
    /// The latest message for the user, such as why a knob was refused, and its serial number.
    pub notice: Option<(u64, String)>,
    pub recording: Option<Recording>,
    /// Set while a file is browsed.
    pub playback: Option<Playback>,
    /// Whether the source takes new knobs, and can be halted.
    pub has_knobs: bool,
    pub child: Option<Child>,
}

/// The program that `gpulat watch` started.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Child {
    pub command: String,
    pub pid: u32,
    /// How it ended, such as "exited with status 1". Absent while it runs.
    pub ending: Option<String>,
    /// The last lines of `output_file`.
    pub output: Arc<[String]>,
    pub output_file: PathBuf,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Health {
    Starting,
    Measuring,
    Halted,
    /// The source has ended by itself, as a watched program does.
    Ended,
    /// Nothing more will come; what was measured stays.
    Failed(Failure),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Recording {
    pub path: PathBuf,
    pub bytes: u64,
    /// Why it stopped or is losing data.
    pub trouble: Option<String>,
}

impl Recording {
    pub fn warning(&self) -> Option<String> {
        Some(format!("{}: {}", self.path.display(), self.trouble.as_ref()?))
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Playback {
    pub name: String,
    pub end: Moment,
    pub speed: f64,
    pub paused: bool,
    /// The segment and the start of the stall that was jumped to, until time moves on.
    pub focus: Option<(SegmentId, Moment)>,
    /// How far the charts of a seek have come, from 0 to 1, until they are complete.
    pub progress: Option<f64>,
}
