//! Bulk work that fills the GPU, and the ways in which the measured stream can share the GPU with
//! it.

use std::io::{Read, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;

use super::helper::{self, HelperProcess};
use crate::cuda::{BulkKernel, CudaResult, Gpu, Kernels, Stream, green};
use crate::model::{Bulk, Failure, Nanos, Sharing};
use crate::probe::gate::Gate;
use crate::probe::respawn::{BULK_COMMAND, own_command};
use crate::probe::thread_group::{Task, ThreadGroup};

/// A client that finds no daemon in this variable's folder runs without MPS.
const MPS_PIPE_VARIABLE: &str = "CUDA_MPS_PIPE_DIRECTORY";

/// The bulk work on one GPU.
pub struct BulkLoad {
    bulk: Bulk,
    /// The stream for the measured kernel, if this way of sharing needs a special one.
    pub measured_stream: Option<Arc<Stream>>,
    /// Absent when the work runs in another process.
    bulk_stream: Option<Arc<Stream>>,
    pub note: Option<String>,
    finished: Arc<AtomicU64>,
    pub process: Option<HelperProcess>,
}

impl BulkLoad {
    /// Creates the streams, or says why this way of sharing is not available here.
    pub fn prepare(bulk: Bulk, gpu: Gpu) -> Result<Self, Failure> {
        let (under_mps, mut note) = (gpu.is_mps_client() == Some(true), None);
        let plain = || Stream::new(gpu).map(Arc::new);
        let (measured_stream, bulk_stream) = match bulk.sharing {
            Sharing::SameStream => plain().map(|both| (Some(Arc::clone(&both)), Some(both)))?,
            Sharing::OwnStream => (None, Some(plain()?)),
            Sharing::Priority => (Some(Arc::new(Stream::urgent(gpu)?)), Some(plain()?)),
            Sharing::GreenContexts => {
                let [small, rest] = green::split(gpu)?;
                note = Some(format!(
                    "Green contexts gave the urgent kernel {} multiprocessors, and the bulk work {}.",
                    small.multiprocessors, rest.multiprocessors
                ));
                (Some(Arc::new(small.stream)), Some(Arc::new(rest.stream)))
            }
            Sharing::Mps if !under_mps => {
                return Err(Failure::input(format!(
                    "the probe is no client of MPS. Start the daemon first, with the same \
                     {MPS_PIPE_VARIABLE} (on a Jetson, from JetPack 6.1)"
                )));
            }
            Sharing::Process | Sharing::Mps => {
                let text = "MPS was running. Every row used it, except that the bulk work of \
                            \"separate process\" stayed outside.";
                note = under_mps.then(|| text.to_owned());
                (None, None)
            }
        };
        let finished = Arc::default();
        Ok(Self { bulk, measured_stream, bulk_stream, note, finished, process: None })
    }

    pub fn spawn(
        &mut self,
        group: &mut ThreadGroup,
        (device, gpu): (u32, Gpu),
        kernels: Arc<Kernels>,
    ) -> Result<(), Failure> {
        let (bulk, finished) = (self.bulk, Arc::clone(&self.finished));
        if let Some(stream) = self.bulk_stream.clone() {
            return group.spawn("load-bulk", move |_| {
                gpu.bind()?;
                let count = move || _ = finished.fetch_add(1, Relaxed);
                Ok(BulkThread { kernel: BulkKernel::new(kernels, bulk)?, stream, count })
            });
        }
        let mut command = own_command(BULK_COMMAND);
        command.args([device.to_string(), bulk.block.0.to_string()]);
        if bulk.sharing == Sharing::Process {
            command.env(MPS_PIPE_VARIABLE, "/dev/null/none");
        }
        let (process, mut output) = HelperProcess::start(command)?;
        self.process = Some(process);
        // The process writes a byte for each kernel. This thread ends when the process does.
        let count = move || {
            while let Ok(kernels @ 1..) = output.read(&mut [0; 64]) {
                finished.fetch_add(kernels as u64, Relaxed);
            }
        };
        let counter = thread::Builder::new().name("bulk-count".to_owned()).spawn(count);
        counter.map(drop).map_err(|error| Failure::input(format!("cannot start a thread: {error}")))
    }

    /// How many kernels have finished since the last call.
    pub fn take_finished(&self) -> u64 {
        self.finished.swap(0, Relaxed)
    }
}

/// Keeps one kernel in flight, so that a launch in the same stream waits for one and no more.
struct BulkThread<Count> {
    stream: Arc<Stream>,
    kernel: BulkKernel,
    count: Count,
}

impl<Count: FnMut()> Task for BulkThread<Count> {
    fn work(&mut self, gate: &Gate) -> CudaResult<()> {
        while gate.pass() {
            self.kernel.launch(&self.stream)?;
            self.stream.synchronize()?;
            (self.count)();
        }
        Ok(())
    }
}

/// The `main` of the process that does the bulk work.
pub fn bulk_apart(device: u32, block: Nanos) -> Result<(), Failure> {
    helper::serve(device, |group, gpu, mut output| {
        group.spawn("load-bulk", move |_| {
            gpu.bind()?;
            let bulk = Bulk { sharing: Sharing::Process, block };
            let kernel = BulkKernel::new(Arc::new(Kernels::load(gpu)?), bulk)?;
            let count = move || _ = output.write(&[1]);
            Ok(BulkThread { kernel, stream: Arc::new(Stream::new(gpu)?), count })
        })
    })
}
