//! Maps the GPU's timer to the host's clock.

mod calibrator;
mod map;

pub use calibrator::{Calibrator, measure_tick};
pub use map::ClockMap;

use crate::model::Moment;

/// A reading of `%globaltimer`. Its origin is arbitrary, and its unit only about a nanosecond.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct DeviceTime(pub u64);

impl DeviceTime {
    fn since(self, earlier: Self) -> f64 {
        self.0.wrapping_sub(earlier.0) as i64 as f64
    }
}

/// The GPU read its timer at some instant between `sent` and `answered`.
#[derive(Clone, Copy, Debug)]
pub struct Exchange {
    pub sent: Moment,
    pub read: DeviceTime,
    pub answered: Moment,
}
