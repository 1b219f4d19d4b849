//! A made-up CUDA program, as a profiler would see it. Times are in nanoseconds.

use super::US;

pub const CALL: i64 = 5 * US;
pub const QUEUE: i64 = 2 * US;

#[derive(Clone)]
pub struct Call {
    pub name: &'static str,
    pub pid: i64,
    pub tid: i64,
    pub start: i64,
    pub end: i64,
    pub correlation: i64,
}

#[derive(Clone)]
pub struct Work {
    /// A copy has none.
    pub kernel: Option<String>,
    pub pid: i64,
    pub device: i64,
    pub stream: i64,
    pub blocks: i64,
    pub start: i64,
    pub end: i64,
    pub correlation: i64,
}

/// What is added takes the process, thread, device, stream and grid that are set at the time.
#[derive(Clone, Default)]
pub struct Program {
    pub pid: i64,
    pub tid: i64,
    pub device: i64,
    pub stream: i64,
    pub blocks: i64,
    pub calls: Vec<Call>,
    pub work: Vec<Work>,
    /// `cudaStreamWaitEvent`, with its stream.
    pub waits: Vec<(Call, i64)>,
    /// Rows of Nsight Systems' other tables, with the table.
    pub others: Vec<(Call, &'static str)>,
    /// NVTX ranges or, in PyTorch, annotations.
    pub ranges: Vec<(Call, String)>,
    pub correlation: i64,
}

impl Program {
    pub fn new() -> Self {
        Self { pid: 40, tid: 41, stream: 7, blocks: 1, ..Self::default() }
    }

    pub fn call(&mut self, name: &'static str, start: i64, length: i64) -> &mut Self {
        self.correlation += 1;
        self.calls.push(self.record(name, start, length));
        self
    }

    /// A kernel of the latest call.
    pub fn kernel(&mut self, name: &str, start: i64, length: i64) -> &mut Self {
        self.add_work(Some(name.to_owned()), start, length)
    }

    pub fn copy(&mut self, submit: i64, start: i64, length: i64) -> &mut Self {
        self.call("cudaMemcpyAsync", submit, CALL).add_work(None, start, length)
    }

    /// A launch with an ordinary call.
    pub fn launch(&mut self, name: &str, submit: i64, start: i64, length: i64) -> &mut Self {
        self.call("cudaLaunchKernel", submit, CALL).kernel(name, start, length)
    }

    /// A launch that nothing holds up.
    pub fn prompt(&mut self, name: &str, submit: i64, length: i64) -> &mut Self {
        self.launch(name, submit, submit + CALL + QUEUE, length)
    }

    /// A launch whose call takes `call`.
    pub fn slow(&mut self, name: &str, submit: i64, call: i64) -> &mut Self {
        self.call("cudaLaunchKernel", submit, call).kernel(name, submit + call + QUEUE, 3 * US)
    }

    pub fn wait_for_event(&mut self, at: i64) -> &mut Self {
        self.call("cudaStreamWaitEvent", at, US);
        self.waits.push((self.record("", at, US), self.stream));
        self
    }

    pub fn other(&mut self, table: &'static str, name: &'static str, start: i64, length: i64) {
        self.others.push((self.record(name, start, length), table));
    }

    pub fn range(&mut self, name: &str, start: i64, length: i64) {
        self.ranges.push((self.record("", start, length), name.to_owned()));
    }

    pub fn on_stream(&mut self, stream: i64) -> &mut Self {
        self.stream = stream;
        self
    }

    pub fn in_thread(&mut self, tid: i64) -> &mut Self {
        self.tid = tid;
        self
    }

    fn record(&self, name: &'static str, start: i64, length: i64) -> Call {
        let &Self { pid, tid, correlation, .. } = self;
        Call { name, pid, tid, start, end: start + length, correlation }
    }

    fn add_work(&mut self, kernel: Option<String>, start: i64, length: i64) -> &mut Self {
        let &mut Self { pid, device, stream, blocks, correlation, .. } = self;
        let end = start + length;
        self.work.push(Work { kernel, pid, device, stream, blocks, start, end, correlation });
        self
    }
}

/// `count` times, about `gap` apart but never in step with anything.
pub fn dithered(count: usize, gap: i64) -> impl Iterator<Item = (usize, i64)> {
    let (mut random, mut now) = (fastrand::Rng::with_seed(6), 0);
    (0..count).map(move |index| {
        now += random.i64(gap * 3 / 4..gap * 5 / 4);
        (index, now)
    })
}
