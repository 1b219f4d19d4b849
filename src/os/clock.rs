//! The host clock of a run.

use std::fmt;
use std::num::ParseIntError;
use std::str::FromStr;
use std::time::{SystemTime, UNIX_EPOCH};

use rustix::time::{ClockId, clock_gettime};

use crate::model::{Moment, Nanos};

/// `CLOCK_MONOTONIC_RAW`, which NTP does not slew, counted from the run's start. Every process
/// that holds a copy reads the same time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Clock {
    origin: i64,
}

impl Clock {
    pub fn start() -> Self {
        Self { origin: raw_nanos() }
    }

    #[inline]
    pub fn now(self) -> Moment {
        Moment(raw_nanos() - self.origin)
    }

    /// For a reading of `CLOCK_MONOTONIC_RAW` that another process took.
    pub fn moment_at(self, raw_nanos: i64) -> Moment {
        Moment(raw_nanos.saturating_sub(self.origin))
    }

    /// The wall-clock time of [`Moment::START`].
    pub fn started_unix_ns(self) -> Option<i64> {
        let wall = Nanos::from(SystemTime::now().duration_since(UNIX_EPOCH).ok()?);
        Some((wall - self.now().since_start()).0)
    }
}

/// The form in which a clock is handed to another process.
impl fmt::Display for Clock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.origin.fmt(f)
    }
}

impl FromStr for Clock {
    type Err = ParseIntError;

    fn from_str(text: &str) -> Result<Self, ParseIntError> {
        text.parse().map(|origin| Self { origin })
    }
}

#[inline]
fn raw_nanos() -> i64 {
    let time = clock_gettime(ClockId::MonotonicRaw);
    time.tv_sec * 1_000_000_000 + time.tv_nsec
}
