//! Reads the machine through procfs, sysfs and NVML, and never changes it.

use crate::model::Event;
use crate::os::Clock;

/// Samples the machine on a thread of its own, until dropped. No method waits.
pub struct Monitor {}

impl Monitor {
    /// `app` is the user's own program.
    pub fn start(_clock: Clock, _app: Option<u32>) -> Self {
        Self {}
    }

    /// Sees the probe's events, to learn which process, threads and device are ours.
    pub fn observe(&mut self, _event: &Event) {}

    pub fn watch_closely(&mut self, _wanted: bool) {}

    /// Appends what has been read since the last call.
    pub fn drain(&mut self, _events: &mut Vec<Event>) {}
}
