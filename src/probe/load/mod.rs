//! Work that the probe does beside the measured launches.

mod bulk;
mod helper;

use std::sync::Arc;

pub use self::bulk::{BulkLoad, bulk_apart};
pub use self::helper::HelperProcess;

use super::gate::Gate;
use super::respawn::{ALLOCATOR_COMMAND, own_command};
use super::thread_group::{Task, ThreadGroup};
use crate::cuda::{CudaResult, DeviceMemory, DevicePtr, Gpu, Kernels, Marker, Stream};
use crate::model::{Failure, Knobs, Load, Nanos, Pacing};
use crate::os::Clock;

const LONG_KERNEL: Nanos = Nanos::millis(5);
/// This size is too large for the driver to serve from a block that it already has.
const ALLOCATION_BYTES: usize = 16 << 20;
const ALLOCATION_PAUSE: Nanos = Nanos::millis(40);

/// Streams that each contain a long kernel and a second that depends on it. The second blocks its
/// hardware queue, and with it any other stream that shares that connection.
pub struct BusyStreams {
    streams: Vec<(Stream, Marker)>,
    kernels: Arc<Kernels>,
}

impl BusyStreams {
    pub fn new(gpu: Gpu, kernels: Arc<Kernels>, count: u16) -> Result<Self, Failure> {
        gpu.bind()?;
        let streams = (0..count).map(|_| Ok((Stream::new(gpu)?, Marker::new(gpu)?)));
        Ok(Self { streams: streams.collect::<CudaResult<_>>()?, kernels })
    }
}

impl Task for BusyStreams {
    fn work(&mut self, gate: &Gate) -> CudaResult<()> {
        while gate.pass() {
            for (stream, marker) in &self.streams {
                self.kernels.spin(stream, LONG_KERNEL)?;
                self.kernels.stamp(stream, DevicePtr::NULL, false)?;
                stream.mark(marker)?;
            }
            self.streams.iter().try_for_each(|(_, marker)| marker.sleep_until_reached())?;
        }
        Ok(())
    }
}

/// The allocating threads that some knobs ask for.
#[derive(Clone, Copy)]
pub struct Allocators {
    pub threads: u16,
    pause: Nanos,
}

impl Allocators {
    pub fn of(knobs: &Knobs) -> Option<Self> {
        match (knobs.experiment.alloc_threads, knobs.load) {
            (0, Load::Alloc) => Some(Self { threads: 1, pause: ALLOCATION_PAUSE }),
            (0, _) => None,
            (threads, _) => Some(Self { threads, pause: Nanos::ZERO }),
        }
    }

    pub fn bytes(self) -> u64 {
        u64::from(self.threads) * ALLOCATION_BYTES as u64
    }

    pub fn start_apart(self, device: u32) -> Result<HelperProcess, Failure> {
        let mut command = own_command(ALLOCATOR_COMMAND);
        command.args([device.to_string(), self.threads.to_string()]);
        Ok(HelperProcess::start(command)?.0)
    }

    pub fn spawn(self, group: &mut ThreadGroup, gpu: Gpu, clock: Clock) -> Result<(), Failure> {
        (0..self.threads).try_for_each(|_| {
            group.spawn("load-alloc", move |_| {
                gpu.bind()?;
                Ok(Allocator { gpu, clock, pause: self.pause })
            })
        })
    }
}

struct Allocator {
    gpu: Gpu,
    clock: Clock,
    pause: Nanos,
}

impl Task for Allocator {
    fn work(&mut self, gate: &Gate) -> CudaResult<()> {
        while gate.pass() {
            drop(DeviceMemory::new(self.gpu, ALLOCATION_BYTES)?);
            gate.wait_until(self.clock.now() + self.pause, Pacing::Sleep, self.clock);
        }
        Ok(())
    }
}

/// The `main` of the process that allocates and frees.
pub fn allocate_apart(device: u32, threads: u16) -> Result<(), Failure> {
    let allocators = Allocators { threads, pause: Nanos::ZERO };
    helper::serve(device, |group, gpu, _| allocators.spawn(group, gpu, Clock::start()))
}
