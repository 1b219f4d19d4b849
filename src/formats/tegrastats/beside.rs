//! Puts the readings on the clock of a run.

use std::ops::Range;
use std::sync::Arc;

use jiff::Timestamp;
use jiff::tz::{Offset, TimeZone};

use super::readings::Readings;
use crate::model::system::{Pairing, SystemEvent};
use crate::model::{Event, Moment, Nanos};

const DAY: Nanos = Nanos::secs(86_400);
/// Every time zone is a multiple of this from UTC, and at most so many.
const ZONE_STEP: Nanos = Nanos::secs(15 * 60);
const ZONE_STEPS: i64 = 14 * 4;
/// A reading's time is known no better than this.
const SLACK: Nanos = Nanos::secs(1);
/// Readings that cover this share of a run speak for all of it.
const COVERING: f64 = 0.8;

/// What the times of a run count from.
#[derive(Clone, Copy)]
pub enum RunClock {
    /// 1970 in UTC.
    Unix,
    /// 1970 in the board's own time zone.
    Local,
    Midnight,
}

pub struct Beside {
    readings: Readings,
    /// Leads from the board's clock to the run's.
    offset: Option<Nanos>,
    /// Whether both have times of day, whether or not they overlap.
    is_comparable: bool,
    /// The readings that were sent.
    sent: Range<usize>,
    /// The time zone that the board was taken to have, as seconds from UTC.
    zone: Option<Nanos>,
}

impl Beside {
    pub fn new(readings: Readings) -> Self {
        Self { readings, offset: None, is_comparable: false, sent: 0..0, zone: None }
    }

    /// `run` is as much of the run as is known so far, and `origin` is taken off its times.
    pub fn align(&mut self, clock: RunClock, run: Range<Nanos>, origin: Nanos) {
        let times = || self.readings.points.iter().filter_map(|point| point.line.at);
        let Some((first, last)) = times().next().zip(times().next_back()) else { return };
        let overlap = |ahead: Nanos| {
            (last - ahead + SLACK).min(run.end) - (first - ahead - SLACK).max(run.start)
        };
        let overlaps = |ahead: &Nanos| overlap(*ahead) >= Nanos::ZERO;
        // How far the board's clock is ahead of the run's.
        let ahead = match clock {
            RunClock::Local => Nanos::ZERO,
            RunClock::Midnight => {
                let day = DAY * first.0.div_euclid(DAY.0);
                [day, day + DAY, day - DAY].into_iter().find(overlaps).unwrap_or(day)
            }
            RunClock::Unix => {
                let instant = Timestamp::from_nanosecond(run.start.0.into()).unwrap_or_default();
                let here = Nanos::secs(TimeZone::system().to_offset(instant).seconds().into());
                let shorter = (run.end - run.start).min(last - first);
                let zones = (-ZONE_STEPS..=ZONE_STEPS).map(|steps| ZONE_STEP * steps);
                let fitting: Vec<_> =
                    zones.filter(|&zone| overlap(zone) >= shorter.scaled(COVERING)).collect();
                let only = fitting.first().copied().filter(|_| fitting.len() == 1);
                let zone = [here, Nanos::ZERO].into_iter().find(overlaps).or(only).unwrap_or(here);
                self.zone = Some(zone);
                zone
            }
        };
        let is_early = |at: Option<Nanos>| at.is_none_or(|at| at - ahead < run.start - SLACK);
        let early = self.readings.points.iter().take_while(|point| is_early(point.line.at)).count();
        (self.offset, self.is_comparable) = (Some(Nanos::ZERO - ahead - origin), true);
        self.sent = early..early;
    }

    /// The next reading, if it is not later than `moment`.
    #[inline]
    pub fn next_until(&mut self, moment: Moment) -> Option<Event> {
        loop {
            let point = self.readings.points.get(self.sent.end)?;
            let at = point.line.at.zip(self.offset).map(|(at, offset)| Moment::START + at + offset);
            if self.offset.is_none() || at > Some(moment) {
                return None;
            }
            self.sent.end += 1;
            if let Some(at) = at {
                return Some(Event::System(SystemEvent::Reading(Box::new(point.reading(at)))));
            }
        }
    }

    /// The summary for a run of this length, and what the user should know about it.
    pub fn finish(self, length: Nanos) -> Vec<Event> {
        let all = 0..self.readings.points.len();
        let covered = self.readings.covered(if self.sent.is_empty() {
            all.clone()
        } else {
            self.sent.clone()
        });
        let (mut summary, warning) = match (self.sent.is_empty(), self.is_comparable) {
            (false, _) => {
                (self.readings.summary(self.sent.clone(), Pairing::ByTime, self.offset), None)
            }
            (true, true) => {
                let text = "The readings of tegrastats are from another time than the run, so no \
                            finding rests on them. If the board's time zone is not this machine's, \
                            set TZ to it.";
                (self.readings.summary(all, Pairing::AnotherTime, None), Some(text.to_owned()))
            }
            (true, false) => {
                let is_stamped = self.readings.points.iter().any(|point| point.line.at.is_some());
                let lacking = if is_stamped {
                    "The run has no times of day"
                } else {
                    "The lines have no times"
                };
                let text = format!(
                    "The readings of tegrastats cannot be aligned with the run. {lacking}, so only \
                     what holds for all readings is used."
                );
                (self.readings.summary(all, Pairing::WholeRun, None), Some(text))
            }
        };
        let mut warnings = Vec::from_iter(warning.into_iter().chain(self.readings.warning()));
        let covered =
            covered.or(summary.duration).filter(|_| summary.pairing != Pairing::AnotherTime);
        if let Some(covered) = covered.filter(|&it| it + SLACK * 2 < length.scaled(COVERING)) {
            warnings.push(format!(
                "The readings of tegrastats cover only {covered} of the run's {length}."
            ));
            summary.pairing = if summary.pairing == Pairing::ByTime {
                Pairing::Partly
            } else {
                Pairing::TooShort
            };
        }
        if let Some(zone) =
            self.zone.filter(|&it| summary.is_on_the_runs_clock() && it != Nanos::ZERO)
        {
            let offset = Offset::from_seconds((zone.0 / SLACK.0) as i32).unwrap_or(Offset::UTC);
            warnings.push(format!(
                "tegrastats prints no time zone, and was taken to be at UTC{offset}. If that is \
                 wrong, set TZ to the board's."
            ));
        }
        let warnings = warnings.into_iter().map(|text| Event::Warning { text });
        [Event::Tegrastats(Arc::new(summary))].into_iter().chain(warnings).collect()
    }
}
