//! One measured stream, and the steps of a launch on it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::sequence::LaunchSequence;
use super::vectors::Vectors;
use super::{FirstUses, Resources};
use crate::cuda::{CudaError, CudaResult, Marker, Stream};
use crate::model::{Knobs, Nanos, Wait};
use crate::os::Clock;
use crate::probe::clock::DeviceTime;

pub struct MeasuredStream {
    // The stream is the first field so that it is dropped first: that waits for the work which uses
    // the other fields.
    pub stream: Arc<Stream>,
    pub vectors: Vectors,
    pub sequence: LaunchSequence,
    /// The event that `--wait block` sleeps on.
    marker: Option<Marker>,
    synchronizes: bool,
}

impl MeasuredStream {
    pub fn new(
        resources: &Resources,
        knobs: &Knobs,
        first_uses: &mut FirstUses,
    ) -> CudaResult<Self> {
        let new = || Stream::new(resources.gpu).map(Arc::new);
        let stream = resources.stream.clone().map_or_else(new, Ok)?;
        let vectors = Vectors::new(resources.gpu, &stream, knobs.memory, &resources.problem)?;
        let operands = vectors.operands(&resources.problem);
        let sequence = LaunchSequence::new(resources, &stream, operands, knobs, first_uses)?;
        let marker = (knobs.wait == Wait::Block).then(|| Marker::new(resources.gpu)).transpose()?;
        let synchronizes = knobs.wait == Wait::Sync || vectors.need_sync;
        let measured = Self { stream, vectors, sequence, marker, synchronizes };
        measured.vectors.reset(&measured.stream, &resources.problem)?;
        measured.clear_stamps();
        Ok(measured)
    }

    #[inline]
    pub fn launch(&self, resources: &Resources) -> CudaResult<()> {
        self.vectors.send(&self.stream, &resources.problem)?;
        self.sequence.launch(resources, &self.stream)
    }

    #[inline]
    pub fn request_result(&self) -> CudaResult<()> {
        self.vectors.request_result(&self.stream)?;
        self.marker.as_ref().map_or(Ok(()), |marker| self.stream.mark(marker))
    }

    /// Returns the earliest start and the latest end, once the result is readable.
    #[inline]
    pub fn await_result(&self, clock: Clock) -> CudaResult<(DeviceTime, DeviceTime)> {
        if let Some(marker) = &self.marker {
            marker.sleep_until_reached()?;
        }
        if self.synchronizes {
            self.stream.synchronize()?;
        }
        let (mut start, mut end) = (u64::MAX, 0);
        // The start and the end are written separately, and may arrive in either order.
        for [start_word, end_word] in self.sequence.stamps.as_chunks().0 {
            end = end.max(poll(end_word, &self.stream, clock)?);
            start = start.min(poll(start_word, &self.stream, clock)?);
        }
        self.vectors.touch_result();
        Ok((DeviceTime(start), DeviceTime(end)))
    }

    #[inline]
    pub fn clear_stamps(&self) {
        self.sequence.stamps.iter().for_each(|word| word.store(0, Ordering::Release));
    }
}

/// Spins until work on `stream` has written `word`. A kernel that faults writes nothing, so a long
/// wait also asks the driver for errors.
#[inline]
pub fn poll(word: &AtomicU64, stream: &Stream, clock: Clock) -> CudaResult<u64> {
    const SPINS_PER_CLOCK_READ: u32 = 100_000;
    const QUERY_AFTER: Nanos = Nanos::millis(5);
    const UNKNOWN_ERROR: u32 = 999;

    let mut asked = None;
    let mut finished = false;
    loop {
        for _ in 0..SPINS_PER_CLOCK_READ {
            let value = word.load(Ordering::Acquire);
            if value != 0 {
                return Ok(value);
            }
        }
        let now = clock.now();
        if now - *asked.get_or_insert(now) > QUERY_AFTER {
            if finished {
                return Err(CudaError {
                    call: "a kernel that left no time stamp",
                    code: UNKNOWN_ERROR,
                });
            }
            finished = stream.is_idle()?;
            asked = Some(now);
        }
    }
}
