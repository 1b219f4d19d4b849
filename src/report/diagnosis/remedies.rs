//! The fixes that only findings give. Those that `doctor` gives too are in `report::remedy`.

use crate::report::remedy::Remedy;

impl Remedy {
    pub fn warm_up() -> Self {
        Self::new(
            "Warm up: run each kernel and graph once, on each thread and stream, before time \
             matters. `CUDA_MODULE_LOADING=EAGER` moves the loading to start-up",
        )
        .costs("A longer start-up and, with eager loading, more memory")
        .undone_by("Start the program without the variable")
    }

    pub fn limit_backlog() -> Self {
        Self::new(
            "None is needed for throughput. For latency, keep fewer launches in flight, or give \
             urgent kernels a stream of their own with a high priority. `gpulat sweep sharing` shows \
             what that and other ways gain on this GPU",
        )
    }

    pub fn watch_instead() -> Self {
        Self::new(
            "Your program needs none: it is the probe that slows it, by a context switch in each \
             cycle that follows a launch. Measure the program itself: `gpulat watch -- PROGRAM`",
        )
    }

    pub fn allocate_once() -> Self {
        Self::new(
            "Allocate once at start-up and reuse the buffers; submit from one thread; give each GPU \
             a process of its own",
        )
        .costs("The buffers stay allocated for the life of the program")
    }

    pub fn pool_memory() -> Self {
        Self::new(
            "Allocate before the loop and reuse the buffers, or use a memory pool \
             (`cudaMallocAsync`)",
        )
        .costs("The memory stays taken while the program runs")
    }

    pub fn look_outside_the_probe() -> Self {
        Self::new(
            "The probe has one thread and allocates nothing, so look outside it: for a program \
             that allocates or frees GPU memory, or queries the driver, at those times",
        )
    }

    pub fn find_who_holds_the_driver() -> Self {
        Self::new(
            "The kernel's driver keeps the call waiting. Stop the GPU's other clients, such as a \
             desktop or a monitor: `gpulat run` on that machine names them",
        )
    }

    pub fn find_where_calls_block() -> Self {
        Self::new(
            "Look for threads that allocate or launch at the same time, and for a busy CPU. \
             `nsys profile --trace=cuda,osrt` shows where a call blocks",
        )
    }

    pub fn move_work_out_of_the_loop() -> Self {
        Self::new(
            "Find what the thread computes in those cycles, with a sampling profiler such as \
             `py-spy` or `perf`, and move it to another thread. In Python it is often the garbage \
             collector: try `gc.freeze()` and `gc.disable()` before the loop",
        )
    }

    pub fn find_what_the_thread_waits_for() -> Self {
        Self::new(
            "Find what the thread waits for in those cycles: late input, a sleep, a file or the \
             terminal, a lock such as Python's GIL, or a core on a busy machine. `strace -T -p PID` \
             shows the call",
        )
    }

    pub fn trace_less() -> Self {
        Self::new(
            "Discount these launches, or trace less. `gpulat run` measures without a profiler",
        )
    }

    pub fn feed_the_gpu() -> Self {
        Self::new(
            "The queue only builds up in bursts, and in between the GPU waits for the host. For \
             throughput, look at the host's code, its copies and its waits",
        )
    }

    pub fn load_before_sharing() -> Self {
        Self::new(
            "Run each kernel once before other threads start, or set `CUDA_MODULE_LOADING=EAGER`: \
             loading code waits for the GPU, and holds every thread's launches meanwhile",
        )
    }

    pub fn trace_whole_graphs() -> Self {
        Self::new(
            "Trace graphs as a whole, with `nsys profile --cuda-graph-trace=graph`. That needs \
             a driver for CUDA 11.7, which JetPack 5 lacks. `gpulat sweep graph` measures them without a profiler",
        )
    }

    pub fn inspect_gpu(index: u32) -> Self {
        Self::new(format!(
            "See what sets it apart: its clients and clocks (`nvidia-smi -q`), and its link and \
             NUMA node (`nvidia-smi topo -m`). Then probe it alone: `gpulat run --device {index}`"
        ))
    }

    pub fn fewer_busy_streams() -> Self {
        Self::new("Keep fewer than 32 streams busy: there can be no more queues")
    }

    pub fn fewer_probe_threads() -> Self {
        Self::new("Measure with fewer --threads, or with `--pacing sleep`")
    }

    pub fn stop_the_signals() -> Self {
        Self::new("Find what sends SIGSTOP (job control, a debugger, cpulimit), and end it")
    }

    /// For a limit that the probe reaches by its own spinning.
    pub fn after_letting_the_probe_sleep(self) -> Self {
        let fix = format!("Measure with `--pacing sleep`. If your program spins too: {}", self.fix);
        Self { fix, ..self }
    }
}
