//! Keeps a storm of incidents from wearing out the disk.

use crate::model::{Moment, Nanos};

/// So many incidents may follow one another at once.
const BURST: i64 = 5;
/// After the burst, one is saved in each such time.
const INTERVAL: Nanos = Nanos::secs(300);
/// An incident this many times worse than the last one saved is saved regardless.
const MUCH_WORSE: f64 = 1.5;

/// A token bucket, kept as the time at which it will be full again.
#[derive(Default)]
pub struct RateLimit {
    full_at: Moment,
    /// The size of the last incident that was saved.
    last_size: Nanos,
}

impl RateLimit {
    pub fn would_admit(&self, now: Moment, size: Nanos) -> bool {
        self.has_token(now) || size > self.last_size.scaled(MUCH_WORSE)
    }

    pub fn admit(&mut self, now: Moment, size: Nanos) -> bool {
        let admitted = self.would_admit(now, size);
        if self.has_token(now) {
            self.full_at = self.full_at.max(now) + INTERVAL;
        }
        if admitted {
            self.last_size = size;
        }
        admitted
    }

    fn has_token(&self, now: Moment) -> bool {
        self.full_at - now <= INTERVAL * (BURST - 1)
    }
}
