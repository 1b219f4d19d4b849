//! Measures how long recording an event takes on this machine. Where it is slow, the shim uses
//! fewer.

use core::sync::atomic::AtomicI64;
use core::sync::atomic::Ordering::Relaxed;

use crate::sys::MICROSECOND;

/// The rates of marks were chosen on GPUs where recording one takes less than this.
const CHEAP: i64 = 12 * MICROSECOND;
/// The cost factor is capped, so that some cycles have GPU times however slow events are.
const MAX_FACTOR: i64 = 256;

static COST: AtomicI64 = AtomicI64::new(0);

/// The estimate rises slowly and falls at once, so a thread that is preempted does not spoil it.
pub fn note(took: i64) {
    let cost = COST.load(Relaxed);
    COST.store(took.min(cost + cost / 2 + CHEAP / 4), Relaxed);
}

/// How many times slower than `CHEAP` an event is here. Marks become rarer by this factor.
#[inline]
pub fn cost_factor() -> i64 {
    (COST.load(Relaxed) / CHEAP).clamp(1, MAX_FACTOR)
}
