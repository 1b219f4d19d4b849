//! How long a launch waits because others share its GPU or its host.

use super::Nanos;

/// A launch that waits this long for the GPU, beyond its own work, waited behind a rival.
///
/// Taking the GPU from a busy process and handing it back costs 270 µs on an H100 or H200. A
/// launch that only has to be switched in, after the rival has finished, waits 110 to 140 µs.
pub const BEHIND_A_RIVAL: Nanos = Nanos::micros(250);

/// The shortest turn that a busy process gets: 1,024 µs on a Jetson by its driver's source, and
/// 2.4 ms as measured on an H100. A shorter wait ended because the rival's work did.
pub const SHORTEST_TIME_SLICE: Nanos = Nanos::millis(1);

/// No rival keeps the GPU for longer than this in one turn: twice the longest slice that we know.
pub const LONGEST_TURN: Nanos = Nanos::millis(5);

/// Interrupts and a host's changing speed add up to this much to a launch on a quiet machine, whose
/// p99 we measured at 13 to 28 µs.
pub const HOST_JITTER: Nanos = Nanos::micros(50);
