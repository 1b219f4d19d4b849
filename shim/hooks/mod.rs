//! The driver functions that the shim defines. Each passes its arguments and its result on as they
//! are, except that a host function is called through one of ours.
//! Every argument is an integer or a pointer, and travels as a whole register or stack word.

mod calls;

use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

use self::calls::*;
use crate::calls::Action::{self, Allocate, Free, Load};
use crate::calls::Function::*;
use crate::context_timer::{LEGACY, PER_THREAD};
use crate::driver::{self, Handle, NOT_SUPPORTED, Status};
use crate::guard::{self, Destroyed};
use crate::sys::Library;
use crate::{host_functions, link};

pub struct Hook {
    /// The name as the driver exports it, with a zero byte after it.
    symbol: &'static str,
    /// The CUDA version that brought this signature.
    pub version: i32,
    pub ours: *const (),
    pub real: &'static AtomicUsize,
}

// SAFETY: `ours` is the address of a function.
unsafe impl Sync for Hook {}

impl Hook {
    pub const fn new(
        symbol: &'static str,
        version: i32,
        ours: *const (),
        real: &'static AtomicUsize,
    ) -> Self {
        Self { symbol, version, ours, real }
    }

    pub fn load(&self, library: &Library) {
        self.real.store(library.address(self.symbol), Relaxed);
    }

    /// Whether `cuGetProcAddress` knows this function by `name`, which has no suffix such as `_v2`.
    pub fn answers_to(&self, name: &[u8]) -> bool {
        matches!(self.symbol.as_bytes().strip_prefix(name), Some([0 | b'_', ..]))
    }

    pub const fn is_per_thread(&self) -> bool {
        is_per_thread(self.symbol)
    }
}

const fn is_per_thread(symbol: &str) -> bool {
    matches!(
        symbol.as_bytes(),
        [.., b'_', b'p', b't', b's', b'z', 0] | [.., b'_', b'p', b't', b'd', b's', 0]
    )
}

pub fn load(library: &Library) {
    HOOKS.iter().for_each(|hook| hook.load(library));
}

/// Each entry is: symbols with their versions, the arguments, and the body. In the body, `real`
/// makes the call, `with` is the driver's function, for a call with other arguments, and `named`
/// gives the stream that a handle means, as 0 differs by symbol.
macro_rules! hooks {
    (|$real:ident, $with:ident, $named:ident| $($($symbol:ident $version:literal)|+: $arguments:tt => $body:expr;)*) => {
        $($(hooks!(@one $real $with $named $symbol $arguments $body);)+)*
        pub static HOOKS: &[Hook] = &[$($(Hook::new(
            concat!(stringify!($symbol), "\0"), $version, $symbol::hook as _, &$symbol::REAL,
        ),)+)*];
    };
    (@one $real:ident $with:ident $named:ident $symbol:ident ($($argument:ident)*) $body:expr) => {
        #[allow(non_snake_case)]
        mod $symbol {
            use super::*;

            pub static REAL: AtomicUsize = AtomicUsize::new(0);

            #[unsafe(export_name = stringify!($symbol))]
            #[allow(unused_variables)]
            pub extern "C" fn hook($($argument: usize),*) -> Status {
                type Function = Option<extern "C" fn($($argument: usize),*) -> Status>;
                // SAFETY: the address is 0 or that of the driver's function of this signature.
                let function = unsafe { core::mem::transmute::<usize, Function>(REAL.load(Relaxed)) };
                let Some($with) = function else { return NOT_SUPPORTED };
                let $real = || $with($($argument),*);
                const OWN: bool = is_per_thread(concat!(stringify!($symbol), "\0"));
                let $named = |stream: Handle| match stream {
                    0 if OWN => PER_THREAD,
                    0 => LEGACY,
                    stream => stream,
                };
                $body
            }
        }
    };
}

hooks! { |real, with, named|
    cuInit 2000: (flags) => { link::buffer(); real() };

    cuLaunchKernel 4000 | cuLaunchKernel_ptsz 7000: (function a b c d e f g stream h i) =>
        launch(LaunchKernel, function, named(stream), real);
    cuLaunchCooperativeKernel 9000 | cuLaunchCooperativeKernel_ptsz 9000: (function a b c d e f g stream h) =>
        launch(LaunchCooperativeKernel, function, named(stream), real);
    cuLaunchKernelEx 11060 | cuLaunchKernelEx_ptsz 11060: (config function a b) => match field(config, 32) {
        Some(stream) => launch(LaunchKernelEx, function, named(stream), real),
        None => real(),
    };
    cuGraphLaunch 10000 | cuGraphLaunch_ptsz 10000: (graph stream) =>
        launch(GraphLaunch, graph, named(stream), real);
    cuLaunchHostFunc 10000 | cuLaunchHostFunc_ptsz 10000: (stream function data) =>
        host_function(LaunchHostFunc, named(stream), (function, data), host_functions::plain as _, |function, data| with(stream, function, data));
    cuLaunchHostFunc_v2 13010 | cuLaunchHostFunc_v2_ptsz 13010: (stream function data mode) =>
        host_function(LaunchHostFunc, named(stream), (function, data), host_functions::plain as _, |function, data| with(stream, function, data, mode));
    cuStreamAddCallback 5000 | cuStreamAddCallback_ptsz 7000: (stream function data flags) =>
        host_function(StreamAddCallback, named(stream), (function, data), host_functions::with_status as _, |function, data| with(stream, function, data, flags));

    cuStreamSynchronize 2000 | cuStreamSynchronize_ptsz 7000: (stream) =>
        call(StreamSynchronize, Action::WaitForStream, named(stream), 0, real);
    cuEventSynchronize 2000: (event) => call(EventSynchronize, Action::WaitForEvent, 0, event, real);
    cuCtxSynchronize 2000: () => call(CtxSynchronize, Action::WaitForDevice, 0, 0, real);
    cuCtxSynchronize_v2 13000: (context) => call(CtxSynchronize, Action::WaitForDevice, 0, 0, real);
    cuStreamQuery 2000 | cuStreamQuery_ptsz 7000: (stream) =>
        poll(StreamQuery, Action::WaitForStream, named(stream), 0, real);
    cuEventQuery 2000: (event) => poll(EventQuery, Action::WaitForEvent, 0, event, real);
    cuEventRecord 2000 | cuEventRecord_ptsz 7000: (event stream) =>
        call(EventRecord, Action::RecordEvent, named(stream), event, real);
    cuEventRecordWithFlags 11010 | cuEventRecordWithFlags_ptsz 11010: (event stream flags) =>
        call(EventRecord, Action::RecordEvent, named(stream), event, real);
    cuStreamWaitEvent 3020 | cuStreamWaitEvent_ptsz 7000: (stream event flags) =>
        call(StreamWaitEvent, Action::JoinEvent, named(stream), event, real);

    cuMemcpyDtoH_v2 3020 | cuMemcpyDtoH_v2_ptds 7000: (to from size) =>
        call(MemcpyDtoH, Action::WaitForStream, named(0), 0, real);
    cuMemcpyDtoHAsync_v2 3020 | cuMemcpyDtoHAsync_v2_ptsz 7000: (to from size stream) =>
        call(MemcpyDtoHAsync, Action::Download, named(stream), 0, real);
    cuMemcpyHtoD_v2 3020 | cuMemcpyHtoD_v2_ptds 7000: (to from size) =>
        call(MemcpyHtoD, Action::Upload, named(0), size, real);
    cuMemcpyHtoDAsync_v2 3020 | cuMemcpyHtoDAsync_v2_ptsz 7000: (to from size stream) =>
        call(MemcpyHtoDAsync, Action::Upload, named(stream), size, real);
    cuMemcpyDtoDAsync_v2 3020 | cuMemcpyDtoDAsync_v2_ptsz 7000: (to from size stream) =>
        call(MemcpyDtoDAsync, Action::Copy, named(stream), 0, real);
    cuMemcpy 4000 | cuMemcpy_ptds 7000: (to from size) =>
        call(Memcpy, blocking(between(to, from)), named(0), size, real);
    cuMemcpyAsync 4000 | cuMemcpyAsync_ptsz 7000: (to from size stream) =>
        call(MemcpyAsync, between(to, from), named(stream), size, real);
    cuMemcpy2D_v2 3020 | cuMemcpy2D_v2_ptds 7000: (plan) =>
        call(Memcpy2D, blocking(planned(plan, OFFSETS_2D)), named(0), 0, real);
    cuMemcpy2DUnaligned_v2 3020 | cuMemcpy2DUnaligned_v2_ptds 7000: (plan) =>
        call(Memcpy2DUnaligned, blocking(planned(plan, OFFSETS_2D)), named(0), 0, real);
    cuMemcpy2DAsync_v2 3020 | cuMemcpy2DAsync_v2_ptsz 7000: (plan stream) =>
        call(Memcpy2DAsync, planned(plan, OFFSETS_2D), named(stream), 0, real);
    cuMemcpy3D_v2 3020 | cuMemcpy3D_v2_ptds 7000: (plan) =>
        call(Memcpy3D, blocking(planned(plan, OFFSETS_3D)), named(0), 0, real);
    cuMemcpy3DAsync_v2 3020 | cuMemcpy3DAsync_v2_ptsz 7000: (plan stream) =>
        call(Memcpy3DAsync, planned(plan, OFFSETS_3D), named(stream), 0, real);
    cuMemsetD8_v2 3020 | cuMemsetD8_v2_ptds 7000 | cuMemsetD32_v2 3020 | cuMemsetD32_v2_ptds 7000: (a b c) =>
        call(Memset, Action::Copy, named(0), 0, real);
    cuMemsetD8Async 3020 | cuMemsetD8Async_ptsz 7000 | cuMemsetD32Async 3020 | cuMemsetD32Async_ptsz 7000: (a b c stream) =>
        call(MemsetAsync, Action::Copy, named(stream), 0, real);

    cuMemAlloc_v2 3020: (a b) => time(MemAlloc, Allocate, real);
    cuMemAllocPitch_v2 3020: (a b c d e) => time(MemAllocPitch, Allocate, real);
    cuMemAllocManaged 6000: (a b c) => time(MemAllocManaged, Allocate, real);
    cuMemAllocHost_v2 3020: (a b) => time(MemAllocHost, Allocate, real);
    cuMemHostAlloc 2020: (a b c) => time(MemHostAlloc, Allocate, real);
    cuMemHostRegister_v2 6050: (a b c) => time(MemHostRegister, Allocate, real);
    cuMemCreate 10020: (a b c d) => time(MemCreate, Allocate, real);
    cuMemMap 10020: (a b c d e) => time(MemMap, Allocate, real);
    cuMemSetAccess 10020: (a b c d) => time(MemSetAccess, Allocate, real);
    cuMemAllocAsync 11020 | cuMemAllocAsync_ptsz 11020: (a b c) => time(MemAllocAsync, Allocate, real);
    cuMemAllocFromPoolAsync 11020 | cuMemAllocFromPoolAsync_ptsz 11020: (a b c d) =>
        time(MemAllocFromPoolAsync, Allocate, real);
    cuMemFreeAsync 11020 | cuMemFreeAsync_ptsz 11020: (a b) => time(MemFreeAsync, Free, real);
    cuModuleUnload 2000: (a) => unload(ModuleUnload, real);
    cuLibraryUnload 12000: (a) => unload(LibraryUnload, real);
    cuMemFree_v2 3020: (a) => time(MemFree, Free, real);
    cuMemFreeHost 2000: (a) => time(MemFreeHost, Free, real);
    cuMemHostUnregister 4000: (a) => time(MemHostUnregister, Free, real);
    cuMemRelease 10020: (a) => time(MemRelease, Free, real);
    cuMemUnmap 10020: (a b) => time(MemUnmap, Free, real);

    cuModuleLoad 2000: (a b) => time(ModuleLoad, Load, real);
    cuModuleLoadData 2000: (a b) => time(ModuleLoadData, Load, real);
    cuModuleLoadDataEx 2010: (a b c d e) => time(ModuleLoadDataEx, Load, real);
    cuModuleLoadFatBinary 2000: (a b) => time(ModuleLoadFatBinary, Load, real);
    cuModuleGetFunction 2000: (a b c) => time(ModuleGetFunction, Load, real);
    cuLibraryLoadData 12000: (a b c d e f g h) => time(LibraryLoadData, Load, real);
    cuLibraryLoadFromFile 12000: (a b c d e f g h) => time(LibraryLoadFromFile, Load, real);
    cuLibraryGetModule 12000: (a b) => time(LibraryGetModule, Load, real);
    cuKernelGetFunction 12000: (a b) => time(KernelGetFunction, Load, real);
    cuGraphInstantiate_v2 11000: (a b c d e) => time(GraphInstantiate, Load, real);
    cuGraphInstantiateWithFlags 11040: (a b c) => time(GraphInstantiateWithFlags, Load, real);
    cuGraphInstantiateWithParams 12000 | cuGraphInstantiateWithParams_ptsz 12000: (a b c) =>
        time(GraphInstantiateWithParams, Load, real);

    // Sharing a camera's or a display's image maps it, as allocating does. Acquiring a frame from an
    // EGL stream is left alone: the loop rests there until the frame comes.
    cuGraphicsEGLRegisterImage 7000: (a b c) => time(GraphicsEGLRegisterImage, Allocate, real);
    cuGraphicsGLRegisterImage 3000: (a b c d) => time(GraphicsGLRegisterImage, Allocate, real);
    cuGraphicsGLRegisterBuffer 3000: (a b c) => time(GraphicsGLRegisterBuffer, Allocate, real);
    cuGraphicsMapResources 3000 | cuGraphicsMapResources_ptsz 7000: (a b c) => time(GraphicsMapResources, Allocate, real);
    cuGraphicsResourceGetMappedEglFrame 7000: (a b c d) => time(GraphicsResourceGetMappedEglFrame, Allocate, real);
    cuImportExternalMemory 10000: (a b) => time(ImportExternalMemory, Allocate, real);
    cuExternalMemoryGetMappedBuffer 10000: (a b c) => time(ExternalMemoryGetMappedBuffer, Allocate, real);
    cuGraphicsUnmapResources 3000 | cuGraphicsUnmapResources_ptsz 7000: (a b c) => time(GraphicsUnmapResources, Free, real);
    cuGraphicsUnregisterResource 3000: (a) => time(GraphicsUnregisterResource, Free, real);
    cuEGLStreamConsumerReleaseFrame 7000: (a b c) => time(EGLStreamConsumerReleaseFrame, Free, real);
    cuDestroyExternalMemory 10000: (a) => time(DestroyExternalMemory, Free, real);
    cuSignalExternalSemaphoresAsync 10000 | cuSignalExternalSemaphoresAsync_ptsz 10000: (a b c stream) =>
        call(SignalExternalSemaphoresAsync, Action::Copy, named(stream), 0, real);
    cuWaitExternalSemaphoresAsync 10000 | cuWaitExternalSemaphoresAsync_ptsz 10000: (a b c stream) =>
        call(WaitExternalSemaphoresAsync, Action::Copy, named(stream), 0, real);
    cuStreamAttachMemAsync 6000 | cuStreamAttachMemAsync_ptsz 7000: (stream a b c) =>
        call(StreamAttachMemAsync, Action::Copy, named(stream), 0, real);
    cuGraphExecUpdate 10020: (a b c d) => time(GraphExecUpdate, Load, real);
    cuGraphExecUpdate_v2 12000: (a b c) => time(GraphExecUpdate, Load, real);

    cuStreamBeginCapture_v2 10010 | cuStreamBeginCapture_v2_ptsz 10010: (a b) => guard::begin_capture(real);
    cuStreamBeginCaptureToGraph 12030 | cuStreamBeginCaptureToGraph_ptsz 12030: (a b c d e f) =>
        guard::begin_capture(real);
    cuStreamEndCapture 10000 | cuStreamEndCapture_ptsz 10000: (stream graph) =>
        guard::end_capture(named(stream), real);
    cuStreamCreate 2000: (created flags) => create_stream(created, flags, real);
    cuStreamCreateWithPriority 5050: (created flags priority) => create_stream(created, flags, real);
    cuStreamDestroy_v2 4000 | cuStreamDestroy 2000: (stream) => guard::destroy_stream(stream, real);
    cuCtxDestroy_v2 4000 | cuCtxDestroy 2000 | cuCtxDetach 2000: (context) =>
        guard::destroy_context(Destroyed::Context(context), real, || true);
    cuGreenCtxDestroy 12040: (context) => guard::destroy_context(Destroyed::Unknown, real, || true);
    cuDevicePrimaryCtxReset_v2 11000 | cuDevicePrimaryCtxReset 7000: (device) =>
        guard::destroy_context(Destroyed::Primary(device as i32), real, || true);
    cuDevicePrimaryCtxRelease_v2 11000 | cuDevicePrimaryCtxRelease 7000: (device) => {
        let device = device as i32;
        guard::destroy_context(Destroyed::Primary(device), real, || !driver::has_primary_context(device))
    };
}
