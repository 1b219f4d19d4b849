//! What every reader of logs gives.

use std::io::BufRead;

use crate::formats::text::{DateKind, quoted};
use crate::model::plausibility::{Doubt, Flaw, TimeCheck};
use crate::model::text::counted;
use crate::model::{
    Failure, LogOptions, Measure, Moment, Nanos, RunInfo, Sample, SegmentStart, SourceKind,
};

/// From 2001 to 2096 in nanoseconds. No machine's uptime is that large.
pub const UNIX_TIMES: std::ops::Range<i64> = 10_i64.pow(18)..4 * 10_i64.pow(18);

pub type Text = Box<dyn BufRead + Send>;

pub struct Cycle {
    pub sample: Sample,
    pub begins: Moment,
    /// One for each of the log's stages.
    pub stages: Vec<Option<Nanos>>,
    /// The segment's number in an exported file. In any other, its loop's number from 0.
    pub segment: u32,
    pub numbering: Numbering,
    pub line: u64,
}

/// What a cycle's number says.
#[derive(Clone, Copy, Default)]
pub struct Numbering {
    /// How many frames never came before this one.
    pub missing: u64,
    /// An earlier cycle's line, and its `missing` now that the number after it is known.
    pub revised: Option<(u64, u64)>,
    /// The counter starts again, as for another run or episode.
    pub restarts: bool,
}

impl Cycle {
    pub fn new(sample: Sample, begins: Moment, line: u64) -> Self {
        Self {
            sample,
            begins,
            stages: Vec::new(),
            segment: 0,
            numbering: Numbering::default(),
            line,
        }
    }
}

pub trait Cycles: Send {
    /// Rows that have no readable time are counted in `check`, and skipped.
    fn next_cycle(&mut self, check: &mut TimeCheck) -> Result<Option<Cycle>, Failure>;

    /// What the user should know about the rows. Called once, after the last cycle.
    fn warnings(&self) -> Vec<String>;

    /// The reader's own reasons not to trust the figures. Called after the last cycle too.
    fn doubts(&self) -> Vec<Doubt> {
        Vec::new()
    }

    /// The name of a loop that has had a cycle, and what its times measure.
    fn describe(&self, _segment: u32) -> (Option<String>, Measure) {
        (None, Measure::Work)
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
    /// It is a loop that may have a rhythm, rather than a benchmark, a probe or a trace.
    pub may_lose_frames: bool,
    /// One counter numbers the frames of all its loops.
    pub shares_a_counter: bool,
    /// What its times count from, if they were written as dates.
    pub dates: Option<DateKind>,
    pub doubts: Vec<Doubt>,
}

impl Log {
    pub fn new(format: &str, cycles: impl Cycles + 'static) -> Self {
        Self {
            cycles: Box::new(cycles),
            source: RunInfo::new(SourceKind::Imported, Some(format.to_owned()), None),
            start: SegmentStart::default(),
            exported: false,
            may_lose_frames: false,
            shares_a_counter: false,
            dates: None,
            doubts: Vec::new(),
        }
    }

    /// Notes that the format left `options` nothing to settle.
    pub fn ignoring(mut self, options: &LogOptions) -> Self {
        self.start.notes.extend(options.unused_note());
        self
    }
}

pub fn no_rows() -> Failure {
    Failure::input("it has a header but no rows. Log at least one cycle")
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
#[derive(Clone, Default)]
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

    /// Moves the rows of `other` here.
    pub fn take(&mut self, other: &mut Self) {
        if self.count == 0 {
            std::mem::swap(self, other);
        }
        self.count += std::mem::take(&mut other.count);
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// `what` continues "3 lines were left out as".
    pub fn warning(&self, what: &str) -> Option<String> {
        Some(self.in_words(&format!("as {what}"))? + ".")
    }

    /// `why` continues "3 lines were left out", and `advice` follows the example.
    pub fn doubt(&self, why: &str, advice: &str) -> Option<Doubt> {
        Some(Doubt::new(Flaw::Unreadable, self.count, self.in_words(why)? + advice))
    }

    fn in_words(&self, why: &str) -> Option<String> {
        let lines = counted(self.count, "line was", "lines were");
        let such_as = if self.count > 1 { "such as " } else { "" };
        (self.count > 0).then(|| format!("{lines} left out {why} ({such_as}{})", self.first))
    }
}
