//! Green contexts: parts of one context, each with multiprocessors of its own.
//!
//! They came with CUDA 12.4, after the bindings that we build with, so they are declared here.

use std::ffi::{c_int, c_uint, c_void};
use std::ptr::null_mut;

use cudarc::driver::sys::{CUcontext, CUdevice, CUstream, CUstream_flags};

use super::api::{self, call_optional};
use super::{CudaResult, Gpu, Stream};
use crate::model::Failure;

type Handle = *mut c_void;

/// `CUdevResource`, of which we read only the count of multiprocessors.
#[repr(C, align(8))]
struct Resource {
    header: [u8; 96],
    multiprocessors: c_uint,
    rest: [u8; 44],
}

impl Resource {
    const EMPTY: Self = Self { header: [0; 96], multiprocessors: 0, rest: [0; 44] };
}

/// A stream in a green context of its own.
pub struct Partition {
    pub stream: Stream,
    pub multiprocessors: u32,
}

/// Splits the GPU into the smallest part that the driver allows, and the rest.
pub fn split(gpu: Gpu) -> Result<[Partition; 2], Failure> {
    const MULTIPROCESSORS: c_uint = 1;
    if !api::has("cuGreenCtxCreate") {
        return Err(Failure::input("green contexts need CUDA 12.4 (JetPack 6.1) or later"));
    }
    let [mut all, mut small, mut rest] = [Resource::EMPTY; 3];
    let mut groups: c_uint = 1;
    // SAFETY: these are the signatures of cuda.h, and every result outlives its call.
    unsafe {
        call_optional!(cuDeviceGetDevResource(
            gpu.handle => CUdevice, &mut all => *mut Resource, MULTIPROCESSORS => c_uint
        ))?;
        // The driver rounds the count of 2 up to what the GPU can split off.
        call_optional!(cuDevSmResourceSplitByCount(
            &mut small => *mut Resource, &mut groups => *mut c_uint, &all => *const Resource,
            &mut rest => *mut Resource, 0 => c_uint, 2 => c_uint
        ))?;
    }
    if groups == 0 || rest.multiprocessors == 0 {
        return Err(Failure::input("this GPU has too few multiprocessors to split"));
    }
    Ok([partition(gpu, small)?, partition(gpu, rest)?])
}

fn partition(gpu: Gpu, mut resource: Resource) -> CudaResult<Partition> {
    const WITH_DEFAULT_STREAM: c_uint = 1;
    let (mut description, mut handle): (Handle, Handle) = (null_mut(), null_mut());
    // SAFETY: these are the signatures of cuda.h, and every result outlives its call.
    unsafe {
        call_optional!(cuDevResourceGenerateDesc(
            &mut description => *mut Handle, &mut resource => *mut Resource, 1 => c_uint
        ))?;
        call_optional!(cuGreenCtxCreate(
            &mut handle => *mut Handle, description => Handle, gpu.handle => CUdevice,
            WITH_DEFAULT_STREAM => c_uint
        ))?;
    }
    let stream = GreenContext { gpu, handle }.into_stream()?;
    Ok(Partition { stream, multiprocessors: resource.multiprocessors })
}

pub(super) struct GreenContext {
    gpu: Gpu,
    handle: Handle,
}

impl GreenContext {
    fn into_stream(self) -> CudaResult<Stream> {
        let (gpu, flags) = (self.gpu, CUstream_flags::CU_STREAM_NON_BLOCKING as c_uint);
        let (mut handle, mut context): (CUstream, CUcontext) = (null_mut(), null_mut());
        // SAFETY: these are the signatures of cuda.h, we own the green context, and every result
        // outlives its call.
        unsafe {
            if api::has("cuGreenCtxStreamCreate") {
                call_optional!(cuGreenCtxStreamCreate(
                    &mut handle => *mut CUstream, self.handle => Handle, flags => c_uint, 0 => c_int
                ))?;
            } else {
                // CUDA 12.4 creates a stream only in the current context.
                call_optional!(cuCtxFromGreenCtx(
                    &mut context => *mut CUcontext, self.handle => Handle
                ))?;
                gpu.api.cuCtxSetCurrent(context)?;
                let created = gpu.api.cuStreamCreate(&mut handle, flags);
                gpu.bind().and(created)?;
            }
        }
        Ok(Stream { gpu, handle, _green_context: Some(self) })
    }
}

impl Drop for GreenContext {
    fn drop(&mut self) {
        // SAFETY: we own the green context, and its one stream has been destroyed.
        self.gpu.release(|_| unsafe { call_optional!(cuGreenCtxDestroy(self.handle => Handle)) });
    }
}
