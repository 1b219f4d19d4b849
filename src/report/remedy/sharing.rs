//! Ways for urgent work to get past other work on the GPU. `sweep sharing` measures them.

use super::Remedy;
use crate::model::Sharing;
use crate::model::gpu_work::Streams;

const MEASURE_IT: &str = "`gpulat sweep sharing` measures what each way gains on this GPU";

impl Remedy {
    /// For a loop that waits behind `kernel`, which its own process launches.
    pub fn get_past(kernel: &str, streams: Streams) -> Self {
        let (priority, partition) = (how_to(Sharing::Priority), how_to(Sharing::GreenContexts));
        match streams {
            Streams::Preferred => Self::new(format!(
                "The loop's stream has the higher priority already, but it still waits for each \
                 running block of {kernel}. Give those blocks less to do each, or {partition} \
                 {MEASURE_IT}"
            ))
            .costs(
                "With green contexts, the other work has fewer multiprocessors and takes longer",
            ),
            Streams::Shared => Self::new(format!(
                "The two share a stream. The loop would also wait in an ordinary stream of its \
                 own, so {priority} {MEASURE_IT}"
            )),
            Streams::NotPreferred | Streams::Unknown => {
                Self::new(format!("Let the loop go first, and {priority} {MEASURE_IT}"))
            }
        }
    }
}

/// The end of a sentence.
pub fn how_to(sharing: Sharing) -> &'static str {
    match sharing {
        Sharing::SameStream | Sharing::OwnStream => {
            "give the urgent kernel a stream of its own, from \
             cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking)."
        }
        Sharing::Priority => {
            "give the urgent kernel a high-priority stream: \
             cudaDeviceGetStreamPriorityRange(&least, &greatest), then \
             cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, greatest); in PyTorch, \
             torch.cuda.Stream(priority=-1). It still waits for a running block, so keep those short."
        }
        Sharing::GreenContexts => {
            "reserve multiprocessors for the urgent kernel with green contexts: \
             cuDeviceGetDevResource and cuDevSmResourceSplitByCount, then for each of the two parts \
             cuDevResourceGenerateDesc, cuGreenCtxCreate and cuGreenCtxStreamCreate (in CUDA 12.4, \
             cuCtxFromGreenCtx and cuStreamCreate)."
        }
        Sharing::Process => "run the urgent kernel in a process of its own.",
        Sharing::Mps => {
            "run the urgent kernel in a process of its own, with both under MPS \
             (nvidia-cuda-mps-control -d)."
        }
    }
}
