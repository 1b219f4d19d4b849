//! What an event costs on this machine. Where events are dear, the shim uses fewer.

use core::sync::atomic::AtomicI64;
use core::sync::atomic::Ordering::Relaxed;

use crate::sys::MICROSECOND;

/// The rates of marks were chosen on GPUs where recording one takes less than this.
const CHEAP: i64 = 12 * MICROSECOND;
/// Even the dearest events are used now and then, so that some cycles have the GPU's times.
const DEAREST: i64 = 256;

static COST: AtomicI64 = AtomicI64::new(0);

/// The estimate rises slowly and falls at once, so a thread that is preempted does not spoil it.
pub fn note(took: i64) {
    let cost = COST.load(Relaxed);
    COST.store(took.min(cost + cost / 2 + CHEAP / 4), Relaxed);
}

/// How many cheap events one is worth here.
#[inline]
pub fn dearness() -> i64 {
    (COST.load(Relaxed) / CHEAP).clamp(1, DEAREST)
}
