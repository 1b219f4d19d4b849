//! One launch: six instants, and the spans between them.
//!
//! ```text
//! due ─wake─▶ submit ─call─▶ return ─queue─▶ start ─exec─▶ end ─notify─▶ done
//! ```

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantArray};

use super::{Moment, Nanos, Subject};

/// One of the six instants of a launch, in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, VariantArray, Serialize)]
#[strum(serialize_all = "lowercase")]
#[serde(rename_all = "lowercase")]
pub enum Point {
    Due,
    Submit,
    Return,
    Start,
    End,
    Done,
}

/// The span between two neighbouring instants, in order.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Display,
    VariantArray,
    Serialize,
    Deserialize,
)]
#[strum(serialize_all = "lowercase")]
#[serde(rename_all = "lowercase")]
pub enum Phase {
    Wake,
    Call,
    Queue,
    Exec,
    Notify,
}

/// Anything that has a histogram: the two headlines and the five phases.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Display,
    EnumString,
    VariantArray,
    Serialize,
    Deserialize,
)]
#[strum(serialize_all = "lowercase")]
#[serde(rename_all = "lowercase")]
pub enum Metric {
    Launch,
    Total,
    Wake,
    Call,
    Queue,
    Exec,
    Notify,
}

impl Point {
    /// Whether the GPU's clock takes it, rather than the host's.
    pub fn is_on_gpu(self) -> bool {
        matches!(self, Self::Start | Self::End)
    }
}

impl Phase {
    pub fn metric(self) -> Metric {
        match self {
            Self::Wake => Metric::Wake,
            Self::Call => Metric::Call,
            Self::Queue => Metric::Queue,
            Self::Exec => Metric::Exec,
            Self::Notify => Metric::Notify,
        }
    }

    /// Where the time goes, as the end of a sentence.
    pub fn in_words(self) -> &'static str {
        match self {
            Self::Wake => "waiting for the CPU",
            Self::Call => "inside the launch call",
            Self::Queue => "waiting for the GPU",
            Self::Exec => "while the kernel runs",
            Self::Notify => "waiting for the result",
        }
    }

    /// What the phase holds. In a program's cycle, its own code can be in three of them.
    pub fn meaning(self, subject: Subject) -> &'static str {
        match self {
            _ if subject != Subject::Program => self.in_words(),
            Self::Wake => "a late start, and the work before the first launch",
            Self::Call => "from the first launch to the last",
            Self::Queue => self.in_words(),
            Self::Exec => "while the GPU works",
            Self::Notify => "from the GPU's end to the cycle's",
        }
    }
}

impl Metric {
    pub fn bounds(self) -> (Point, Point) {
        match self {
            Self::Launch => (Point::Submit, Point::Start),
            Self::Total => (Point::Due, Point::Done),
            Self::Wake => (Point::Due, Point::Submit),
            Self::Call => (Point::Submit, Point::Return),
            Self::Queue => (Point::Return, Point::Start),
            Self::Exec => (Point::Start, Point::End),
            Self::Notify => (Point::End, Point::Done),
        }
    }
}

/// What only a profiler trace knows about a launch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TraceMark {
    /// The part of `launch` that is no stall: time behind the program's own earlier work, or a
    /// wait that is routine at this place in the program.
    pub backlog: Nanos,
    /// The launch paid a first-use cost: it counts in the metrics, but is no stall.
    pub first_use: bool,
    /// How much longer the kernel ran than it does elsewhere, if that is far out of the ordinary.
    pub overrun: Nanos,
}

/// One launch. A source may lack some of the instants.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sample {
    instants: [i64; 6],
    /// Which submitting thread of the segment made the launch, from 0.
    pub thread: u16,
    /// The launch's place in its round, which has one launch for each stream; 0 opens a round.
    /// A later launch is due when the call before it returns.
    pub slot: u16,
    pub trace: Option<TraceMark>,
}

const ABSENT: i64 = i64::MIN;

impl Sample {
    pub const EMPTY: Self = Self { instants: [ABSENT; 6], thread: 0, slot: 0, trace: None };

    /// A launch with all six instants, in the order of [`Point`].
    #[inline]
    pub fn complete(instants: [Moment; 6]) -> Self {
        Self { instants: instants.map(|moment| moment.0), ..Self::EMPTY }
    }

    #[inline]
    pub fn at(&self, point: Point) -> Option<Moment> {
        let nanos = self.instants[point as usize];
        (nanos != ABSENT).then_some(Moment(nanos))
    }

    #[inline]
    pub fn set(&mut self, point: Point, moment: Moment) {
        self.instants[point as usize] = moment.0;
    }

    pub fn forget(&mut self, point: Point) {
        self.instants[point as usize] = ABSENT;
    }

    /// The instants that it has, in order.
    #[inline]
    pub fn points(&self) -> impl DoubleEndedIterator<Item = Point> {
        Point::VARIANTS.iter().copied().filter(|&point| self.at(point).is_some())
    }

    /// Never negative: a kernel can start before its call returns, and then `queue` is zero.
    /// `total` starts at `submit` where no `due` is known.
    #[inline]
    pub fn metric(&self, metric: Metric) -> Option<Nanos> {
        let (from, to) = metric.bounds();
        let submit = || self.at(Point::Submit).filter(|_| metric == Metric::Total);
        Some((self.at(to)? - self.at(from).or_else(submit)?).max(Nanos::ZERO))
    }

    /// The first instant that the source has.
    #[inline]
    pub fn begins(&self) -> Option<Moment> {
        Point::VARIANTS.iter().find_map(|&point| self.at(point))
    }

    /// The latest instant that the source has.
    #[inline]
    pub fn ends(&self) -> Option<Moment> {
        self.instants.into_iter().max().filter(|&latest| latest != ABSENT).map(Moment)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kernel_that_starts_inside_its_call_has_no_queue() {
        let sample = Sample::complete([0, 10, 50, 40, 60, 70].map(Moment));
        assert_eq!(sample.metric(Metric::Queue), Some(Nanos::ZERO));
        assert_eq!(sample.metric(Metric::Launch), Some(Nanos(30)));
        assert_eq!(sample.metric(Metric::Total), Some(Nanos(70)));
    }

    #[test]
    fn a_missing_instant_gives_no_metric() {
        let mut sample = Sample::EMPTY;
        sample.set(Point::Submit, Moment(5));
        sample.set(Point::Done, Moment(9));
        assert_eq!(sample.metric(Metric::Wake), None);
        assert_eq!(sample.metric(Metric::Total), Some(Nanos(4)));
        assert_eq!((sample.begins(), sample.ends()), (Some(Moment(5)), Some(Moment(9))));
    }
}
