//! What a loop does apart from stalling: its levels, speeds and pauses.

use serde::Serialize;

use super::SegmentReport;
use crate::model::text::listed;
use crate::model::{Measure, Moment, Nanos, Subject};

/// How the median moved, from the start to where it lay furthest from that.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Shift {
    #[serde(rename = "before_ns")]
    pub before: Nanos,
    #[serde(rename = "after_ns")]
    pub after: Nanos,
    /// About when, if it moved at once rather than gradually.
    #[serde(rename = "step_at_ns")]
    pub step_at: Option<Moment>,
    /// When it was last at the first level.
    #[serde(rename = "began_at_ns")]
    pub began_at: Moment,
    /// When it reached the new level. Absent for a drift that goes on.
    #[serde(rename = "settled_at_ns")]
    pub settled_at: Option<Moment>,
    /// It had not gone back by the end.
    pub lasted: bool,
    /// How often it went from the first level to the other.
    pub times: u32,
}

/// Slow cycles that went on for too long to be stalls.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct SlowSpell {
    #[serde(rename = "at_ns")]
    pub at: Moment,
    #[serde(rename = "duration_ns")]
    pub duration: Nanos,
    /// The usual cycle before it, and during it.
    #[serde(rename = "before_ns")]
    pub before: Nanos,
    #[serde(rename = "during_ns")]
    pub during: Nanos,
    /// How many spells there were in all.
    pub count: u64,
}

/// One speed of a loop that has several.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Mode {
    #[serde(rename = "p50_ns")]
    pub p50: Nanos,
    /// Of all cycles, from 0 to 1.
    pub share: f64,
}

/// Most cycles that follow a pause are stalls, and few others are.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct AfterPauses {
    pub pauses: u64,
    /// The pauses that a stall followed.
    pub slow: u64,
    /// The means of those pauses, and of the cycles after them.
    #[serde(rename = "pause_ns")]
    pub pause: Nanos,
    #[serde(rename = "length_ns")]
    pub length: Nanos,
    #[serde(rename = "time_lost_ns")]
    pub time_lost: Nanos,
}

/// A long time without cycles.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Hole {
    #[serde(rename = "at_ns")]
    pub at: Moment,
    #[serde(rename = "length_ns")]
    pub length: Nanos,
}

/// The lengths of the cycles over time, coarsely.
#[derive(Clone, Debug, PartialEq)]
pub struct CycleChart {
    pub from: Moment,
    pub to: Moment,
    /// The lengths at the middle of the lowest row and of the highest.
    pub low: Nanos,
    pub high: Nanos,
    /// Each from the lowest row up.
    pub columns: Vec<[Cell; Self::ROWS]>,
}

/// How many of a column's cycles fall into one row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cell {
    Empty,
    Few,
    Some,
    /// Some are too long for the chart.
    Above,
    Many,
}

impl CycleChart {
    pub const ROWS: usize = 7;

    /// The nearest, for a length outside the chart.
    pub fn row(&self, length: Nanos) -> usize {
        let share = (length - self.low).as_f64() / (self.high - self.low).as_f64();
        ((share * (Self::ROWS - 1) as f64).round() as usize).min(Self::ROWS - 1)
    }
}

/// The sentences have no full stop, so that the verdict can join them.
impl SegmentReport {
    pub fn shift_in_words(&self) -> Option<String> {
        let shift @ Shift { before, after, .. } = self.shift?;
        let when = match (shift.step_at, shift.settled_at) {
            (Some(at), _) => format!("at about {}", self.about(at)),
            (_, Some(at)) if shift.began_at - self.start < (at - self.start) / 2 => {
                format!("by about {}", self.about(at))
            }
            (_, Some(at)) => {
                format!("between {} and {}", self.about(shift.began_at), self.about(at))
            }
            (None, None) => "over time".to_owned(),
        };
        let later = match shift.times {
            2.. => format!(", and did so {} times in all", shift.times),
            _ if shift.lasted => String::new(),
            _ => ", and later went back".to_owned(),
        };
        if self.measure == Measure::Interval {
            let verb = if after > before { "fell" } else { "rose" };
            let [before, after] = [before, after].map(|interval| 1.0 / interval.as_secs_f64());
            return Some(format!(
                "The rate {verb} from {before:.1} Hz to {after:.1} Hz {when}{later}"
            ));
        }
        let (noun, verb) = (self.subject.noun(), if after > before { "rose" } else { "fell" });
        Some(format!("The usual {noun} {verb} from {before} to {after} {when}{later}"))
    }

    /// Absent too where the speeds are only the levels before and after a shift.
    pub fn modes_in_words(&self) -> Option<String> {
        let beyond_two = self.modes.len().checked_sub(2).filter(|_| self.shift.is_none())?;
        let count = ["two", "three"].get(beyond_two).unwrap_or(&"four");
        let one = |mode: &Mode| format!("{} ({:.0}%)", mode.p50, mode.share * 100.0);
        Some(format!(
            "The cycles have {count} speeds: about {}",
            listed(self.modes.iter().map(one))
        ))
    }

    /// Whether the cycles of a slow speed were also counted as stalls.
    pub fn stalls_are_a_speed(&self) -> bool {
        let slow = 1.0 - self.modes.first().map_or(1.0, |fastest| fastest.share);
        slow > 0.0
            && self.shift.is_none()
            && self.stalls.count as f64 > slow * self.samples as f64 / 4.0
    }

    pub fn slow_spell_in_words(&self) -> Option<String> {
        let SlowSpell { at, duration, before, during, count } = self.slow_spell?;
        let (from, to) = (self.about(at), self.about(at + duration));
        let others = if count > 1 {
            format!(", in the worst of {count} slow spells")
        } else {
            String::new()
        };
        Some(format!("From {from} to {to} the cycles took {during} instead of {before}{others}"))
    }

    pub fn hole_in_words(&self) -> Option<String> {
        let Hole { at, length } = self.hole?;
        Some(format!("There is no {} for {length} from {} on", self.subject.noun(), self.about(at)))
    }

    /// What the figures do not tell of the levels.
    pub fn notes_on_levels(&self) -> impl Iterator<Item = String> {
        let mixed = "The percentiles mix these levels. A stall is judged by the level around it.";
        let period = self.paces.first().and_then(|first| first.pace.period);
        let lost = period.zip(self.absent).map(|(period, count)| period.scaled(count as f64));
        let is_outage = self.hole.is_some_and(|hole| lost > Some(hole.length / 2));
        let counted = if is_outage && self.subject == Subject::Log {
            "A log cannot tell a planned pause from an outage, so the frames that fell due in it \
             count as misses. To mark a planned one, start the frame numbers again after it, or \
             read each part with --from and --to."
        } else {
            "That is no stall, but the rate and the share of time lost include it."
        };
        let speeds =
            "Unless they do different work, the clocks may be changing: pin them, and compare.";
        let modes = self
            .modes_in_words()
            .filter(|_| self.periods.is_empty() && self.after_pauses.is_none());
        let notes =
            [(self.shift_in_words(), mixed), (modes, speeds), (self.hole_in_words(), counted)];
        notes.into_iter().filter_map(|(fact, remark)| Some(format!("{}. {remark}", fact?)))
    }

    /// A moment that is known only roughly.
    pub fn about(&self, at: Moment) -> String {
        if self.untimed {
            self.when(at)
        } else {
            format!("{:.1} s", at.since_start().as_secs_f64())
        }
    }
}
