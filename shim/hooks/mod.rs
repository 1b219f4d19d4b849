//! The driver functions that the shim defines. Each passes its arguments and its result on as they
//! are. Every argument is an integer or a pointer, and travels as a whole register or stack word.

mod calls;

use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

use self::calls::*;
use crate::driver::{self, Handle, NOT_SUPPORTED, Status};
use crate::guard::{self, Destroyed};
use crate::link;
use crate::streams::{LEGACY, PER_THREAD};
use crate::sys::Library;
use crate::tracker::Target;
use crate::wire::Call;

pub struct Hook {
    /// As the driver exports it, with a zero byte after it.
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

    /// The resolver's names have no suffixes.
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
/// makes the call, and `named` gives the stream that a handle means, as 0 differs by symbol.
macro_rules! hooks {
    (|$real:ident, $named:ident| $($($symbol:ident $version:literal)|+: $arguments:tt => $body:expr;)*) => {
        $($(hooks!(@one $real $named $symbol $arguments $body);)+)*
        pub static HOOKS: &[Hook] = &[$($(Hook::new(
            concat!(stringify!($symbol), "\0"), $version, $symbol::hook as _, &$symbol::REAL,
        ),)+)*];
    };
    (@one $real:ident $named:ident $symbol:ident ($($argument:ident)*) $body:expr) => {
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
                let Some(function) = function else { return NOT_SUPPORTED };
                let $real = || function($($argument),*);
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

hooks! { |real, named|
    cuInit 2000: (flags) => { link::buffer(); real() };

    cuLaunchKernel 4000 | cuLaunchKernel_ptsz 7000: (function a b c d e f g stream h i) =>
        launch(Call::LaunchKernel, function, named(stream), real);
    cuLaunchCooperativeKernel 9000 | cuLaunchCooperativeKernel_ptsz 9000: (function a b c d e f g stream h) =>
        launch(Call::LaunchCooperativeKernel, function, named(stream), real);
    cuLaunchKernelEx 11060 | cuLaunchKernelEx_ptsz 11060: (config function a b) => match field(config, 32) {
        Some(stream) => launch(Call::LaunchKernelEx, function, named(stream), real),
        None => real(),
    };
    cuGraphLaunch 10000 | cuGraphLaunch_ptsz 10000: (graph stream) =>
        launch(Call::GraphLaunch, graph, named(stream), real);

    cuStreamSynchronize 2000 | cuStreamSynchronize_ptsz 7000: (stream) =>
        wait(Call::StreamSynchronize, Target::Stream(named(stream)), real);
    cuEventSynchronize 2000: (event) => wait(Call::EventSynchronize, Target::Event(event), real);
    cuCtxSynchronize 2000: () => wait(Call::CtxSynchronize, Target::Context(0), real);
    cuCtxSynchronize_v2 13000: (context) => wait(Call::CtxSynchronize, Target::Context(context), real);
    cuStreamQuery 2000 | cuStreamQuery_ptsz 7000: (stream) =>
        poll(Call::StreamQuery, Target::Stream(named(stream)), real);
    cuEventQuery 2000: (event) => poll(Call::EventQuery, Target::Event(event), real);
    cuEventRecord 2000 | cuEventRecord_ptsz 7000: (event stream) => record(event, named(stream), real);
    cuEventRecordWithFlags 11010 | cuEventRecordWithFlags_ptsz 11010: (event stream flags) =>
        record(event, named(stream), real);
    cuStreamWaitEvent 3020 | cuStreamWaitEvent_ptsz 7000: (stream event flags) =>
        join(named(stream), event, real);

    cuMemcpyDtoH_v2 3020 | cuMemcpyDtoH_v2_ptds 7000: (to from size) =>
        wait(Call::MemcpyDtoH, Target::Stream(named(0)), real);
    cuMemcpyDtoHAsync_v2 3020 | cuMemcpyDtoHAsync_v2_ptsz 7000: (to from size stream) =>
        copy(Call::MemcpyDtoHAsync, || true, named(stream), false, real);
    cuMemcpy 4000 | cuMemcpy_ptds 7000: (to from size) =>
        copy(Call::Memcpy, || !driver::is_device_memory(to), named(0), true, real);
    cuMemcpyAsync 4000 | cuMemcpyAsync_ptsz 7000: (to from size stream) =>
        copy(Call::MemcpyAsync, || !driver::is_device_memory(to), named(stream), false, real);
    cuMemcpy2D_v2 3020 | cuMemcpy2D_v2_ptds 7000: (plan) =>
        copy(Call::Memcpy2D, || is_to_host(plan), named(0), true, real);
    cuMemcpy2DUnaligned_v2 3020 | cuMemcpy2DUnaligned_v2_ptds 7000: (plan) =>
        copy(Call::Memcpy2DUnaligned, || is_to_host(plan), named(0), true, real);
    cuMemcpy2DAsync_v2 3020 | cuMemcpy2DAsync_v2_ptsz 7000: (plan stream) =>
        copy(Call::Memcpy2DAsync, || is_to_host(plan), named(stream), false, real);
    cuMemcpyHtoD_v2 3020 | cuMemcpyHtoD_v2_ptds 7000: (a b c) => time(Call::MemcpyHtoD, real);
    cuMemcpyHtoDAsync_v2 3020 | cuMemcpyHtoDAsync_v2_ptsz 7000: (a b c d) => time(Call::MemcpyHtoDAsync, real);
    cuMemcpyDtoDAsync_v2 3020 | cuMemcpyDtoDAsync_v2_ptsz 7000: (a b c d) => time(Call::MemcpyDtoDAsync, real);

    cuMemAlloc_v2 3020: (a b) => time(Call::MemAlloc, real);
    cuMemAllocPitch_v2 3020: (a b c d e) => time(Call::MemAllocPitch, real);
    cuMemAllocManaged 6000: (a b c) => time(Call::MemAllocManaged, real);
    cuMemAllocHost_v2 3020: (a b) => time(Call::MemAllocHost, real);
    cuMemHostAlloc 2020: (a b c) => time(Call::MemHostAlloc, real);
    cuMemHostRegister_v2 6050: (a b c) => time(Call::MemHostRegister, real);
    cuMemCreate 10020: (a b c d) => time(Call::MemCreate, real);
    cuMemMap 10020: (a b c d e) => time(Call::MemMap, real);
    cuMemSetAccess 10020: (a b c d) => time(Call::MemSetAccess, real);
    cuMemAllocAsync 11020 | cuMemAllocAsync_ptsz 11020: (a b c) => time(Call::MemAllocAsync, real);
    cuMemAllocFromPoolAsync 11020 | cuMemAllocFromPoolAsync_ptsz 11020: (a b c d) =>
        time(Call::MemAllocFromPoolAsync, real);
    cuMemFreeAsync 11020 | cuMemFreeAsync_ptsz 11020: (a b) => time(Call::MemFreeAsync, real);
    cuModuleUnload 2000: (a) => time(Call::ModuleUnload, real);
    cuMemFree_v2 3020: (a) => time(Call::MemFree, real);
    cuMemFreeHost 2000: (a) => time(Call::MemFreeHost, real);
    cuMemHostUnregister 4000: (a) => time(Call::MemHostUnregister, real);
    cuMemRelease 10020: (a) => time(Call::MemRelease, real);
    cuMemUnmap 10020: (a b) => time(Call::MemUnmap, real);

    cuModuleLoad 2000: (a b) => time(Call::ModuleLoad, real);
    cuModuleLoadData 2000: (a b) => time(Call::ModuleLoadData, real);
    cuModuleLoadDataEx 2010: (a b c d e) => time(Call::ModuleLoadDataEx, real);
    cuModuleLoadFatBinary 2000: (a b) => time(Call::ModuleLoadFatBinary, real);
    cuModuleGetFunction 2000: (function module name) => get_function(function, name, real);
    cuLibraryLoadData 12000: (a b c d e f g h) => time(Call::LibraryLoadData, real);
    cuLibraryLoadFromFile 12000: (a b c d e f g h) => time(Call::LibraryLoadFromFile, real);
    cuLibraryGetModule 12000: (a b) => time(Call::LibraryGetModule, real);
    cuKernelGetFunction 12000: (a b) => time(Call::KernelGetFunction, real);
    cuGraphInstantiate_v2 11000: (a b c d e) => time(Call::GraphInstantiate, real);
    cuGraphInstantiateWithFlags 11040: (a b c) => time(Call::GraphInstantiateWithFlags, real);
    cuGraphInstantiateWithParams 12000 | cuGraphInstantiateWithParams_ptsz 12000: (a b c) =>
        time(Call::GraphInstantiateWithParams, real);

    cuStreamBeginCapture_v2 10010 | cuStreamBeginCapture_v2_ptsz 10010: (a b) => begin_capture(real);
    cuStreamBeginCaptureToGraph 12030 | cuStreamBeginCaptureToGraph_ptsz 12030: (a b c d e f) =>
        begin_capture(real);
    cuStreamEndCapture 10000 | cuStreamEndCapture_ptsz 10000: (stream graph) =>
        guard::end_capture(named(stream), real);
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
