//! What a loop's own log adds to the model: how to read it, and the named stages of its cycles.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;
use std::sync::{Mutex, PoisonError};

use serde::{Deserialize, Deserializer, Serialize};
use strum::{Display, IntoStaticStr, VariantArray};

use super::{Moment, Nanos};

/// So many of a log's loops are told apart. It is also the number of the one that pools any others.
pub const MOST_LOOPS: usize = 64;

/// What the user said about a log. Whatever is absent is taken from the file.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LogOptions {
    /// The loop's schedule, for a log without times.
    pub period: Option<Nanos>,
    /// The column that holds a cycle's duration.
    pub total: Option<String>,
    /// The column that says when a cycle ran.
    pub time: Option<String>,
    pub unit: Option<TimeUnit>,
    /// The column that tells several loops apart, or `none`.
    pub by: Option<String>,
}

impl LogOptions {
    /// The flags that would set these options, each with its value.
    pub fn flags(&self) -> Vec<(&'static str, String)> {
        let flags = [
            ("--period", self.period.map(|period| format!("{}ms", period.as_f64() / 1e6))),
            ("--total", self.total.clone()),
            ("--time", self.time.clone()),
            ("--unit", self.unit.map(|unit| unit.to_string())),
            ("--by", self.by.clone()),
        ];
        flags.into_iter().filter_map(|(flag, value)| Some((flag, value?))).collect()
    }

    /// For a file that has no use for these options. It is no error: a second file may need them.
    pub fn unused_note(&self) -> Option<String> {
        let flags: Vec<_> = self.flags().into_iter().map(|(flag, _)| flag).collect();
        let note =
            format!("This file states its own times, so {} had no effect.", flags.join(", "));
        (!flags.is_empty()).then_some(note)
    }
}

/// What the times of a log's loop measure.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Measure {
    /// The work of one cycle, as far as anyone knows.
    #[default]
    Work,
    /// A frame's way through a pipeline, which holds several frames at once.
    Latency,
    /// The time from one frame to the next.
    Interval,
}

impl Measure {
    pub fn is_work(&self) -> bool {
        *self == Self::Work
    }
}

/// The discriminant is the power of ten that gives nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, IntoStaticStr, VariantArray)]
pub enum TimeUnit {
    #[strum(to_string = "ns")]
    Nanos = 0,
    #[strum(to_string = "us")]
    Micros = 3,
    #[strum(to_string = "ms")]
    Millis = 6,
    #[strum(to_string = "s")]
    Seconds = 9,
}

impl TimeUnit {
    /// Parses a unit's name in lower case, with "u" for "µ".
    pub fn from_key(key: &str) -> Option<Self> {
        match key {
            "ns" | "nsec" | "nsecs" | "nanos" | "nanosec" | "nanoseconds" => Some(Self::Nanos),
            "us" | "usec" | "usecs" | "micros" | "microsec" | "microseconds" => Some(Self::Micros),
            "ms" | "msec" | "msecs" | "millis" | "millisec" | "milliseconds" => Some(Self::Millis),
            "s" | "sec" | "secs" | "second" | "seconds" => Some(Self::Seconds),
            _ => None,
        }
    }

    /// The nanoseconds in one of it.
    pub fn nanos(self) -> f64 {
        10_f64.powi(self as i32)
    }
}

impl FromStr for TimeUnit {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::from_key(&text.to_lowercase().replace(['µ', 'μ'], "u")).ok_or("give ns, us, ms or s")
    }
}

/// The name of a part of a cycle. It is interned, so that a stall can carry it and stay `Copy`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(transparent)]
pub struct StageName(&'static str);

impl StageName {
    pub fn new(name: &str) -> Self {
        static NAMES: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
        let mut names = NAMES.lock().unwrap_or_else(PoisonError::into_inner);
        let name = names.get(name).copied().unwrap_or_else(|| name.to_owned().leak());
        names.insert(name);
        Self(name)
    }
}

impl<'de> Deserialize<'de> for StageName {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer).map(|name| Self::new(&name))
    }
}

impl fmt::Display for StageName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.0)
    }
}

/// The stages of a batch of cycles, in order of time.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StageTimes {
    /// When each cycle began, as its sample says.
    pub begins: Vec<Moment>,
    /// For each cycle in turn, one time for each of the segment's stages.
    pub times: Vec<Option<Nanos>>,
}

impl StageTimes {
    pub fn cycles(&self) -> impl Iterator<Item = (Moment, &[Option<Nanos>])> {
        let stages = self.times.len().checked_div(self.begins.len()).unwrap_or(0);
        self.begins.iter().copied().zip(self.times.chunks(stages.max(1)))
    }
}
