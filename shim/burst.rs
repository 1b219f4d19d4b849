//! A burst while it grows.

use crate::driver::Handle;
use crate::guard;
use crate::streams::Streams;
use crate::wire::{Burst, Call};

#[derive(Default)]
pub struct OpenBurst {
    pub is_open: bool,
    /// Its thread has waited for something else, so the next launch opens another burst.
    pub interrupted: bool,
    /// How often the thread has paused between its launches.
    pub pauses: u32,
    pub record: Burst,
    pub streams: Streams,
    streams_destroyed: usize,
}

impl OpenBurst {
    #[inline]
    pub fn open(&mut self, record: Burst) {
        self.record = Burst { number: self.record.number.wrapping_add(1), ..record };
        (self.is_open, self.interrupted, self.pauses) = (true, false, 0);
        self.streams.clear();
        self.streams_destroyed = guard::streams_destroyed();
    }

    #[inline]
    pub fn add(&mut self, call: Call, function: Handle, returned: i64) {
        if self.size() == 0 {
            self.record.first_returned = returned;
        }
        let record = &mut self.record;
        if call == Call::GraphLaunch {
            record.graph_launches = record.graph_launches.saturating_add(1);
        } else {
            record.launches = record.launches.saturating_add(1);
            if record.first_function == 0 {
                record.first_function = function as u64;
            }
        }
        let mixed = record.hash.rotate_left(23) ^ function as u64;
        record.hash = mixed.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        (record.returned, record.end_marks) = (returned, 0);
    }

    #[inline]
    pub fn size(&self) -> u32 {
        self.record.launches.saturating_add(self.record.graph_launches)
    }

    #[inline]
    pub fn lacks_end_marks(&self) -> bool {
        self.is_open && self.record.flags & Burst::MARKED != 0 && self.record.end_marks == 0
    }

    pub fn streams_are_alive(&self) -> bool {
        !guard::any_stream_destroyed(self.streams_destroyed, |stream| self.streams.contains(stream))
    }
}
