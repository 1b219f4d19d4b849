//! `cublasSgemv`. cuBLAS comes with the toolkit, not the driver, so it may be absent.
//!
//! It is opened here and not by cudarc, whose list of names lacks that of CUDA 13.

use std::cell::Cell;
use std::ffi::{OsString, c_int, c_void};
use std::sync::OnceLock;

use cudarc::driver::sys::CUstream;
use libloading::Library;

use super::{CudaError, CudaResult, DevicePtr, Gpu, Operands, Stream};
use crate::model::Failure;

/// Names the library, for one that the loader does not find.
const PATH_VARIABLE: &str = "GPULAT_CUBLAS";

type Handle = *mut c_void;
type Gemv = unsafe extern "C" fn(
    handle: Handle,
    operation: c_int,
    m: c_int,
    n: c_int,
    alpha: *const f32,
    a: DevicePtr,
    lda: c_int,
    x: DevicePtr,
    incx: c_int,
    beta: *const f32,
    y: DevicePtr,
    incy: c_int,
) -> u32;

struct Functions {
    create: unsafe extern "C" fn(*mut Handle) -> u32,
    destroy: unsafe extern "C" fn(Handle) -> u32,
    set_stream: unsafe extern "C" fn(Handle, CUstream) -> u32,
    sgemv: Gemv,
    _library: Library,
}

impl Functions {
    fn get() -> Option<&'static Self> {
        static FUNCTIONS: OnceLock<Option<Functions>> = OnceLock::new();
        FUNCTIONS.get_or_init(|| candidates().into_iter().find_map(Self::open)).as_ref()
    }

    fn open(name: OsString) -> Option<Self> {
        // SAFETY: these are the signatures of cublas_api.h, and the library is kept loaded.
        unsafe {
            let library = Library::new(&name).ok()?;
            Some(Self {
                create: *library.get(b"cublasCreate_v2").ok()?,
                destroy: *library.get(b"cublasDestroy_v2").ok()?,
                set_stream: *library.get(b"cublasSetStream_v2").ok()?,
                sgemv: *library.get(b"cublasSgemv_v2").ok()?,
                _library: library,
            })
        }
    }
}

fn candidates() -> Vec<OsString> {
    if let Some(path) = std::env::var_os(PATH_VARIABLE) {
        return vec![path];
    }
    let names = ["libcublas.so", "libcublas.so.13", "libcublas.so.12", "libcublas.so.11"];
    let in_folder = |folder| names.map(|name| OsString::from(format!("{folder}{name}")));
    ["", "/usr/local/cuda/lib64/"].into_iter().flat_map(in_folder).collect()
}

/// A handle, for one thread.
pub struct Cublas {
    gpu: Gpu,
    functions: &'static Functions,
    handle: Handle,
    stream: Cell<CUstream>,
}

impl Cublas {
    /// About what a handle takes, with its workspace.
    pub const BYTES: u64 = 64 << 20;

    pub fn new(gpu: Gpu) -> Result<Self, Failure> {
        let functions = Functions::get().ok_or_else(|| {
            Failure::input(format!(
                "cuBLAS was not found; it comes with the CUDA toolkit, not the driver. Install \
                 it, set {PATH_VARIABLE} to its path, or use the builtin kernel"
            ))
        })?;
        let mut handle = std::ptr::null_mut();
        // SAFETY: `handle` outlives the call.
        check("cublasCreate", unsafe { (functions.create)(&mut handle) })?;
        Ok(Self { gpu, functions, handle, stream: Cell::new(std::ptr::null_mut()) })
    }

    #[inline]
    pub fn sgemv(&self, stream: &Stream, operands: &Operands) -> CudaResult<()> {
        // cuBLAS reads by columns, so our matrix is its transpose.
        const TRANSPOSE: c_int = 1;
        let Operands { a, x, y, size, .. } = *operands;
        let (rows, columns) = (size.rows as c_int, size.columns as c_int);
        let Functions { set_stream, sgemv, .. } = self.functions;
        // SAFETY: the handles are alive, and the factors are read before the call returns.
        unsafe {
            if self.stream.replace(stream.handle) != stream.handle {
                check("cublasSetStream", set_stream(self.handle, stream.handle))?;
            }
            let status =
                sgemv(self.handle, TRANSPOSE, columns, rows, &1.0, a, columns, x, 1, &0.0, y, 1);
            check("cublasSgemv", status)
        }
    }
}

impl Drop for Cublas {
    fn drop(&mut self) {
        // SAFETY: we own the handle.
        self.gpu
            .release(|_| check("cublasDestroy", unsafe { (self.functions.destroy)(self.handle) }));
    }
}

fn check(call: &'static str, code: u32) -> CudaResult<()> {
    if code == 0 { Ok(()) } else { Err(CudaError { call, code }) }
}
