//! How long the probe's own work can delay one of its launches. Only a longer wait shows a rival.

use super::{Knobs, Load, Memory, Nanos};

// Each allowance is several times what an H100 takes, so that it holds on a small board too.
const PER_LAUNCH: Nanos = Nanos::micros(10);
const PER_COPY: Nanos = Nanos::micros(30);
const PER_FLOAT_COPIED: Nanos = Nanos(4);
const PER_NODE_IN_QUEUE: Nanos = Nanos(100);
const PER_NODE_IN_CALL: Nanos = Nanos::micros(1);
/// After a gap this long the GPU's clocks may have dropped, and it takes this long to wake.
const LONG_GAP: Nanos = Nanos::millis(20);
const WAKING: Nanos = Nanos::micros(600);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OwnWait {
    /// The bound on `queue`.
    pub queue: Nanos,
    /// The bound on `launch`. Absent beside our allocating thread, which blocks the call.
    pub launch: Option<Nanos>,
}

impl OwnWait {
    /// For the launch at `slot` in its round, where one launch's kernels run for `exec`. Absent
    /// when the knobs add a load whose delay has no bound.
    pub fn of(knobs: &Knobs, slot: u16, exec: Nanos) -> Option<Self> {
        let experiment = &knobs.experiment;
        if knobs.load == Load::Streams || experiment.alloc_threads > 0 || experiment.bulk.is_some()
        {
            return None;
        }
        // The matrix stays on the GPU in every mode: only the two vectors move.
        let floats = i64::from(knobs.size.rows) + i64::from(knobs.size.columns);
        let copies = match knobs.memory {
            Memory::Device => Nanos::ZERO,
            _ => PER_COPY + PER_FLOAT_COPIED * floats,
        };
        let nodes = i64::from(knobs.graph);
        let overhead = PER_LAUNCH + copies + PER_NODE_IN_QUEUE * nodes;
        let ahead = (i64::from(knobs.threads) - 1) * i64::from(knobs.streams) + i64::from(slot);
        let waking = if knobs.idle_gap() >= LONG_GAP { WAKING } else { Nanos::ZERO };
        let queue = (exec + overhead) * ahead + overhead + waking;
        let launch = (knobs.load != Load::Alloc).then(|| queue + PER_NODE_IN_CALL * nodes);
        Some(Self { queue, launch })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Size;

    #[test]
    fn a_large_matrix_is_not_copied_and_so_hides_no_time_slice() {
        let size = Size { rows: 1_024, columns: 1_024 };
        let knobs = Knobs { memory: Memory::Pinned, size, ..Knobs::default() };
        assert!(OwnWait::of(&knobs, 0, Nanos::micros(5)).unwrap().queue < Nanos::micros(100));
    }

    #[test]
    fn a_launch_may_wait_for_the_streams_before_it() {
        let knobs = Knobs { streams: 8, ..Knobs::default() };
        let queue = |slot| OwnWait::of(&knobs, slot, Nanos::micros(105)).unwrap().queue;
        assert!(queue(0) < Nanos::micros(20) && queue(7) > Nanos::micros(7 * 105));
    }
}
