//! The deadline for the probe's set-up.

use crate::model::{ColdStep, Failure, Nanos};

/// `step` is the last one that was announced: one of [`ColdStep`]'s, or else plain words.
pub fn too_slow(timeout: Nanos, step: &str) -> Failure {
    let doing = match step {
        ColdStep::DRIVER => "starting the driver (cuInit)",
        ColdStep::CONTEXT => "creating the context (cuDevicePrimaryCtxRetain)",
        ColdStep::MODULE => "loading the module of kernels (cuModuleLoadData)",
        ColdStep::ALLOCATION => "making the first allocation",
        ColdStep::COPY => "making the first copy",
        ColdStep::LAUNCH => "making the first launch",
        ColdStep::CUBLAS_HANDLE | ColdStep::CUBLAS_SGEMV => "starting cuBLAS",
        ColdStep::GRAPH_INSTANTIATE | ColdStep::GRAPH_UPLOAD => "preparing the graph",
        words => words,
    };
    Failure::gpu(format!(
        "start-up had not finished after {timeout}: it was still {doing}. If the machine is only \
         slow, raise --start-timeout. Otherwise `sudo dmesg | tail` may say why; an MPS server \
         that serves another user also makes a start wait"
    ))
}
