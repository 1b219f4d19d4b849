//! The kernels of one launch: a single sgemv, or chains of them, with stamps at both ends.

use std::sync::atomic::{AtomicU32, AtomicU64};

use super::{FirstUses, Resources};
use crate::cuda::{
    CudaResult, DeviceMemory, DevicePtr, Graph, GraphPlan, HostMemory, Marker, Operands, Sgemv,
    Stamps, Stream,
};
use crate::model::{ColdStep, Knobs};

pub struct LaunchSequence {
    graph: Option<Graph>,
    chains: Vec<Chain>,
    operands: Operands,
    /// A start and an end for each chain. Zero means not written yet.
    pub stamps: HostMemory<AtomicU64>,
    _grid_states: DeviceMemory,
}

struct Chain {
    nodes: u32,
    stamps: Stamps,
    /// The first kernel stamps the start, and the end too when it is the only one.
    first: Sgemv,
    middle: Sgemv,
    last: Sgemv,
}

impl LaunchSequence {
    pub fn new(
        resources: &Resources,
        stream: &Stream,
        operands: Operands,
        knobs: &Knobs,
        first_uses: &mut FirstUses,
    ) -> CudaResult<Self> {
        let as_graph = knobs.graph > 0 && !knobs.experiment.graph_singly;
        let nodes = knobs.graph.max(1);
        let wanted = knobs.experiment.graph_chains.filter(|_| as_graph).map_or(1, u32::from);
        let count = wanted.clamp(1, nodes);

        let stamps = HostMemory::pinned(resources.gpu, 2 * count as usize)?;
        let zeros: Vec<_> =
            (0..count as usize * Stamps::GRID_STATE_BYTES / 4).map(|_| AtomicU32::new(0)).collect();
        let grid_states = DeviceMemory::new(resources.gpu, size_of_val(zeros.as_slice()))?;
        stream.copy_in(grid_states.address, &zeros)?;
        stream.synchronize()?;

        let chain = |index: u32| {
            let start = stamps.address.offset(index as usize * 2 * size_of::<u64>());
            let grid_state = grid_states.address.offset(index as usize * Stamps::GRID_STATE_BYTES);
            let both = Stamps { start, end: start.offset(size_of::<u64>()), grid_state };
            Chain::new(resources, &operands, both, (nodes + index) / count)
        };
        let chains = (0..count).map(chain).collect();
        let mut sequence =
            Self { graph: None, chains, operands, stamps, _grid_states: grid_states };

        if let Some(cublas) = &resources.cublas {
            first_uses.step(ColdStep::CUBLAS_SGEMV, || {
                cublas.sgemv(stream, &operands).and_then(|()| stream.synchronize())
            })?;
        }
        if as_graph {
            let plan = sequence.capture(resources, stream)?;
            let graph = first_uses.step(ColdStep::GRAPH_INSTANTIATE, || plan.instantiate())?;
            if knobs.experiment.graph_upload {
                first_uses.once(ColdStep::GRAPH_UPLOAD, || {
                    graph.upload(stream).and_then(|()| stream.synchronize())
                })?;
            }
            sequence.graph = Some(graph);
        }
        Ok(sequence)
    }

    pub fn is_graph(&self) -> bool {
        self.graph.is_some()
    }

    #[inline]
    pub fn launch(&self, resources: &Resources, stream: &Stream) -> CudaResult<()> {
        match &self.graph {
            Some(graph) => graph.launch(stream),
            None => self.chains.iter().try_for_each(|chain| self.submit(chain, resources, stream)),
        }
    }

    fn capture(&self, resources: &Resources, stream: &Stream) -> CudaResult<GraphPlan> {
        let marker = Marker::new(resources.gpu)?;
        let branches: Vec<Stream> = self
            .chains
            .iter()
            .skip(1)
            .map(|_| Stream::new(resources.gpu))
            .collect::<CudaResult<_>>()?;
        GraphPlan::capture(stream, || {
            stream.mark(&marker)?;
            branches.iter().try_for_each(|branch| branch.follow(&marker))?;
            for (chain, stream) in self.chains.iter().zip([stream].into_iter().chain(&branches)) {
                self.submit(chain, resources, stream)?;
            }
            branches
                .iter()
                .try_for_each(|branch| branch.mark(&marker).and_then(|()| stream.follow(&marker)))
        })
    }

    #[inline]
    fn submit(&self, chain: &Chain, resources: &Resources, stream: &Stream) -> CudaResult<()> {
        let kernels = &resources.kernels;
        if let Some(cublas) = &resources.cublas {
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
    fn new(resources: &Resources, operands: &Operands, stamps: Stamps, nodes: u32) -> Self {
        let node =
            |start, end| resources.kernels.prepare(operands, Stamps { start, end, ..stamps });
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
