//! Streams, copies on them, and markers in them.

use std::ffi::{c_int, c_uint};
use std::sync::atomic::AtomicU32;

use cudarc::driver::sys::{CUevent, CUevent_flags, CUstream, CUstream_flags};

use super::api::call_optional;
use super::green::GreenContext;
use super::{CudaError, CudaResult, DevicePtr, Gpu};
use crate::model::Failure;

pub struct Stream {
    pub(super) gpu: Gpu,
    pub(super) handle: CUstream,
    /// It must outlive the stream.
    pub(super) _green_context: Option<GreenContext>,
}

// SAFETY: a stream may be used from any thread on which its context is current.
unsafe impl Send for Stream {}
// SAFETY: as above, and the driver's functions are thread-safe.
unsafe impl Sync for Stream {}

impl Stream {
    pub fn new(gpu: Gpu) -> CudaResult<Self> {
        let mut handle = std::ptr::null_mut();
        let flags = CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
        // SAFETY: `handle` outlives the call.
        unsafe { gpu.api.cuStreamCreate(&mut handle, flags) }?;
        Ok(Self { gpu, handle, _green_context: None })
    }

    /// A stream with the highest priority.
    pub fn urgent(gpu: Gpu) -> Result<Self, Failure> {
        let (mut least, mut greatest, mut handle) = (0, 0, std::ptr::null_mut());
        let flags = CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
        // SAFETY: these are the signatures of cuda.h, and every result outlives its call.
        unsafe {
            call_optional!(cuCtxGetStreamPriorityRange(
                &mut least => *mut c_int, &mut greatest => *mut c_int
            ))?;
            if least == greatest {
                return Err(Failure::input("this GPU has no stream priorities"));
            }
            call_optional!(cuStreamCreateWithPriority(
                &mut handle => *mut CUstream, flags => c_uint, greatest => c_int
            ))?;
        }
        Ok(Self { gpu, handle, _green_context: None })
    }

    /// Spins in the driver.
    #[inline]
    pub fn synchronize(&self) -> CudaResult<()> {
        // SAFETY: we own the stream.
        unsafe { self.gpu.api.cuStreamSynchronize(self.handle) }
    }

    /// Whether all work is done. It also returns the error of a kernel that has faulted.
    pub fn is_idle(&self) -> CudaResult<bool> {
        // SAFETY: we own the stream.
        match unsafe { self.gpu.api.cuStreamQuery(self.handle) } {
            Err(CudaError { code: CudaError::NOT_READY, .. }) => Ok(false),
            answer => answer.map(|()| true),
        }
    }

    #[inline]
    pub fn copy_in(&self, to: DevicePtr, from: &[AtomicU32]) -> CudaResult<()> {
        let bytes = size_of_val(from);
        // SAFETY: pageable memory is read before the call returns, and freeing pinned memory
        // waits for the copy.
        unsafe { self.gpu.api.cuMemcpyHtoDAsync_v2(to.0, from.as_ptr().cast(), bytes, self.handle) }
    }

    #[inline]
    pub fn copy_out(&self, to: &[AtomicU32], from: DevicePtr) -> CudaResult<()> {
        let (start, bytes) = (to.as_ptr().cast_mut().cast(), size_of_val(to));
        // SAFETY: as for `copy_in`; and atomics may be written behind a shared reference.
        unsafe { self.gpu.api.cuMemcpyDtoHAsync_v2(start, from.0, bytes, self.handle) }
    }

    #[inline]
    pub fn mark(&self, marker: &Marker) -> CudaResult<()> {
        // SAFETY: both handles are alive.
        unsafe { self.gpu.api.cuEventRecord(marker.handle, self.handle) }
    }

    /// Later work of this stream waits until the marker is reached.
    pub fn follow(&self, marker: &Marker) -> CudaResult<()> {
        // SAFETY: both handles are alive.
        unsafe { self.gpu.api.cuStreamWaitEvent(self.handle, marker.handle, 0) }
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // Leaving with work in flight can hang the other clients of an MPS server.
        self.gpu.release(|_| self.synchronize());
        // SAFETY: we own the stream.
        self.gpu.release(|api| unsafe { api.cuStreamDestroy_v2(self.handle) });
    }
}

/// A CUDA event without timing, for which a thread can sleep.
pub struct Marker {
    gpu: Gpu,
    handle: CUevent,
}

impl Marker {
    pub fn new(gpu: Gpu) -> CudaResult<Self> {
        let mut handle = std::ptr::null_mut();
        let flags = CUevent_flags::CU_EVENT_BLOCKING_SYNC as u32
            | CUevent_flags::CU_EVENT_DISABLE_TIMING as u32;
        // SAFETY: `handle` outlives the call.
        unsafe { gpu.api.cuEventCreate(&mut handle, flags) }?;
        Ok(Self { gpu, handle })
    }

    #[inline]
    pub fn sleep_until_reached(&self) -> CudaResult<()> {
        // SAFETY: we own the event.
        unsafe { self.gpu.api.cuEventSynchronize(self.handle) }
    }
}

impl Drop for Marker {
    fn drop(&mut self) {
        // SAFETY: we own the event.
        self.gpu.release(|api| unsafe { api.cuEventDestroy_v2(self.handle) });
    }
}
