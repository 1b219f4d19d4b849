//! Checks that times are possible before anything believes them, whatever their source.
//!
//! A sample that cannot be true is set aside and counted. The counts become [`Doubt`]s.

mod doubt;
mod rounding;

use std::collections::BTreeMap;
use std::fmt;

use strum::VariantArray;

pub use self::doubt::{Doubt, Flaw};
use self::rounding::Rounding;
use super::text::grouped;
use super::{Moment, Nanos, Point, Sample, Subject};

/// How far two clocks may disagree, or a timer fire early, before it is a fault.
pub const CLOCK_SLACK: Nanos = Nanos::micros(50);
/// No launch or cycle takes a day. Such a time comes from mixing two origins.
pub const LONGEST_POSSIBLE: Nanos = Nanos::secs(86_400);

/// Whether the bounds of one piece of work can be true. Profilers leave zeros in a record that they
/// did not complete. `past_zero` says that the work is known to have begun after time zero.
pub fn flaw_of_span(start: Moment, end: Moment, past_zero: bool) -> Option<Flaw> {
    if end == Moment::START && start >= end || start == Moment::START && past_zero {
        Some(Flaw::ZeroStamp)
    } else {
        let is_possible = (Nanos::ZERO..=LONGEST_POSSIBLE).contains(&(end - start));
        (!is_possible).then_some(Flaw::ImpossibleDuration)
    }
}

/// Why one sample cannot be true.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Impossible {
    Zero(Point),
    Order { earlier: Point, later: Point, by: Nanos },
    Length(Nanos),
}

impl Impossible {
    /// `latest` is the latest beginning among the source's possible samples so far.
    #[inline]
    pub fn find(sample: &Sample, latest: Option<Moment>) -> Option<Self> {
        let instants = || sample.points().filter_map(|point| Some((point, sample.at(point)?)));
        let (mut low, mut high, mut in_order) = (Moment(i64::MAX), Moment(i64::MIN), true);
        for at in Point::VARIANTS.iter().filter_map(|&point| sample.at(point)) {
            if at >= high {
                high = at;
            } else {
                in_order = false;
            }
            low = low.min(at);
        }
        let too_long = high - low > LONGEST_POSSIBLE;
        // A run may start at zero, so a zero is a fault only after later times have been seen.
        let is_past_zero = latest.is_some_and(|latest| {
            latest > Moment::START && (high >= latest || high == Moment::START)
        });
        if low == Moment::START && (too_long || is_past_zero) {
            return instants().find(|&(_, at)| at == low).map(|(point, _)| Self::Zero(point));
        }
        let order = if in_order { None } else { Self::order(sample) };
        order.or(too_long.then_some(Self::Length(high - low)))
    }

    #[cold]
    fn order(sample: &Sample) -> Option<Self> {
        use Point::{Done, Due, End, Return, Start, Submit};
        const RULES: [(Point, Point, Nanos); 13] = [
            (Submit, Return, Nanos::ZERO),
            (Return, Done, Nanos::ZERO),
            (Submit, Done, Nanos::ZERO),
            (Due, Done, Nanos::ZERO),
            (Start, End, Nanos::ZERO),
            (Due, Submit, CLOCK_SLACK),
            (Due, Return, CLOCK_SLACK),
            (Due, Start, CLOCK_SLACK),
            (Due, End, CLOCK_SLACK),
            (Submit, Start, CLOCK_SLACK),
            (Submit, End, CLOCK_SLACK),
            (Start, Done, CLOCK_SLACK),
            (End, Done, CLOCK_SLACK),
        ];
        RULES.iter().find_map(|&(earlier, later, slack)| {
            let by = sample.at(earlier)? - sample.at(later)?;
            (by > slack).then_some(Self::Order { earlier, later, by })
        })
    }

    pub fn flaw(self) -> Flaw {
        match self {
            Self::Zero(_) => Flaw::ZeroStamp,
            Self::Order { earlier, later, .. } if earlier.is_on_gpu() != later.is_on_gpu() => {
                Flaw::GpuClock
            }
            Self::Order { .. } => Flaw::ImpossibleOrder,
            Self::Length(_) => Flaw::ImpossibleDuration,
        }
    }
}

impl fmt::Display for Impossible {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Zero(point) => write!(f, "`{point}` is zero"),
            Self::Order { earlier, later, by } => write!(f, "`{later}` is {by} before `{earlier}`"),
            Self::Length(length) => write!(f, "it takes {length}"),
        }
    }
}

/// Follows the samples of one source.
#[derive(Clone, Default)]
pub struct TimeCheck {
    kept: u64,
    latest: Option<Moment>,
    /// For each flaw, the count and a description of the first case.
    set_aside: BTreeMap<Flaw, (u64, String)>,
    rounding: Rounding,
}

impl TimeCheck {
    /// Whether the sample can be true. `place` says where it is, such as "line 7".
    pub fn accept(&mut self, sample: &Sample, place: impl FnOnce() -> String) -> bool {
        if let Some(why) = Impossible::find(sample, self.latest) {
            self.set_aside(why.flaw(), || format!("{}: {why}", place()));
            return false;
        }
        self.kept += 1;
        if let (Some(begins), Some(ends)) = (sample.begins(), sample.ends()) {
            self.latest = Some(self.latest.map_or(begins, |latest| latest.max(begins)));
            self.rounding.record(ends - begins);
        }
        true
    }

    /// The next samples are of another loop, whose times may start at zero again.
    pub fn start_anew(&mut self) {
        self.latest = None;
    }

    /// Counts a sample that the caller found to be broken.
    pub fn set_aside(&mut self, flaw: Flaw, example: impl FnOnce() -> String) {
        self.set_aside.entry(flaw).or_insert_with(|| (0, example())).0 += 1;
    }

    /// The flaw of most samples and an example of it, if what is left is not worth a report.
    pub fn unusable(&self) -> Option<(Flaw, String)> {
        let broken: u64 = self.set_aside.values().map(|(count, _)| count).sum();
        match self.set_aside.iter().max_by_key(|(_, (count, _))| count) {
            Some((&flaw, (_, example))) if broken > self.kept => Some((flaw, example.clone())),
            _ => self.rounding.unusable(self.kept),
        }
    }

    pub fn doubts(&self, subject: Subject) -> Vec<Doubt> {
        let doubts = self.set_aside.iter().map(|(&flaw, &(count, ref example))| {
            let why = match flaw {
                Flaw::GpuClock => "the GPU's clock disagrees with the host's",
                Flaw::Unreadable => "a time is missing or unreadable",
                _ => "the times are impossible",
            };
            let (all, were) = (self.kept + count, if count == 1 { "was" } else { "were" });
            let (some, all) = (grouped(count), subject.counted(all));
            let text = format!("{some} of {all} {were} left out because {why} ({example})");
            Doubt::new(flaw, count, text)
        });
        doubts.chain(self.rounding.doubt(subject)).collect()
    }
}
