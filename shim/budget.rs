//! Limits how often the shim does something that costs the program time.

/// The size of the bucket. A slow loop builds up tokens, so that it can use several in one cycle.
const CAPACITY: i64 = 16;

/// A token bucket that gains one token in each `EVERY` nanoseconds. It starts full.
#[derive(Default)]
pub struct Budget<const EVERY: i64> {
    next: i64,
}

impl<const EVERY: i64> Budget<EVERY> {
    #[inline]
    pub fn take(&mut self, now: i64) -> bool {
        self.take_if_it_leaves(0, now)
    }

    /// Takes a token only while the bucket is at least half full, which keeps the rest for `take`.
    #[inline]
    pub fn take_spare(&mut self, now: i64) -> bool {
        self.take_if_it_leaves(CAPACITY / 2, now)
    }

    /// Raises the price of the latest `take` from one token to `tokens`.
    #[inline]
    pub fn weigh(&mut self, tokens: i64) {
        self.next += (tokens - 1) * EVERY;
    }

    #[inline]
    fn take_if_it_leaves(&mut self, tokens: i64, now: i64) -> bool {
        let has_one = now + CAPACITY * EVERY >= self.next + tokens * EVERY;
        if has_one {
            // The clock's low bits vary the step at random. With a fixed step, the same one of
            // several alternating calls could get every token.
            self.next = self.next.max(now) + EVERY * 3 / 4 + ((now >> 2) & 255) * EVERY / 512;
        }
        has_one
    }
}
