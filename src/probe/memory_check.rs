//! Refuses knobs that would use up the memory of a machine that has other work to do.

use super::load::Allocators;
use crate::cuda::Cublas;
use crate::model::{Failure, Kernel, Knobs, Memory};

pub struct AvailableMemory {
    pub gpu_bytes: u64,
    pub host_bytes: Option<u64>,
    /// Whether the GPU takes its memory from the host's, as on a Jetson.
    pub shared: bool,
}

/// Roughly how much memory the driver keeps for each node of an instantiated graph.
const NODE_BYTES: f64 = 8_192.0;

/// `has_matrix` says that the matrix of this size is on the device already.
pub fn check(knobs: &Knobs, has_matrix: bool, available: &AvailableMemory) -> Result<(), Failure> {
    let (rows, columns) = (f64::from(knobs.size.rows), f64::from(knobs.size.columns));
    let streams = f64::from(knobs.threads) * f64::from(knobs.measured_streams());
    let vectors = (rows + columns) * 4.0;
    let graphs = streams * f64::from(knobs.graph) * NODE_BYTES;
    let matrix = if has_matrix { 0.0 } else { rows * columns * 4.0 };
    let handles = if knobs.kernel == Kernel::Cublas { knobs.threads.into() } else { 0 };
    let others = handles * Cublas::BYTES + Allocators::of(knobs).map_or(0, |load| load.bytes());
    let on_gpu = matrix + streams * vectors + graphs + others as f64;
    // The reference, a copy to check it against for each thread, and the streams' own vectors.
    let host_streams = if knobs.memory == Memory::Device { 0.0 } else { streams };
    let on_host = (1.0 + f64::from(knobs.threads) + host_streams) * vectors + graphs;

    // Running out of host memory ends other programs, so half of it is left alone.
    let host = available.host_bytes.map_or(f64::INFINITY, |bytes| bytes as f64 / 2.0);
    let gpu = available.gpu_bytes as f64 * 0.9;
    let limits = match (available.shared, available.host_bytes) {
        // With shared memory the driver's figure leaves out the page cache, which can be freed.
        (true, Some(_)) => vec![(on_gpu + on_host, host, "the memory that CPU and GPU share")],
        (true, None) => vec![(on_gpu + on_host, gpu / 2.0, "the memory that CPU and GPU share")],
        (false, _) => vec![(on_gpu, gpu, "GPU memory"), (on_host, host, "host memory")],
    };
    match limits.into_iter().find(|(needed, spare, _)| needed > spare) {
        None => Ok(()),
        Some((needed, spare, what)) => Err(Failure::input(format!(
            "these knobs need {} of {what}, and only {} can be spared. Use a \
             smaller --size than {}, or fewer streams, threads or graph nodes",
            bytesize::ByteSize(needed as u64),
            bytesize::ByteSize(spare as u64),
            knobs.size
        ))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shared_memory_is_spared_where_a_card_of_the_same_size_is_not() {
        let knobs = Knobs { size: "36000x36000".parse().unwrap(), ..Knobs::default() };
        let available =
            |shared| AvailableMemory { gpu_bytes: 7 << 30, host_bytes: Some(7 << 30), shared };
        assert_eq!(check(&knobs, false, &available(false)), Ok(()));
        assert!(check(&knobs, false, &available(true)).unwrap_err().message.contains("share"));
        assert_eq!(check(&knobs, true, &available(true)), Ok(()));
    }
}
