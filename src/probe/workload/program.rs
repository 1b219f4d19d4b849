//! The kernels of one launch: a single sgemv, or chains of them, with stamps at both ends.

use std::sync::atomic::{AtomicU32, AtomicU64};

use super::{Bench, FirstUses};
use crate::cuda::{
    CudaResult, DeviceMemory, DevicePtr, Graph, GraphPlan, HostMemory, Marker, Operands, Sgemv,
    Stamps, Stream,
};
use crate::model::{ColdStep, Knobs};

pub struct Program {
    graph: Option<Graph>,
    chains: Vec<Chain>,
    operands: Operands,
    /// A start and an end for each chain. Zero means not written yet.
    pub stamps: HostMemory<AtomicU64>,
    _tallies: DeviceMemory,
}

struct Chain {
    nodes: u32,
    stamps: Stamps,
    /// In a chain of one node, it stamps the end too.
    first: Sgemv,
    middle: Sgemv,
    last: Sgemv,
}

impl Program {
    pub fn new(
        bench: &Bench,
        stream: &Stream,
        operands: Operands,
        knobs: &Knobs,
        first_uses: &mut FirstUses,
    ) -> CudaResult<Self> {
        let as_graph = knobs.graph > 0 && !knobs.experiment.graph_singly;
        let nodes = knobs.graph.max(1);
        let wanted = knobs.experiment.graph_chains.filter(|_| as_graph).map_or(1, u32::from);
        let count = wanted.clamp(1, nodes);

        let stamps = HostMemory::pinned(bench.gpu, 2 * count as usize)?;
        let zeros: Vec<_> =
            (0..count as usize * Stamps::TALLY_BYTES / 4).map(|_| AtomicU32::new(0)).collect();
        let tallies = DeviceMemory::new(bench.gpu, size_of_val(zeros.as_slice()))?;
        stream.copy_in(tallies.address, &zeros)?;
        stream.synchronize()?;

        let chain = |index: u32| {
            let start = stamps.address.offset(index as usize * 2 * size_of::<u64>());
            let tally = tallies.address.offset(index as usize * Stamps::TALLY_BYTES);
            let both = Stamps { start, end: start.offset(size_of::<u64>()), tally };
            Chain::new(bench, &operands, both, (nodes + index) / count)
        };
        let chains = (0..count).map(chain).collect();
        let mut program = Self { graph: None, chains, operands, stamps, _tallies: tallies };

        if let Some(cublas) = &bench.cublas {
            first_uses.step(ColdStep::CUBLAS_SGEMV, || {
                cublas.sgemv(stream, &operands).and_then(|()| stream.synchronize())
            })?;
        }
        if as_graph {
            let plan = program.capture(bench, stream)?;
            let graph = first_uses.step(ColdStep::GRAPH_INSTANTIATE, || plan.instantiate())?;
            if knobs.experiment.graph_upload {
                first_uses.once(ColdStep::GRAPH_UPLOAD, || {
                    graph.upload(stream).and_then(|()| stream.synchronize())
                })?;
            }
            program.graph = Some(graph);
        }
        Ok(program)
    }

    pub fn is_graph(&self) -> bool {
        self.graph.is_some()
    }

    #[inline]
    pub fn launch(&self, bench: &Bench, stream: &Stream) -> CudaResult<()> {
        match &self.graph {
            Some(graph) => graph.launch(stream),
            None => self.chains.iter().try_for_each(|chain| self.submit(chain, bench, stream)),
        }
    }

    fn capture(&self, bench: &Bench, stream: &Stream) -> CudaResult<GraphPlan> {
        let marker = Marker::new(bench.gpu)?;
        let branches: Vec<Stream> = self
            .chains
            .iter()
            .skip(1)
            .map(|_| Stream::new(bench.gpu))
            .collect::<CudaResult<_>>()?;
        GraphPlan::capture(stream, || {
            stream.mark(&marker)?;
            branches.iter().try_for_each(|branch| branch.follow(&marker))?;
            for (chain, stream) in self.chains.iter().zip([stream].into_iter().chain(&branches)) {
                self.submit(chain, bench, stream)?;
            }
            branches
                .iter()
                .try_for_each(|branch| branch.mark(&marker).and_then(|()| stream.follow(&marker)))
        })
    }

    #[inline]
    fn submit(&self, chain: &Chain, bench: &Bench, stream: &Stream) -> CudaResult<()> {
        let kernels = &bench.kernels;
        if let Some(cublas) = &bench.cublas {
            kernels.stamp(stream, chain.stamps.start, false)?;
            (0..chain.nodes).try_for_each(|_| cublas.sgemv(stream, &self.operands))?;
            return kernels.stamp(stream, chain.stamps.end, self.operands.host_reads);
        }
        kernels.sgemv(stream, &chain.first)?;
        (2..=chain.nodes).try_for_each(|node| {
            kernels.sgemv(stream, if node < chain.nodes { &chain.middle } else { &chain.last })
        })
    }
}

impl Chain {
    fn new(bench: &Bench, operands: &Operands, stamps: Stamps, nodes: u32) -> Self {
        let node = |start, end| bench.kernels.prepare(operands, Stamps { start, end, ..stamps });
        let none = DevicePtr::NULL;
        Self {
            nodes,
            stamps,
            first: node(stamps.start, if nodes == 1 { stamps.end } else { none }),
            middle: node(none, none),
            last: node(none, stamps.end),
        }
    }
}
