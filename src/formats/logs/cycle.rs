//! What every reader of logs gives.

use crate::formats::text::quoted;
use crate::model::plausibility::{Doubt, TimeCheck};
use crate::model::text::counted;
use crate::model::{Failure, LogOptions, Moment, Nanos, RunInfo, Sample, SegmentStart, SourceKind};

pub struct Cycle {
    pub sample: Sample,
    pub begins: Moment,
    /// One for each of the log's stages.
    pub stages: Vec<Option<Nanos>>,
    /// The segment's number in an exported file, and 0 in any other.
    pub segment: u32,
    pub line: u64,
}

pub trait Cycles: Send {
    /// Rows that have no readable time are counted in `check`, and skipped.
    fn next_cycle(&mut self, check: &mut TimeCheck) -> Result<Option<Cycle>, Failure>;

    /// What the user should know about the rows. Called once, after the last cycle.
    fn warnings(&self) -> Vec<String>;

    /// A reason of the reader's own not to trust the figures. Called after the last cycle too.
    fn doubt(&self) -> Option<Doubt> {
        None
    }
}

/// An opened log.
pub struct Log {
    pub cycles: Box<dyn Cycles>,
    pub source: RunInfo,
    /// The notes and stages of its segment.
    pub start: SegmentStart,
    /// `gpulat export` wrote it, so it has segments and is in order.
    pub exported: bool,
    /// Whether times as large as Unix times are Unix times. A date without a zone is not.
    pub may_be_unix: bool,
    pub doubts: Vec<Doubt>,
}

impl Log {
    pub fn new(format: &str, cycles: impl Cycles + 'static) -> Self {
        Self {
            cycles: Box::new(cycles),
            source: RunInfo::new(SourceKind::Imported, Some(format.to_owned()), None),
            start: SegmentStart::default(),
            exported: false,
            may_be_unix: true,
            doubts: Vec::new(),
        }
    }

    /// Notes that the format left `options` nothing to settle.
    pub fn ignoring(mut self, options: &LogOptions) -> Self {
        self.start.notes.extend(options.unused_note());
        self
    }
}

/// Why a log cannot be read as it is.
#[derive(Debug)]
pub struct Refusal {
    pub failure: Failure,
    /// The options that would settle it. Several are alternatives.
    pub remedies: Vec<LogOptions>,
}

impl Refusal {
    pub fn new(message: String, remedies: Vec<LogOptions>) -> Self {
        Self { failure: Failure::input(message), remedies }
    }
}

impl From<Failure> for Refusal {
    fn from(failure: Failure) -> Self {
        Self { failure, remedies: Vec::new() }
    }
}

/// Rows that hold no cycle, kept for a warning so that none is dropped in silence.
#[derive(Default)]
pub struct Skipped {
    count: u64,
    first: String,
}

impl Skipped {
    pub fn add(&mut self, line: u64, text: impl FnOnce() -> Vec<u8>) {
        if self.count == 0 {
            self.first = format!("line {line}: {}", quoted(&text()));
        }
        self.count += 1;
    }

    /// `what` continues "3 lines were left out as".
    pub fn warning(&self, what: &str) -> Option<String> {
        let lines = counted(self.count, "line was", "lines were");
        let such_as = if self.count > 1 { "such as " } else { "" };
        (self.count > 0).then(|| format!("{lines} left out as {what} ({such_as}{}).", self.first))
    }
}
