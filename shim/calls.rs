//! The driver's functions that are timed, and what a call can do. The shim and gpulat both compile
//! this file. Recordings hold these numbers, so each list may only grow at its end.

// Each side uses only a part.
#![allow(dead_code)]

macro_rules! numbered {
    ($(#[$meta:meta])* $list:ident: $($(#[$about:meta])* $name:ident)*) => {
        $(#[$meta])*
        #[repr(u8)]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum $list {
            $($(#[$about])* $name,)*
        }

        impl $list {
            pub fn from_number(number: u8) -> Option<Self> {
                [$(Self::$name,)*].get(usize::from(number)).copied()
            }
        }
    };
}

numbered! {
    /// What a call does. For some functions that depends on their arguments.
    Action:
    Launch
    GraphLaunch
    /// A copy from the host.
    Upload
    /// A copy on the device, or a memset.
    Copy
    /// A copy to the host that need not wait for the work before it.
    Download
    /// Waits for a stream, as a synchronous download does too.
    WaitForStream
    WaitForEvent
    WaitForDevice
    RecordEvent
    /// Makes a stream wait for an event.
    JoinEvent
    /// Queues a function that runs on the host when the stream reaches it.
    HostFunction
    Allocate
    Free
    /// Loads a module or a kernel, or instantiates a graph.
    Load
    /// The ends of the NVTX range that `--cycle` names.
    BeginRange
    EndRange
}

macro_rules! functions {
    ($($name:ident)*) => {
        numbered! {
            /// A driver function, without "cu" and versions.
            #[allow(clippy::enum_variant_names)]
            Function: Range $($name)*
        }

        impl Function {
            pub fn name(self) -> &'static str {
                match self {
                    Self::Range => "nvtxRange",
                    $(Self::$name => concat!("cu", stringify!($name)),)*
                }
            }
        }
    };
}

functions! {
    LaunchKernel LaunchKernelEx LaunchCooperativeKernel GraphLaunch LaunchHostFunc StreamAddCallback
    Memcpy MemcpyAsync MemcpyHtoD MemcpyHtoDAsync MemcpyDtoH MemcpyDtoHAsync MemcpyDtoDAsync
    Memcpy2D Memcpy2DUnaligned Memcpy2DAsync Memcpy3D Memcpy3DAsync Memset MemsetAsync
    StreamSynchronize CtxSynchronize EventSynchronize StreamQuery EventQuery EventRecord
    StreamWaitEvent
    MemAlloc MemAllocPitch MemAllocManaged MemAllocHost MemHostAlloc MemHostRegister MemCreate MemMap
    MemSetAccess MemAllocAsync MemAllocFromPoolAsync
    MemFree MemFreeHost MemHostUnregister MemRelease MemUnmap MemFreeAsync ModuleUnload
    ModuleLoad ModuleLoadData ModuleLoadDataEx ModuleLoadFatBinary ModuleGetFunction LibraryLoadData
    LibraryLoadFromFile LibraryGetModule KernelGetFunction GraphInstantiate GraphInstantiateWithFlags
    GraphInstantiateWithParams
    GraphicsEGLRegisterImage GraphicsGLRegisterImage GraphicsGLRegisterBuffer GraphicsMapResources
    GraphicsResourceGetMappedEglFrame GraphicsUnmapResources GraphicsUnregisterResource
    EGLStreamConsumerReleaseFrame ImportExternalMemory
    ExternalMemoryGetMappedBuffer DestroyExternalMemory SignalExternalSemaphoresAsync
    WaitExternalSemaphoresAsync StreamAttachMemAsync GraphExecUpdate LibraryUnload
}

impl Action {
    pub fn is_launch(self) -> bool {
        matches!(self, Self::Launch | Self::GraphLaunch)
    }

    /// The shim leaves out a quick one of these, so a loop's turns seem to make it only now and then.
    pub fn is_told_only_if_slow(self) -> bool {
        matches!(self, Self::Load | Self::Allocate | Self::Free)
    }

    pub fn is_wait(self) -> bool {
        matches!(self, Self::WaitForStream | Self::WaitForEvent | Self::WaitForDevice)
    }
}

impl Function {
    /// Whether the function only asks if the work is complete, without waiting for it.
    pub fn is_poll(self) -> bool {
        matches!(self, Self::StreamQuery | Self::EventQuery)
    }
}

/// The handles of the default streams.
pub const LEGACY_STREAM: u64 = 1;
pub const PER_THREAD_STREAM: u64 = 2;
