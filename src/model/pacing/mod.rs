//! When launches are due. The probe and the simulator follow the same rules.

mod governor;
mod pacer;

pub use governor::Governor;
pub use pacer::Pacer;

use super::Nanos;

/// A rest is reported in gaps of this length, so that the screen's time moves on during it.
pub const REST_REPORTED_EVERY: Nanos = Nanos::millis(250);
