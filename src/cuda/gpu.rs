//! The driver, and one GPU with its primary context.

use std::ffi::{CStr, c_char, c_int};

use cudarc::driver::sys::{CUcontext, CUctx_flags, CUdevice, CUdevice_attribute as Attribute};

use super::api::{Api, call_optional};
use super::error::{self, CudaError, CudaResult};
use crate::model::{Device, Failure};
use crate::os;

#[derive(Clone, Copy)]
pub struct Driver {
    api: &'static Api,
    pub device_count: u32,
}

impl Driver {
    /// Loads and initialises the driver. Call it once: the function table is never freed.
    pub fn start() -> Result<Self, Failure> {
        let api: &'static Api = Box::leak(Box::new(Api::load()?));
        let mut count = 0;
        // SAFETY: the flags must be 0, and `count` outlives the call.
        unsafe { api.cuInit(0).and_then(|()| api.cuDeviceGetCount(&mut count)) }
            .and_then(|()| match count {
                1.. => Ok(Self { api, device_count: count.unsigned_abs() }),
                _ => Err(CudaError { call: "cuDeviceGetCount", code: CudaError::NO_DEVICE }),
            })
            .map_err(|error| error::failed_start(error, os::is_denied))
    }

    /// Creates the context, which lives as long as the process, and binds it to this thread.
    pub fn open(self, index: u32) -> Result<Gpu, Failure> {
        if index >= self.device_count {
            return Err(Failure::input(format!(
                "there is no GPU {index}. Give --device a number from 0 to {}",
                self.device_count - 1
            )));
        }
        let (mut handle, mut context) = (0, std::ptr::null_mut());
        // SAFETY: the index is in range, and both results outlive the calls.
        unsafe {
            self.api.cuDeviceGet(&mut handle, index as c_int)?;
            // Whether a wait spins is otherwise up to the platform.
            self.api
                .cuDevicePrimaryCtxSetFlags_v2(handle, CUctx_flags::CU_CTX_SCHED_SPIN as u32)?;
            self.api.cuDevicePrimaryCtxRetain(&mut context, handle)?;
        }
        let gpu = Gpu { api: self.api, index, handle, context };
        gpu.bind()?;
        Ok(gpu)
    }
}

#[derive(Clone, Copy)]
pub struct Gpu {
    pub(super) api: &'static Api,
    index: u32,
    pub(super) handle: CUdevice,
    context: CUcontext,
}

// SAFETY: a context may be current on many threads, and this one is never destroyed.
unsafe impl Send for Gpu {}
// SAFETY: as above; the driver's functions are thread-safe.
unsafe impl Sync for Gpu {}

impl Gpu {
    /// Every thread does this once before it uses the GPU.
    pub fn bind(self) -> CudaResult<()> {
        // SAFETY: the context is retained for the life of the process.
        unsafe { self.api.cuCtxSetCurrent(self.context) }
    }

    /// Runs a destructor's driver call. A failure there leaves nothing to be done.
    pub(super) fn release(self, destroy: impl FnOnce(&Api) -> CudaResult<()>) {
        let _ = self.bind().and_then(|()| destroy(self.api));
    }

    pub fn describe(self) -> Device {
        let mut version = 0;
        // SAFETY: `version` outlives the call.
        let version = unsafe { self.api.cuDriverGetVersion(&mut version) }.ok().map(|()| version);
        let major = self.attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
        let minor = self.attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
        Device {
            index: self.index,
            // SAFETY: the driver writes at most `length` bytes.
            name: text(|to, length| unsafe { self.api.cuDeviceGetName(to, length, self.handle) }),
            // SAFETY: as above.
            pci_bus_id: text(|to, length| unsafe {
                self.api.cuDeviceGetPCIBusId(to, length, self.handle)
            }),
            cuda_driver: version.map(|code| format!("{}.{}", code / 1000, code % 1000 / 10)),
            compute_capability: major.zip(minor).map(|(major, minor)| format!("{major}.{minor}")),
            integrated: self.has(Attribute::CU_DEVICE_ATTRIBUTE_INTEGRATED),
        }
    }

    pub fn multiprocessors(self) -> Option<u32> {
        self.attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)
    }

    pub fn threads_per_multiprocessor(self) -> Option<u32> {
        self.attribute(Attribute::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)
    }

    pub fn has_managed_memory(self) -> bool {
        self.has(Attribute::CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY) == Some(true)
    }

    /// Whether the CPU may touch managed memory while a kernel runs.
    pub fn shares_managed_memory(self) -> bool {
        self.has(Attribute::CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS) == Some(true)
    }

    pub fn free_bytes(self) -> CudaResult<u64> {
        let (mut free, mut total) = (0, 0);
        // SAFETY: both results outlive the call.
        unsafe { self.api.cuMemGetInfo_v2(&mut free, &mut total) }?;
        Ok(free as u64)
    }

    /// Whether this process is a client of MPS. Unknown before CUDA 12.3.
    pub fn is_mps_client(self) -> Option<bool> {
        const MPS_ENABLED: c_int = 133;
        let mut value = 0;
        // SAFETY: the usual query, with an attribute that is newer than cudarc's enum.
        let asked = unsafe {
            call_optional!(cuDeviceGetAttribute(
                &mut value => *mut c_int, MPS_ENABLED => c_int, self.handle => CUdevice
            ))
        };
        asked.ok().map(|()| value != 0)
    }

    /// Whether kernels are loaded at their first use. Unknown before CUDA 11.7.
    pub fn loads_lazily(self) -> Option<bool> {
        const LAZY: c_int = 2;
        let mut mode = 0;
        // SAFETY: this is the documented signature, and `mode` outlives the call.
        unsafe { call_optional!(cuModuleGetLoadingMode(&mut mode => *mut c_int)) }.ok()?;
        Some(mode == LAZY)
    }

    fn attribute(self, attribute: Attribute) -> Option<u32> {
        let mut value = 0;
        // SAFETY: `value` outlives the call.
        unsafe { self.api.cuDeviceGetAttribute(&mut value, attribute, self.handle) }.ok()?;
        value.try_into().ok()
    }

    fn has(self, attribute: Attribute) -> Option<bool> {
        self.attribute(attribute).map(|value| value != 0)
    }
}

fn text(fill: impl FnOnce(*mut c_char, c_int) -> CudaResult<()>) -> Option<String> {
    let mut bytes = [0_u8; 256];
    fill(bytes.as_mut_ptr().cast(), 255).ok()?;
    let text = CStr::from_bytes_until_nul(&bytes).ok()?.to_string_lossy();
    (!text.is_empty()).then(|| text.into_owned())
}
