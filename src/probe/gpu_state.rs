//! One GPU, and what is kept of it from one segment to the next.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;

use super::clock::{ClockMap, measure_tick};
use super::memory_check::{self, AvailableMemory};
use super::parent::announce;
use super::workload::{FirstUses, Problem};
use crate::cuda::{Cublas, DeviceMemory, DevicePtr, Driver, Gpu, Kernels, Operands, Stream};
use crate::model::pacing::Governor;
use crate::model::{ColdStep, Device, Failure, Knobs, Load, Memory, Moment, Wait};
use crate::os;

pub struct GpuState {
    pub gpu: Gpu,
    pub device: Device,
    pub kernels: Arc<Kernels>,
    pub clock_map: ClockMap,
    /// When its clock was first calibrated.
    pub calibrated_since: Option<Moment>,
    /// The state of `--rate auto` as the latest segment left it, so that the next need not ramp up
    /// again.
    pub governor: Governor,
    problem: Option<Arc<Problem>>,
}

impl GpuState {
    pub fn open(driver: Driver, index: u32, first_uses: &mut FirstUses) -> Result<Self, Failure> {
        let gpu = first_uses.once(ColdStep::CONTEXT, || driver.open(index))?;
        let kernels = Arc::new(first_uses.step(ColdStep::MODULE, || Kernels::load(gpu))?);
        let stream = Stream::new(gpu)?;
        let scratch = first_uses.step(ColdStep::ALLOCATION, || DeviceMemory::new(gpu, 4_096))?;
        first_uses.step(ColdStep::COPY, || {
            stream
                .copy_in(scratch.address, &[AtomicU32::new(0)])
                .and_then(|()| stream.synchronize())
        })?;
        first_uses.step(ColdStep::LAUNCH, || {
            kernels.stamp(&stream, DevicePtr::NULL, false).and_then(|()| stream.synchronize())
        })?;
        Ok(Self {
            gpu,
            device: gpu.describe(),
            clock_map: ClockMap::new(measure_tick(gpu, &kernels, &stream)?),
            kernels,
            calibrated_since: None,
            governor: Governor::default(),
            problem: None,
        })
    }

    /// Checks that the knobs can be applied here, and returns the problem of their size.
    pub fn prepare(
        &mut self,
        knobs: &Knobs,
        first_uses: &mut FirstUses,
    ) -> Result<Arc<Problem>, Failure> {
        announce("uploading the matrix");
        self.gpu.bind()?;
        if knobs.memory == Memory::Managed && !self.gpu.has_managed_memory() {
            return Err(Failure::input("this GPU has no managed memory. Use another memory mode"));
        }
        let kept = self.problem.take().filter(|problem| problem.size == knobs.size);
        let available = AvailableMemory {
            gpu_bytes: self.gpu.free_bytes()?,
            host_bytes: os::available_memory(),
            shared: self.device.integrated != Some(false),
        };
        self.problem.clone_from(&kept);
        memory_check::check(knobs, kept.is_some(), &available)?;
        let problem = match kept {
            Some(problem) => problem,
            None => Arc::new(Problem::new(self.gpu, &Stream::new(self.gpu)?, knobs.size)?),
        };
        if knobs.experiment.cold_steps {
            self.time_cublas(&problem, first_uses)?;
        }
        Ok(Arc::clone(self.problem.insert(problem)))
    }

    /// Notes for the report, where a knob does not work here as its name suggests.
    pub fn notes(&self, knobs: &Knobs) -> Vec<String> {
        let polls = knobs.wait == Wait::Poll;
        let notes = [
            (
                polls && matches!(knobs.memory, Memory::Pinned | Memory::Pageable),
                "A copy leaves no stamp to poll, so the wait spins in the driver.",
            ),
            (
                polls && knobs.memory == Memory::Managed && !self.gpu.shares_managed_memory(),
                "Here the CPU may touch managed memory only after a stream sync, so each wait has one.",
            ),
            (
                knobs.load == Load::Streams && knobs.streams == 1,
                "The streams load runs on all streams but the measured one: add streams to see it.",
            ),
        ];
        notes.into_iter().filter(|(applies, _)| *applies).map(|(_, note)| note.to_owned()).collect()
    }

    fn time_cublas(&self, problem: &Problem, first_uses: &mut FirstUses) -> Result<(), Failure> {
        // Without cuBLAS these two steps are absent, and the others still tell something.
        let Ok(cublas) = first_uses.step(ColdStep::CUBLAS_HANDLE, || Cublas::new(self.gpu)) else {
            return Ok(());
        };
        let (stream, size) = (Stream::new(self.gpu)?, problem.size);
        let x = DeviceMemory::new(self.gpu, size_of_val(problem.x.as_slice()))?;
        let y = DeviceMemory::new(self.gpu, size.rows as usize * size_of::<f32>())?;
        stream.copy_in(x.address, &problem.x)?;
        let (a, x, y) = (problem.matrix.address, x.address, y.address);
        let operands = Operands { a, x, y, size, host_reads: false };
        first_uses.step(ColdStep::CUBLAS_SGEMV, || {
            cublas.sgemv(&stream, &operands).and_then(|()| stream.synchronize())
        })?;
        Ok(())
    }
}
