//! Work that the probe does beside the measured launches.

use std::io::{self, Read, Write};
use std::process::Child;
use std::sync::Arc;

use super::gate::{Gate, GateState};
use super::respawn::{ALLOCATOR_COMMAND, own_command};
use super::thread_group::{Task, ThreadGroup};
use crate::cuda::{CudaResult, DeviceMemory, DevicePtr, Driver, Gpu, Kernels, Marker, Stream};
use crate::model::{Failure, Knobs, Load, Nanos, Pacing};
use crate::os::{self, Clock};

const LONG_KERNEL: Nanos = Nanos::millis(5);
/// Too large for the driver to serve from a block that it already has.
const ALLOCATION_BYTES: usize = 16 << 20;
const ALLOCATION_PAUSE: Nanos = Nanos::millis(40);

/// Streams that each pause a long kernel and one that depends on it. The second blocks the work
/// queue behind it, and with it any other stream that shares that connection.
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

/// A process that allocates and frees, until this is dropped.
pub struct AllocatingProcess(Child);

impl AllocatingProcess {
    pub fn start(device: u32, threads: u16) -> Result<Self, Failure> {
        let failed =
            |error| Failure::input(format!("the allocating process did not start: {error}"));
        let mut command = own_command(ALLOCATOR_COMMAND);
        command.args([device.to_string(), threads.to_string()]);
        let mut process = Self(command.spawn().map_err(failed)?);
        if let Some(ready) = &mut process.0.stdout {
            ready.read_exact(&mut [0]).map_err(failed)?;
        }
        Ok(process)
    }
}

impl Drop for AllocatingProcess {
    fn drop(&mut self) {
        // Waiting closes its standard input first.
        let _ = self.0.wait();
    }
}

/// The `main` of an [`AllocatingProcess`].
pub fn allocate_apart(device: u32, threads: u16) -> Result<(), Failure> {
    os::name_process(c"gpulat-alloc");
    let broken = |error| Failure::output(format!("cannot reach the probe: {error}"));
    let mut ready = os::take_stdout().map_err(broken)?;
    let (gpu, clock) = (Driver::start()?.open(device)?, Clock::start());
    let mut group = ThreadGroup::new(clock, false);
    Allocators { threads, pause: Nanos::ZERO }.spawn(&mut group, gpu, clock)?;
    group.set(GateState::Run);
    ready.write_all(&[1]).map_err(broken)?;
    io::copy(&mut io::stdin(), &mut io::sink()).map(drop).map_err(broken)
}
