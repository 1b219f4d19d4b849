//! The pictures of an HTML page, as plain data with all their words.

use crate::model::Nanos;
use crate::report::charts::Scale;

#[derive(Clone, Debug, PartialEq)]
pub enum Picture {
    Timeline(Timeline),
    Histogram(Histogram),
    Frames(Frames),
}

/// A colour, by what it stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Ink {
    Usual,
    Longest,
    Late,
    Host,
    Driver,
    Queue,
    Gpu,
    Waiting,
}

pub type Legend = Vec<(Ink, String)>;

/// A line across a picture, with its label.
pub type Limit = Option<(Nanos, String)>;

/// Times over the run, with the machine's readings below them.
#[derive(Clone, Debug, PartialEq)]
pub struct Timeline {
    pub scale: Scale,
    /// Equal stretches of the run. One without samples is absent.
    pub columns: Vec<Option<Column>>,
    /// Places along the run, from 0 to 1, and their names.
    pub ticks: Vec<(f64, String)>,
    pub deadline: Limit,
    pub readings: Vec<Readings>,
    /// A sentence on the readings that did not move, and so have no line.
    pub steady: Option<String>,
    pub legend: Legend,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Column {
    /// The median, or where lateness begins if the median is late.
    pub median: Nanos,
    pub longest: Nanos,
    /// Describes the longest, if that is a stall or misses the deadline.
    pub late: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Readings {
    pub label: String,
    /// Each reading's place along the run and its height, both from 0 to 1. A line joins the
    /// readings of one list, and there is a gap between two lists.
    pub lines: Vec<Vec<(f64, f64)>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Histogram {
    pub scale: Scale,
    /// For equal parts of the scale: the samples, and whether they are late.
    pub bars: Vec<(f64, bool)>,
    pub deadline: Limit,
    pub legend: Legend,
}

/// Single cycles or launches on one axis of time.
#[derive(Clone, Debug, PartialEq)]
pub struct Frames {
    pub scale: Scale,
    pub frames: Vec<Frame>,
    pub deadline: Limit,
    pub legend: Legend,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Frame {
    pub name: String,
    pub caption: String,
    /// The host's stretches, and below them the GPU's if it works alongside.
    pub lanes: Vec<Vec<Stretch>>,
    /// Function and source, the innermost first, and whether each is the user's own.
    pub stack: Vec<(String, String, bool)>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Stretch {
    pub ink: Ink,
    pub name: String,
    pub begins: Nanos,
    pub takes: Nanos,
}
