//! The calls that the shim itself makes into the real driver.

use core::ffi::CStr;
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

use crate::sys::Library;
use crate::wire::Device;

pub type Status = u32;
pub const SUCCESS: Status = 0;
pub const NOT_READY: Status = 600;
pub const NOT_SUPPORTED: Status = 801;

/// Handles are the program's own, or ones that the driver gave us. `guard` keeps them alive.
pub type Handle = usize;

macro_rules! functions {
    ($($name:ident($($argument:ident: $type:ty),*);)*) => {
        #[allow(non_snake_case)]
        struct Table {
            $($name: AtomicUsize,)*
        }

        static TABLE: Table = Table { $($name: AtomicUsize::new(0),)* };

        pub fn load(library: &Library) {
            $(TABLE.$name.store(library.address(concat!(stringify!($name), "\0")), Relaxed);)*
        }

        $(
            #[allow(non_snake_case)]
            #[inline]
            fn $name($($argument: $type),*) -> Status {
                type Function = Option<extern "C" fn($($type),*) -> Status>;
                // SAFETY: the address is 0 or that of the driver's function of this signature.
                let function = unsafe { core::mem::transmute::<usize, Function>(TABLE.$name.load(Relaxed)) };
                function.map_or(NOT_SUPPORTED, |function| function($($argument),*))
            }
        )*
    };
}

functions! {
    cuDriverGetVersion(version: &mut i32);
    cuDeviceGetCount(count: &mut i32);
    cuDeviceGetName(name: *mut u8, size: i32, device: i32);
    cuDeviceGetPCIBusId(id: *mut u8, size: i32, device: i32);
    cuDeviceGetAttribute(value: &mut i32, attribute: u32, device: i32);
    cuDevicePrimaryCtxGetState(device: i32, flags: &mut u32, active: &mut i32);
    cuCtxGetCurrent(context: &mut Handle);
    cuCtxGetDevice(device: &mut i32);
    cuFuncGetName(name: &mut usize, function: Handle);
    cuKernelGetName(name: &mut usize, kernel: Handle);
    cuStreamGetPriority(stream: Handle, priority: &mut i32);
    cuStreamIsCapturing(stream: Handle, status: &mut u32);
    cuThreadExchangeStreamCaptureMode(mode: &mut u32);
    cuEventCreate(event: &mut Handle, flags: u32);
    cuEventRecord(event: Handle, stream: Handle);
    cuEventQuery(event: Handle);
    cuEventElapsedTime(millis: &mut f32, from: Handle, to: Handle);
    cuPointerGetAttributes(count: u32, attributes: &u32, values: &*mut u32, pointer: usize);
}

#[inline]
fn ask<T: Default>(call: impl FnOnce(&mut T) -> Status) -> Option<T> {
    let mut answer = T::default();
    (call(&mut answer) == SUCCESS).then_some(answer)
}

/// The current context, or 0 when there is none.
#[inline]
pub fn current_context() -> Handle {
    ask(cuCtxGetCurrent).unwrap_or(0)
}

pub fn current_device() -> Option<i32> {
    ask(cuCtxGetDevice)
}

pub fn has_one_device() -> bool {
    ask(cuDeviceGetCount) == Some(1)
}

pub fn describe(ordinal: i32) -> Device {
    const INTEGRATED: u32 = 18;
    const MAJOR: u32 = 75;
    const MINOR: u32 = 76;
    let attribute = |which| ask(|value| cuDeviceGetAttribute(value, which, ordinal)).unwrap_or(-1);
    let (mut name, mut pci_bus_id) = ([0; 100], [0; 32]);
    cuDeviceGetName(name.as_mut_ptr(), name.len() as i32, ordinal);
    cuDeviceGetPCIBusId(pci_bus_id.as_mut_ptr(), pci_bus_id.len() as i32, ordinal);
    Device {
        ordinal,
        driver_version: ask(cuDriverGetVersion).unwrap_or(-1),
        major: attribute(MAJOR),
        minor: attribute(MINOR),
        integrated: attribute(INTEGRATED),
        name,
        pci_bus_id,
    }
}

pub fn has_primary_context(device: i32) -> bool {
    ask(|active| cuDevicePrimaryCtxGetState(device, &mut 0, active)) == Some(1)
}

/// Passes the kernel's name to `take`. The handle may be a `CUfunction` or a `CUkernel`, so both
/// are tried. Drivers before CUDA 12.3 give no names, and `take` is then not called.
pub fn with_name_of(launched: Handle, take: impl FnOnce(&[u8])) {
    let name = ask(|name| cuFuncGetName(name, launched))
        .or_else(|| ask(|name| cuKernelGetName(name, launched)));
    if let Some(name) = name.filter(|&name| name != 0) {
        // SAFETY: the driver returns a C string that lives as long as the kernel.
        take(unsafe { CStr::from_ptr(name as *const _) }.to_bytes());
    }
}

pub fn priority_of(stream: Handle) -> Option<i32> {
    ask(|priority| cuStreamGetPriority(stream, priority))
}

/// Returns `None` when the driver refuses, as it does for the legacy stream during a capture.
pub fn is_capturing(stream: Handle) -> Option<bool> {
    ask(|status| cuStreamIsCapturing(stream, status)).map(|status| status != 0)
}

/// Returns the mode that this thread had.
pub fn exchange_capture_mode(mut mode: u32) -> Option<u32> {
    (cuThreadExchangeStreamCaptureMode(&mut mode) == SUCCESS).then_some(mode)
}

pub fn create_event() -> Option<Handle> {
    ask(|event| cuEventCreate(event, 0))
}

pub fn record(event: Handle, stream: Handle) -> bool {
    cuEventRecord(event, stream) == SUCCESS
}

pub fn query(event: Handle) -> Status {
    cuEventQuery(event)
}

/// The GPU's time between two events, in nanoseconds.
pub fn elapsed(from: Handle, to: Handle) -> Result<i64, Status> {
    let mut millis = 0.0;
    match cuEventElapsedTime(&mut millis, from, to) {
        SUCCESS => Ok((f64::from(millis) * 1e6) as i64),
        status => Err(status),
    }
}

pub fn is_device_memory(pointer: usize) -> bool {
    const MEMORY_TYPE: u32 = 2;
    const DEVICE: u32 = 2;
    // Unlike `cuPointerGetAttribute`, this call does not fail on ordinary host memory.
    ask(|kind: &mut u32| cuPointerGetAttributes(1, &MEMORY_TYPE, &(kind as *mut u32), pointer))
        == Some(DEVICE)
}
