//! Our kernels. The `repr(C)` types here are twins of the structs in `kernels/probe.cu`.

use std::ffi::{CStr, c_void};
use std::ptr::{from_ref, null_mut};
use std::sync::Arc;

use cudarc::driver::sys::{CUfunction, CUmodule};

use super::{CudaResult, DevicePtr, Gpu, Stream};
use crate::model::{Bulk, Nanos, Size};

const PTX: &str = concat!(include_str!("../../kernels/probe.ptx"), "\0");

/// `y = A x`, with `A` stored by rows.
#[derive(Clone, Copy)]
pub struct Operands {
    pub a: DevicePtr,
    pub x: DevicePtr,
    pub y: DevicePtr,
    pub size: Size,
    /// The host reads `y` as soon as it sees the end stamp, so that needs a fence.
    pub host_reads: bool,
}

/// Where a launch writes its times. A null address asks for none.
#[derive(Clone, Copy)]
pub struct Stamps {
    pub start: DevicePtr,
    pub end: DevicePtr,
    /// [`Stamps::GRID_STATE_BYTES`] of zeroed device memory, for one launch at a time.
    pub grid_state: DevicePtr,
}

impl Stamps {
    pub const GRID_STATE_BYTES: usize = 16;
}

/// The indices of the 64-bit words through which the host talks with the echo kernel.
pub struct Mailbox;

impl Mailbox {
    pub const PING: usize = 0;
    pub const BASE: usize = 16;
    pub const PONG: usize = 17;
    pub const CYCLES: usize = 18;
    pub const LIFETIME: usize = 19;
    pub const WORDS: usize = 20;
    /// The ping that ends the kernel.
    pub const ABORT: u64 = u64::MAX;
    /// A pong has the time since `BASE` in this many bits, below the ping's number.
    pub const TIME_BITS: u32 = 48;
}

/// `sgemv_warp` takes only the fields before `grid_state`.
#[repr(C)]
struct SgemvArguments {
    a: DevicePtr,
    x: DevicePtr,
    y: DevicePtr,
    start: DevicePtr,
    end: DevicePtr,
    columns: u32,
    host_reads: u32,
    grid_state: DevicePtr,
    rows: u32,
    lane_bits: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Grid {
    blocks: u32,
    threads: u32,
}

const ONE_THREAD: Grid = Grid { blocks: 1, threads: 1 };

/// A launch of our sgemv, worked out ahead of the timed loop.
pub struct Sgemv {
    kernel: CUfunction,
    grid: Grid,
    arguments: SgemvArguments,
}

pub struct Kernels {
    gpu: Gpu,
    multiprocessors: u32,
    module: CUmodule,
    sgemv: CUfunction,
    sgemv_warp: CUfunction,
    stamp: CUfunction,
    spin: CUfunction,
    tick: CUfunction,
    echo: CUfunction,
}

// SAFETY: a module and its functions may be used from any thread of their context.
unsafe impl Send for Kernels {}
// SAFETY: as above, and nothing in them changes after loading.
unsafe impl Sync for Kernels {}

impl Kernels {
    pub fn load(gpu: Gpu) -> CudaResult<Self> {
        let mut module = null_mut();
        // SAFETY: the image is text that ends in a NUL.
        unsafe { gpu.api.cuModuleLoadData(&mut module, PTX.as_ptr().cast()) }?;
        // Asking for each function now keeps lazy loading out of the measurement.
        let function = |name| function(gpu, module, name);
        Ok(Self {
            gpu,
            multiprocessors: gpu.multiprocessors().unwrap_or(1).max(1),
            module,
            sgemv: function(c"sgemv")?,
            sgemv_warp: function(c"sgemv_warp")?,
            stamp: function(c"stamp")?,
            spin: function(c"spin")?,
            tick: function(c"tick")?,
            echo: function(c"echo")?,
        })
    }

    pub fn prepare(&self, operands: &Operands, stamps: Stamps) -> Sgemv {
        let Operands { a, x, y, size, host_reads } = *operands;
        let Stamps { start, end, grid_state } = stamps;
        let Size { rows, columns } = size;
        let (grid, lanes) = layout(size, self.multiprocessors);
        let (lane_bits, host_reads) = (lanes.ilog2(), host_reads.into());
        let arguments = SgemvArguments {
            a,
            x,
            y,
            start,
            end,
            columns,
            host_reads,
            grid_state,
            rows,
            lane_bits,
        };
        if fits_one_warp(size) {
            let grid = Grid { blocks: 1, threads: rows };
            return Sgemv { kernel: self.sgemv_warp, grid, arguments };
        }
        Sgemv { kernel: self.sgemv, grid, arguments }
    }

    #[inline]
    pub fn sgemv(&self, stream: &Stream, launch: &Sgemv) -> CudaResult<()> {
        self.launch(stream, launch.kernel, launch.grid, &launch.arguments)
    }

    /// Writes the time to `word`. With a null address it is the smallest possible launch.
    #[inline]
    pub fn stamp(&self, stream: &Stream, word: DevicePtr, host_reads: bool) -> CudaResult<()> {
        self.launch(stream, self.stamp, ONE_THREAD, &[word.0, host_reads.into()])
    }

    pub fn spin(&self, stream: &Stream, length: Nanos) -> CudaResult<()> {
        self.launch(stream, self.spin, ONE_THREAD, &length.0)
    }

    /// Writes the timer's smallest step to `word`.
    pub fn tick(&self, stream: &Stream, word: DevicePtr) -> CudaResult<()> {
        self.launch(stream, self.tick, ONE_THREAD, &word)
    }

    pub fn echo(&self, stream: &Stream, mailbox: DevicePtr, timeout: Nanos) -> CudaResult<()> {
        self.launch(stream, self.echo, ONE_THREAD, &[mailbox.0, timeout.0.unsigned_abs()])
    }

    #[inline]
    fn launch<T>(&self, on: &Stream, kernel: CUfunction, grid: Grid, job: &T) -> CudaResult<()> {
        let mut parameters = [from_ref(job).cast_mut().cast::<c_void>()];
        let (Grid { blocks, threads }, list) = (grid, parameters.as_mut_ptr());
        // SAFETY: each kernel takes one parameter, laid out like the `job` that its method above
        // passes, or like its beginning. The driver copies it before it returns.
        unsafe {
            self.gpu.api.cuLaunchKernel(
                kernel,
                blocks,
                1,
                1,
                threads,
                1,
                1,
                0,
                on.handle,
                list,
                null_mut(),
            )
        }
    }
}

fn function(gpu: Gpu, module: CUmodule, name: &CStr) -> CudaResult<CUfunction> {
    let mut function = null_mut();
    // SAFETY: the module is loaded, and `function` outlives the call.
    unsafe { gpu.api.cuModuleGetFunction(&mut function, module, name.as_ptr()) }?;
    Ok(function)
}

/// A kernel whose blocks take every place on the GPU, several times over.
pub struct BulkKernel {
    kernels: Arc<Kernels>,
    function: CUfunction,
    grid: Grid,
    block: Nanos,
}

impl BulkKernel {
    pub fn new(kernels: Arc<Kernels>, bulk: Bulk) -> CudaResult<Self> {
        const THREADS: u32 = 256;
        let resident = kernels.gpu.threads_per_multiprocessor().unwrap_or(2_048) / THREADS;
        let blocks = resident.max(1) * kernels.multiprocessors * bulk.waves();
        let function = function(kernels.gpu, kernels.module, c"bulk_work")?;
        Ok(Self { kernels, function, grid: Grid { blocks, threads: THREADS }, block: bulk.block })
    }

    pub fn launch(&self, stream: &Stream) -> CudaResult<()> {
        self.kernels.launch(stream, self.function, self.grid, &self.block.0)
    }
}

impl Drop for Kernels {
    fn drop(&mut self) {
        // SAFETY: we own the module, and its functions go with it.
        self.gpu.release(|api| unsafe { api.cuModuleUnload(self.module) });
    }
}

/// Whether the matrix is small enough for the `sgemv_warp` kernel.
fn fits_one_warp(size: Size) -> bool {
    size.rows <= 32 && size.columns <= 4
}

/// The grid, and how many threads share a row.
fn layout(size: Size, multiprocessors: u32) -> (Grid, u32) {
    const BLOCK: u64 = 256;
    const WARP: u64 = 32;
    const LOADS_PER_THREAD: u32 = 4;
    // Each block costs two atomics on one address, so no more run than can be resident.
    const BLOCKS_PER_MULTIPROCESSOR: u64 = 4;

    let loads = if size.columns.is_multiple_of(4) { size.columns / 4 } else { size.columns };
    let lanes = u64::from(loads.div_ceil(LOADS_PER_THREAD)).next_power_of_two().min(BLOCK);
    let wanted = u64::from(size.rows) * lanes;
    let threads = wanted.next_multiple_of(WARP).min(BLOCK);
    let blocks =
        wanted.div_ceil(threads).min(u64::from(multiprocessors) * BLOCKS_PER_MULTIPROCESSOR);
    (Grid { blocks: blocks as u32, threads: threads as u32 }, lanes as u32)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_size_takes_the_path_for_one_block() {
        let size = Size { rows: 4, columns: 2 };
        assert!(fits_one_warp(size));
        assert_eq!(layout(size, 16), (Grid { blocks: 1, threads: 32 }, 1));
    }

    #[test]
    fn the_arguments_are_as_long_as_the_kernels_expect() {
        let takes =
            |kernel: &str, bytes: usize| PTX.contains(&format!("{kernel}_param_0[{bytes}]"));
        assert!(takes("sgemv", size_of::<SgemvArguments>()));
        assert!(takes("sgemv_warp", std::mem::offset_of!(SgemvArguments, grid_state)));
    }

    #[test]
    fn a_block_holds_whole_warps_and_whole_rows() {
        let sides = [1, 2, 3, 5, 33, 100, 255, 1_000, 4_097, 65_536, i32::MAX as u32];
        for (rows, columns) in sides.iter().flat_map(|&rows| sides.map(|columns| (rows, columns))) {
            let (grid, lanes) = layout(Size { rows, columns }, 132);
            assert!(grid.blocks >= 1 && grid.threads % 32 == 0 && grid.threads % lanes == 0);
        }
    }
}
