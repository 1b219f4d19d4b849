//! Memory on the GPU, and host memory that the GPU can reach.

use std::ffi::c_void;
use std::ops::Deref;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU32, AtomicU64};

use cudarc::driver::sys::{CU_MEMHOSTALLOC_DEVICEMAP, CUdeviceptr, CUmemAttach_flags as Attach};

use super::{CudaError, CudaResult, Gpu, Stream};

/// An address as a kernel sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct DevicePtr(pub(super) CUdeviceptr);

impl DevicePtr {
    pub const NULL: Self = Self(0);

    pub fn offset(self, bytes: usize) -> Self {
        Self(self.0.wrapping_add(bytes as u64))
    }
}

pub struct DeviceMemory {
    gpu: Gpu,
    pub address: DevicePtr,
}

impl DeviceMemory {
    pub fn new(gpu: Gpu, bytes: usize) -> CudaResult<Self> {
        let mut address = 0;
        // SAFETY: `address` outlives the call.
        unsafe { gpu.api.cuMemAlloc_v2(&mut address, bytes) }?;
        Ok(Self { gpu, address: DevicePtr(address) })
    }
}

impl Drop for DeviceMemory {
    fn drop(&mut self) {
        // SAFETY: we own the allocation, and the driver waits for work that still uses it.
        self.gpu.release(|api| unsafe { api.cuMemFree_v2(self.address.0) });
    }
}

/// # Safety
/// Any bits must be a valid value, and the type must allow writes through a shared reference.
pub unsafe trait SharedWord {}
// SAFETY: an atomic integer.
unsafe impl SharedWord for AtomicU32 {}
// SAFETY: an atomic integer.
unsafe impl SharedWord for AtomicU64 {}

/// Words that both the CPU and the GPU read and write. They start with any value.
pub struct HostMemory<T: SharedWord> {
    gpu: Gpu,
    words: NonNull<[T]>,
    managed: bool,
    pub address: DevicePtr,
}

// SAFETY: it owns its allocation, whose words are atomics.
unsafe impl<T: SharedWord> Send for HostMemory<T> {}

impl<T: SharedWord> HostMemory<T> {
    /// Pinned, mapped, and cached by the CPU.
    pub fn pinned(gpu: Gpu, length: usize) -> CudaResult<Self> {
        let mut host = std::ptr::null_mut();
        let bytes = length * size_of::<T>();
        // SAFETY: `host` outlives the call.
        unsafe { gpu.api.cuMemHostAlloc(&mut host, bytes, CU_MEMHOSTALLOC_DEVICEMAP) }?;
        let words = slice(host, length, "cuMemHostAlloc")?;
        let mut memory = Self { gpu, words, managed: false, address: DevicePtr::NULL };
        // SAFETY: `host` was just allocated as mapped memory.
        unsafe { gpu.api.cuMemHostGetDevicePointer_v2(&mut memory.address.0, host, 0) }?;
        Ok(memory)
    }

    /// Where the CPU and the GPU cannot share managed memory, it is tied to `stream`, and may be
    /// touched only after that stream was synchronised. Otherwise any kernel would forbid it.
    pub fn managed(gpu: Gpu, length: usize, stream: &Stream) -> CudaResult<Self> {
        let shared = gpu.shares_managed_memory();
        let attach = if shared { Attach::CU_MEM_ATTACH_GLOBAL } else { Attach::CU_MEM_ATTACH_HOST };
        let mut address = 0;
        // SAFETY: `address` outlives the call.
        unsafe { gpu.api.cuMemAllocManaged(&mut address, length * size_of::<T>(), attach as u32) }?;
        let words = slice(address as *mut c_void, length, "cuMemAllocManaged")?;
        let memory = Self { gpu, words, managed: true, address: DevicePtr(address) };
        if !shared {
            let single = Attach::CU_MEM_ATTACH_SINGLE as u32;
            // SAFETY: the allocation is managed, and a length of 0 means all of it.
            unsafe { gpu.api.cuStreamAttachMemAsync(stream.handle, address, 0, single) }?;
            stream.synchronize()?;
        }
        Ok(memory)
    }
}

fn slice<T>(start: *mut c_void, length: usize, call: &'static str) -> CudaResult<NonNull<[T]>> {
    const OUT_OF_MEMORY: u32 = 2;
    let start = NonNull::new(start.cast()).ok_or(CudaError { call, code: OUT_OF_MEMORY })?;
    Ok(NonNull::slice_from_raw_parts(start, length))
}

impl<T: SharedWord> Deref for HostMemory<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        // SAFETY: the driver aligns for any type, we own the words, and `SharedWord` does the rest.
        unsafe { self.words.as_ref() }
    }
}

impl<T: SharedWord> Drop for HostMemory<T> {
    fn drop(&mut self) {
        // SAFETY: we own the allocation, and the driver waits for work that still uses it.
        self.gpu.release(|api| unsafe {
            if self.managed {
                api.cuMemFree_v2(self.address.0)
            } else {
                api.cuMemFreeHost(self.words.as_ptr().cast())
            }
        });
    }
}
