//! CUDA graphs, made by capturing a stream.

use cudarc::driver::sys::{CUgraph, CUgraphExec, CUstreamCaptureMode};

use super::{CudaResult, Gpu, Stream};

/// Captured work that cannot be launched yet.
pub struct GraphPlan {
    gpu: Gpu,
    handle: CUgraph,
}

impl GraphPlan {
    /// Captures what `submit` puts on `stream`, and on streams that follow it.
    pub fn capture(stream: &Stream, submit: impl FnOnce() -> CudaResult<()>) -> CudaResult<Self> {
        let gpu = stream.gpu;
        // Other threads allocate meanwhile, and cuBLAS may: a stricter mode would forbid both.
        let mode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
        // SAFETY: the stream is alive.
        unsafe { gpu.api.cuStreamBeginCapture_v2(stream.handle, mode) }?;
        let submitted = submit();
        let mut handle = std::ptr::null_mut();
        // SAFETY: the stream is capturing, and `handle` outlives the call.
        let ended = unsafe { gpu.api.cuStreamEndCapture(stream.handle, &mut handle) };
        let plan = ended.map(|()| Self { gpu, handle });
        submitted.and(plan)
    }

    pub fn instantiate(&self) -> CudaResult<Graph> {
        let mut handle = std::ptr::null_mut();
        // SAFETY: we own the graph, and `handle` outlives the call.
        unsafe { self.gpu.api.cuGraphInstantiateWithFlags(&mut handle, self.handle, 0) }?;
        Ok(Graph { gpu: self.gpu, handle })
    }
}

impl Drop for GraphPlan {
    fn drop(&mut self) {
        // SAFETY: we own the graph, and its instances do not need it.
        self.gpu.release(|api| unsafe { api.cuGraphDestroy(self.handle) });
    }
}

pub struct Graph {
    gpu: Gpu,
    handle: CUgraphExec,
}

impl Graph {
    pub fn upload(&self, stream: &Stream) -> CudaResult<()> {
        // SAFETY: both handles are alive.
        unsafe { self.gpu.api.cuGraphUpload(self.handle, stream.handle) }
    }

    #[inline]
    pub fn launch(&self, stream: &Stream) -> CudaResult<()> {
        // SAFETY: both handles are alive.
        unsafe { self.gpu.api.cuGraphLaunch(self.handle, stream.handle) }
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: we own the instance; the driver frees it once its launches are done.
        self.gpu.release(|api| unsafe { api.cuGraphExecDestroy(self.handle) });
    }
}
