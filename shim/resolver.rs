//! `cuGetProcAddress`, through which the CUDA runtime gets nearly all of its functions.

use core::ffi::{CStr, c_char};
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

use crate::driver::{NOT_SUPPORTED, SUCCESS, Status};
use crate::hooks::{HOOKS, Hook};
use crate::sys::Library;

type Resolver = extern "C" fn(*const c_char, *mut usize, i32, u64) -> Status;
type Resolver2 = extern "C" fn(*const c_char, *mut usize, i32, u64, *mut u32) -> Status;

static REAL: AtomicUsize = AtomicUsize::new(0);
static REAL_2: AtomicUsize = AtomicUsize::new(0);

/// The runtime also looks up `cuGetProcAddress` itself, which has two signatures.
static OWN_HOOKS: [Hook; 2] = [
    Hook::new("cuGetProcAddress\0", 11030, cuGetProcAddress as _, &REAL),
    Hook::new("cuGetProcAddress_v2\0", 12000, cuGetProcAddress_v2 as _, &REAL_2),
];

pub fn load(library: &Library) {
    OWN_HOOKS.iter().for_each(|hook| hook.load(library));
}

#[unsafe(no_mangle)]
extern "C" fn cuGetProcAddress(
    name: *const c_char,
    function: *mut usize,
    version: i32,
    flags: u64,
) -> Status {
    // SAFETY: the address is 0 or that of the driver's function of this signature.
    let real = unsafe { core::mem::transmute::<usize, Option<Resolver>>(REAL.load(Relaxed)) };
    let Some(real) = real else { return NOT_SUPPORTED };
    let status = real(name, function, version, flags);
    swap(status, name, function, |found, version, flags| real(name, found, version, flags))
}

#[unsafe(no_mangle)]
extern "C" fn cuGetProcAddress_v2(
    name: *const c_char,
    function: *mut usize,
    version: i32,
    flags: u64,
    outcome: *mut u32,
) -> Status {
    // SAFETY: the address is 0 or that of the driver's function of this signature.
    let real = unsafe { core::mem::transmute::<usize, Option<Resolver2>>(REAL_2.load(Relaxed)) };
    let Some(real) = real else { return NOT_SUPPORTED };
    let status = real(name, function, version, flags, outcome);
    swap(status, name, function, |found, version, flags| real(name, found, version, flags, &mut 0))
}

/// Replaces the function that the driver returned with our hook, if the two have the same
/// signature. They do if the driver returns the same function for the hook's own CUDA version. A
/// function with a newer signature is left alone.
fn swap(
    status: Status,
    name: *const c_char,
    function: *mut usize,
    resolve: impl Fn(&mut usize, i32, u64) -> Status,
) -> Status {
    if status != SUCCESS || name.is_null() || function.is_null() {
        return status;
    }
    // SAFETY: the driver has just read `name` and written `function`.
    let (name, function) = unsafe { (CStr::from_ptr(name).to_bytes(), &mut *function) };
    let is_same = |hook: &&Hook| {
        let (mut found, flags) = (0, if hook.is_per_thread() { 2 } else { 0 });
        resolve(&mut found, hook.version, flags) == SUCCESS && found == *function && found != 0
    };
    let mut named = HOOKS.iter().chain(&OWN_HOOKS).filter(|hook| hook.answers_to(name));
    if let Some(hook) = named.find(is_same).filter(|hook| hook.real.load(Relaxed) != 0) {
        *function = hook.ours as usize;
    }
    status
}
