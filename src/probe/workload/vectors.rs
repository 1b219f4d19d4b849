//! One stream's input and output, in each memory mode. The matrix always stays on the device,
//! as a model's weights do.

use std::ops::Deref;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::Problem;
use crate::cuda::{CudaResult, DeviceMemory, DevicePtr, Gpu, HostMemory, Operands, Stream};
use crate::model::Memory;

/// Floats in a 4 KiB page, the smallest unit in which managed memory moves.
const PAGE: usize = 1_024;

type Words = Box<dyn Deref<Target = [AtomicU32]>>;

enum Vector {
    OnDevice(DeviceMemory),
    Copied { host: Words, device: DeviceMemory },
    InPlace(HostMemory<AtomicU32>),
}

impl Vector {
    fn new(gpu: Gpu, stream: &Stream, memory: Memory, length: usize) -> CudaResult<Self> {
        let device = || DeviceMemory::new(gpu, length * size_of::<f32>());
        let pageable = || (0..length).map(|_| AtomicU32::new(0)).collect::<Vec<_>>();
        Ok(match memory {
            Memory::Device => Self::OnDevice(device()?),
            Memory::Pinned => {
                Self::Copied { host: Box::new(HostMemory::pinned(gpu, length)?), device: device()? }
            }
            Memory::Pageable => Self::Copied { host: Box::new(pageable()), device: device()? },
            Memory::Mapped => Self::InPlace(HostMemory::pinned(gpu, length)?),
            Memory::Managed => Self::InPlace(HostMemory::managed(gpu, length, stream)?),
        })
    }

    fn on_host(&self) -> Option<&[AtomicU32]> {
        match self {
            Self::OnDevice(_) => None,
            Self::Copied { host, .. } => Some(host),
            Self::InPlace(shared) => Some(shared),
        }
    }

    fn address(&self) -> DevicePtr {
        match self {
            Self::OnDevice(device) | Self::Copied { device, .. } => device.address,
            Self::InPlace(shared) => shared.address,
        }
    }
}

pub struct Vectors {
    x: Vector,
    y: Vector,
    /// Whether the stream must be synchronised before the result can be read, even after the
    /// kernel's end stamp has been seen.
    pub need_sync: bool,
}

impl Vectors {
    pub fn new(gpu: Gpu, stream: &Stream, memory: Memory, problem: &Problem) -> CudaResult<Self> {
        let x = Vector::new(gpu, stream, memory, problem.size.columns as usize)?;
        let y = Vector::new(gpu, stream, memory, problem.size.rows as usize)?;
        let exclusive = memory == Memory::Managed && !gpu.shares_managed_memory();
        Ok(Self { need_sync: exclusive || matches!(y, Vector::Copied { .. }), x, y })
    }

    pub fn operands(&self, problem: &Problem) -> Operands {
        Operands {
            a: problem.matrix.address,
            x: self.x.address(),
            y: self.y.address(),
            size: problem.size,
            host_reads: matches!(self.y, Vector::InPlace(_)),
        }
    }

    /// Writes the input, and fills every copy of the output with NaNs. A correct result then proves
    /// that every step ran.
    pub fn reset(&self, stream: &Stream, problem: &Problem) -> CudaResult<()> {
        let poison = problem.poison();
        stream.synchronize()?;
        for (vector, values) in [(&self.x, &problem.x), (&self.y, &poison)] {
            for (word, value) in vector.on_host().unwrap_or_default().iter().zip(values) {
                word.store(value.load(Relaxed), Relaxed);
            }
        }
        if let Vector::OnDevice(device) = &self.x {
            stream.copy_in(device.address, &problem.x)?;
        }
        if let Vector::OnDevice(device) | Vector::Copied { device, .. } = &self.y {
            stream.copy_in(device.address, &poison)?;
        }
        stream.synchronize()
    }

    /// Fills the host's copy of the output with NaNs, so that only a new result can be right.
    pub fn spoil_result(&self) {
        self.y
            .on_host()
            .unwrap_or_default()
            .iter()
            .for_each(|word| word.store(f32::NAN.to_bits(), Relaxed));
    }

    /// Hands over the input, as a program with new data would.
    #[inline]
    pub fn send(&self, stream: &Stream, problem: &Problem) -> CudaResult<()> {
        match &self.x {
            Vector::OnDevice(_) => {}
            Vector::Copied { host, device } => stream.copy_in(device.address, host)?,
            Vector::InPlace(shared) => {
                for (word, value) in shared.iter().zip(&problem.x).step_by(PAGE) {
                    word.store(value.load(Relaxed), Relaxed);
                }
            }
        }
        Ok(())
    }

    #[inline]
    pub fn request_result(&self, stream: &Stream) -> CudaResult<()> {
        match &self.y {
            Vector::Copied { host, device } => stream.copy_out(host, device.address),
            _ => Ok(()),
        }
    }

    /// Reads the result, since managed memory moves to the host only when it is read.
    #[inline]
    pub fn touch_result(&self) {
        if let Vector::InPlace(shared) = &self.y {
            for word in shared.iter().step_by(PAGE) {
                std::hint::black_box(word.load(Relaxed));
            }
        }
    }

    pub fn mistake(&self, stream: &Stream, problem: &Problem) -> CudaResult<Option<String>> {
        if let Some(y) = self.y.on_host() {
            return Ok(problem.mistake_in(y));
        }
        let y = problem.poison();
        stream.copy_out(&y, self.y.address())?;
        stream.synchronize()?;
        Ok(problem.mistake_in(&y))
    }
}
