//! When to draw: at once after a key, and otherwise no faster than a slow link can carry.

use std::time::{Duration, Instant};

/// At 120x40 this makes 16 KB/s, which leaves room for the frames that keys cause.
const BYTES_A_SECOND_FOR_A_CELL: f64 = 16_000.0 / (120.0 * 40.0);
/// Keys that are held down share frames.
const SHORTEST_FRAME: Duration = Duration::from_millis(16);

pub struct FramePacer {
    /// Whether to limit the bytes a second, which `--fps` turns off.
    limited: bool,
    last_frame: Instant,
    /// When the link will have carried the last frame.
    link_free: Instant,
    /// When the next frame is due, if anything has changed.
    due: Option<Instant>,
}

impl FramePacer {
    pub fn new(limited: bool, now: Instant) -> Self {
        Self { limited, last_frame: now, link_free: now, due: Some(now) }
    }

    pub fn due(&self) -> Option<Instant> {
        self.due
    }

    /// The user is waiting to see something.
    pub fn soon(&mut self) {
        self.due = Some(self.last_frame + SHORTEST_FRAME);
    }

    /// There is new data.
    pub fn when_affordable(&mut self) {
        self.due.get_or_insert(self.link_free);
    }

    pub fn drew(&mut self, bytes: usize, cells: usize, now: Instant) {
        let rate = BYTES_A_SECOND_FOR_A_CELL * cells.max(120 * 40) as f64;
        let takes = Duration::from_secs_f64(if self.limited { bytes as f64 / rate } else { 0.0 });
        *self = Self { last_frame: now, link_free: now + takes, due: None, ..*self };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_frame_delays_new_data_but_not_a_key() {
        let now = Instant::now();
        let mut pacer = FramePacer::new(true, now);
        pacer.drew(8_000, 120 * 40, now);
        assert_eq!(pacer.due(), None);
        pacer.when_affordable();
        assert_eq!((pacer.due().unwrap() - now).as_secs_f32(), 0.5);
        pacer.soon();
        pacer.when_affordable();
        assert_eq!(pacer.due(), Some(now + SHORTEST_FRAME));
    }
}
