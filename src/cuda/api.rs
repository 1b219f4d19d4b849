//! The driver functions that we call, resolved once.
//!
//! cudarc finds the library and supplies the types. Its own wrappers panic on a missing symbol
//! and return a closed enum, which a code from a newer driver would make undefined behaviour. So
//! the functions are taken as returning a plain integer, and checked against cudarc's signatures.

use std::ffi::{c_char, c_int, c_uint, c_void};

use cudarc::driver::sys::{
    self, CUcontext, CUdevice, CUdevice_attribute, CUdeviceptr, CUevent, CUfunction, CUgraph,
    CUgraphExec, CUmodule, CUresult, CUstream, CUstreamCaptureMode,
};

use super::error::{self, CudaError, CudaResult};
use crate::model::Failure;

macro_rules! driver_functions {
    ($($name:ident($($argument:ident: $type:ty),*);)*) => {
        #[allow(non_snake_case)]
        pub struct Api {
            $($name: unsafe extern "C" fn($($type),*) -> u32,)*
        }

        $(const _: unsafe fn($($type),*) -> CUresult = sys::$name;)*

        #[allow(non_snake_case, clippy::too_many_arguments)]
        impl Api {
            pub fn load() -> Result<Self, Failure> {
                Ok(Self {
                    $(
                        // SAFETY: the signature is cudarc's, as asserted above.
                        $name: unsafe { symbol(stringify!($name)) }?,
                    )*
                })
            }

            $(
                #[inline]
                pub unsafe fn $name(&self, $($argument: $type),*) -> CudaResult<()> {
                    // SAFETY: the caller keeps the driver's contract for this function.
                    match unsafe { (self.$name)($($argument),*) } {
                        0 => Ok(()),
                        code => Err(CudaError { call: stringify!($name), code }),
                    }
                }
            )*
        }
    };
}

/// # Safety
/// `F` must be the function's true signature.
pub unsafe fn symbol<F: Copy>(name: &str) -> Result<F, Failure> {
    // SAFETY: loading the driver runs only its own initialisers, and `culib` cannot panic once
    // the library is known to be present.
    unsafe {
        if !sys::is_culib_present() {
            return Err(error::no_driver());
        }
        let found = sys::culib().get::<F>(name.as_bytes());
        found.map(|function| *function).map_err(|_| error::old_driver(name))
    }
}

pub fn has(name: &str) -> bool {
    // SAFETY: the address is not called.
    unsafe { symbol::<*const c_void>(name) }.is_ok()
}

/// Calls a function that only some drivers have, or that only one experiment needs. Each argument
/// is given as `value => type`, and the caller vouches for that signature.
macro_rules! call_optional {
    ($name:ident($($value:expr => $type:ty),*)) => {{
        const NOT_SUPPORTED: u32 = 801;
        let call = stringify!($name);
        let function = $crate::cuda::api::symbol::<unsafe extern "C" fn($($type),*) -> u32>(call);
        match function.map_or(NOT_SUPPORTED, |function| function($($value),*)) {
            0 => Ok(()),
            code => Err($crate::cuda::CudaError { call, code }),
        }
    }};
}
pub(super) use call_optional;

driver_functions! {
    cuInit(flags: c_uint);
    cuDriverGetVersion(version: *mut c_int);
    cuDeviceGetCount(count: *mut c_int);
    cuDeviceGet(device: *mut CUdevice, ordinal: c_int);
    cuDeviceGetName(name: *mut c_char, length: c_int, device: CUdevice);
    cuDeviceGetPCIBusId(id: *mut c_char, length: c_int, device: CUdevice);
    cuDeviceGetAttribute(value: *mut c_int, attribute: CUdevice_attribute, device: CUdevice);
    cuDevicePrimaryCtxSetFlags_v2(device: CUdevice, flags: c_uint);
    cuDevicePrimaryCtxRetain(context: *mut CUcontext, device: CUdevice);
    cuCtxSetCurrent(context: CUcontext);
    cuModuleLoadData(module: *mut CUmodule, image: *const c_void);
    cuModuleUnload(module: CUmodule);
    cuModuleGetFunction(function: *mut CUfunction, module: CUmodule, name: *const c_char);
    cuMemGetInfo_v2(free: *mut usize, total: *mut usize);
    cuMemAlloc_v2(pointer: *mut CUdeviceptr, bytes: usize);
    cuMemAllocManaged(pointer: *mut CUdeviceptr, bytes: usize, flags: c_uint);
    cuMemFree_v2(pointer: CUdeviceptr);
    cuMemHostAlloc(pointer: *mut *mut c_void, bytes: usize, flags: c_uint);
    cuMemHostGetDevicePointer_v2(pointer: *mut CUdeviceptr, host: *mut c_void, flags: c_uint);
    cuMemFreeHost(pointer: *mut c_void);
    cuMemcpyHtoDAsync_v2(to: CUdeviceptr, from: *const c_void, bytes: usize, stream: CUstream);
    cuMemcpyDtoHAsync_v2(to: *mut c_void, from: CUdeviceptr, bytes: usize, stream: CUstream);
    cuStreamCreate(stream: *mut CUstream, flags: c_uint);
    cuStreamDestroy_v2(stream: CUstream);
    cuStreamQuery(stream: CUstream);
    cuStreamSynchronize(stream: CUstream);
    cuStreamWaitEvent(stream: CUstream, event: CUevent, flags: c_uint);
    cuStreamAttachMemAsync(stream: CUstream, pointer: CUdeviceptr, bytes: usize, flags: c_uint);
    cuStreamBeginCapture_v2(stream: CUstream, mode: CUstreamCaptureMode);
    cuStreamEndCapture(stream: CUstream, graph: *mut CUgraph);
    cuEventCreate(event: *mut CUevent, flags: c_uint);
    cuEventDestroy_v2(event: CUevent);
    cuEventRecord(event: CUevent, stream: CUstream);
    cuEventSynchronize(event: CUevent);
    cuGraphInstantiateWithFlags(executable: *mut CUgraphExec, graph: CUgraph, flags: u64);
    cuGraphUpload(executable: CUgraphExec, stream: CUstream);
    cuGraphLaunch(executable: CUgraphExec, stream: CUstream);
    cuGraphExecDestroy(executable: CUgraphExec);
    cuGraphDestroy(graph: CUgraph);
    cuLaunchKernel(
        function: CUfunction, grid_x: c_uint, grid_y: c_uint, grid_z: c_uint, block_x: c_uint,
        block_y: c_uint, block_z: c_uint, shared_bytes: c_uint, stream: CUstream,
        parameters: *mut *mut c_void, extra: *mut *mut c_void
    );
}
