//! Reads the signs that a process compiled, loaded or tried out code during a cycle.

use itertools::Itertools;

use super::kernels::{Kernel, KernelId, Kernels};
use super::profile::{CycleWork, Profile};
use crate::model::Nanos;
use crate::model::gpu_work::{Compilation, Compiler};

/// A cycle counts as autotuning if it has at least this many extra event waits, and launches at
/// least `FEWEST_CANDIDATES` kernels that a usual cycle does not.
const FEWEST_TRIALS: u32 = 8;
const FEWEST_CANDIDATES: usize = 3;
/// Parts of the names of cuDNN's convolutions.
const OF_CUDNN: [&str; 5] = ["cudnn", "fprop", "convolve", "winograd", "nchwToNhwc"];

/// What any thread of the process did in preparation during one cycle.
#[derive(Default)]
pub struct Preparations {
    /// The kernels that were launched for the first time.
    pub new_kernels: Vec<KernelId>,
    /// How many modules were loaded. A compiler in the program loads its output that way, while
    /// the CUDA runtime loads precompiled kernels as libraries.
    pub compiled_modules: u32,
    pub loads: u32,
    pub allocations: u32,
    /// The time spent in calls that loaded code, and in the first launches of kernels.
    pub loading: Nanos,
}

impl Preparations {
    /// `span` is the cycle with the gap before it. A compiler works on the host, or in another
    /// process, so it can have taken all of that. Loading takes only the time of its calls.
    pub fn compilation(
        &self,
        work: &CycleWork,
        span: Nanos,
        profile: &Profile,
        kernels: &Kernels,
    ) -> Option<Compilation> {
        let launched = work.runs.iter().map(|run| run.kernel);
        let rare = launched.filter(|&kernel| profile.launches(kernel) == 0).unique().collect_vec();
        let trials = work.event_waits.saturating_sub(profile.event_waits());
        let has_prepared = self.allocations + self.loads > 0 || !self.new_kernels.is_empty();
        let has_tuned = trials >= FEWEST_TRIALS && rare.len() >= FEWEST_CANDIDATES && has_prepared;
        let has_compiled = self.compiled_modules > 0 && !self.new_kernels.is_empty();
        let unusual = || self.new_kernels.iter().chain(&rare).map(|&id| &kernels[id]);
        let any_name = |fits: &dyn Fn(&str) -> bool| {
            unusual().filter_map(|kernel| kernel.full_name.as_deref()).any(fits)
        };
        let by = match () {
            () if !has_tuned && self.new_kernels.is_empty() => return None,
            () if !has_tuned && !has_compiled => Compiler::LazyLoading,
            () if any_name(&|name| name.starts_with("triton_")) => Compiler::TorchCompile,
            () if any_name(&is_of_xla) => Compiler::Xla,
            () if has_tuned && any_name(&is_of_cudnn) => Compiler::CudnnSearch,
            () if has_tuned => Compiler::Autotuner,
            () => Compiler::Other,
        };
        let is_of_the_search = |it: &&Kernel| by == Compiler::CudnnSearch && is_of_cudnn(&it.name);
        Some(Compilation {
            by,
            new_kernels: self.new_kernels.len() as u32,
            kernel: unusual().find(is_of_the_search).or(unusual().next()).map(|it| it.name.clone()),
            loads: self.loads,
            allocations: self.allocations,
            trials: if has_tuned { trials } else { 0 },
            worth: if by == Compiler::LazyLoading { self.loading } else { span },
        })
    }
}

fn is_of_cudnn(name: &str) -> bool {
    OF_CUDNN.iter().any(|part| name.contains(part))
}

/// XLA names its kernels like `loop_add_fusion_3`, `input_reduce_fusion` and `gemm_fusion_dot`.
fn is_of_xla(name: &str) -> bool {
    let kinds = ["loop_", "input_", "gemm_", "fusion"];
    kinds.iter().any(|kind| name.starts_with(kind)) && name.split('_').contains("fusion")
}
