// Every kernel that gpulat launches. After a change, run scripts/ptx.
// The structs have twins in src/cuda/kernels.rs and tests/fake_driver/kernels.c.

typedef unsigned long long u64;

// Older Jetsons can tear this read by 2^32 ns. The host repairs that, so that a stamp costs one read.
__device__ __forceinline__ u64 now() {
    u64 time;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time) :: "memory");
    return time;
}

// Device memory in which the blocks of one launch agree on its stamps. All zero between launches.
struct GridState {
    u64 inverted_start;
    unsigned finished;
};

// y = A x, with A stored by rows. These 48 bytes end where a line of the constant cache does, and
// each further line that a kernel reads is one more miss.
struct Product {
    const float* a;
    const float* x;
    float* y;
    volatile u64* start;  // mapped host memory, or null
    volatile u64* end;    // likewise
    unsigned columns;
    unsigned host_reads;  // the host reads y as soon as it sees `end`
};

struct Sgemv : Product {
    GridState* grid_state;
    unsigned rows;
    unsigned lane_bits;  // 2^lane_bits threads share a row; at most the whole block
};

__device__ __forceinline__ float partial_dot(const Sgemv& job, unsigned row, unsigned lane, unsigned lanes) {
    const float* a = job.a + (u64)row * job.columns;
    float sum = 0.0f;
    if (job.columns % 4 == 0) {
        const float4* a4 = (const float4*)a;
        const float4* x4 = (const float4*)job.x;
#pragma unroll 4
        for (unsigned i = lane; i < job.columns / 4; i += lanes) {
            float4 left = a4[i], right = x4[i];
            sum += left.x * right.x + left.y * right.y + left.z * right.z + left.w * right.w;
        }
    } else {
#pragma unroll 4
        for (unsigned i = lane; i < job.columns; i += lanes) sum += a[i] * job.x[i];
    }
    return sum;
}

// The sum over the threads of a row, valid in its first thread. The whole block must call it.
__device__ __forceinline__ float row_sum(float sum, unsigned lanes) {
    __shared__ float of_warp[32];
    for (unsigned step = min(lanes, 32u) / 2; step > 0; step /= 2) sum += __shfl_down_sync(~0u, sum, step);
    if (lanes > 32) {
        unsigned warp = threadIdx.x / 32;
        if (threadIdx.x % 32 == 0) of_warp[warp] = sum;
        __syncthreads();
        if ((threadIdx.x & (lanes - 1)) == 0)
            for (unsigned other = 1; other < lanes / 32; other++) sum += of_warp[warp + other];
        __syncthreads();
    }
    return sum;
}

__device__ __forceinline__ void write_stamps(const Product& job, u64 start) {
    const u64 end = now();
    if (job.start) *job.start = start;
    if (job.end) *job.end = end;
}

// Blocks run in any order, so the last one to finish publishes the earliest start.
__device__ __forceinline__ void publish(const Sgemv& job, u64 start) {
    if (gridDim.x > 1) {
        __threadfence();
        if (atomicInc(&job.grid_state->finished, gridDim.x - 1) != gridDim.x - 1) return;
        if (job.host_reads) __threadfence_system(); else __threadfence();
        start = ~atomicExch(&job.grid_state->inverted_start, 0ull);
    }
    write_stamps(job, start);
}

extern "C" __global__ void sgemv(const Sgemv job) {
    const u64 start = now();
    const bool stamped = job.start || job.end;
    if (stamped && gridDim.x > 1 && threadIdx.x == 0) atomicMax(&job.grid_state->inverted_start, ~start);

    const unsigned lanes = 1u << job.lane_bits, lane = threadIdx.x & (lanes - 1);
    const unsigned rows_at_once = blockDim.x >> job.lane_bits;
    for (unsigned first = blockIdx.x * rows_at_once; first < job.rows; first += gridDim.x * rows_at_once) {
        const unsigned row = first + (threadIdx.x >> job.lane_bits);
        const float sum = row_sum(row < job.rows ? partial_dot(job, row, lane, lanes) : 0.0f, lanes);
        if (lane == 0 && row < job.rows) job.y[row] = sum;
    }

    if (!stamped) return;
    if (job.host_reads) __threadfence_system();
    __syncthreads();
    if (threadIdx.x == 0) publish(job, start);
}

// The same for up to 32 rows of up to 4 columns, with exactly one thread for each row. It has no
// loop, so all its loads are in flight at once.
extern "C" __global__ void sgemv_warp(const Product job) {
    const u64 start = now();
    const float* a = job.a + threadIdx.x * job.columns;
    float left[4], right[4];
#pragma unroll
    for (unsigned i = 0; i < 4; i++) {
        left[i] = i < job.columns ? a[i] : 0.0f;
        right[i] = i < job.columns ? job.x[i] : 0.0f;
    }
    job.y[threadIdx.x] = left[0] * right[0] + left[1] * right[1] + left[2] * right[2] + left[3] * right[3];
    if (job.host_reads) __threadfence_system();
    __syncthreads();
    if (threadIdx.x == 0) write_stamps(job, start);
}

// Brackets work that cannot stamp itself.
struct Stamp {
    volatile u64* word;  // or null, to do nothing
    u64 host_reads;
};

extern "C" __global__ void stamp(const Stamp job) {
    const u64 time = now();
    if (job.host_reads) __threadfence_system();
    if (job.word) *job.word = time;
}

// Holds the GPU for a time.
extern "C" __global__ void spin(const u64 nanos) {
    const u64 start = now();
    while (now() - start < nanos) {}
}

// A block holds its place on a multiprocessor until it has run for a time. A longer step of the
// timer than `PREEMPTED` is time in which another context had the GPU, and is no progress.
extern "C" __global__ void bulk_work(const u64 nanos) {
    const u64 PREEMPTED = 20000;
    __shared__ volatile unsigned done;
    if (threadIdx.x == 0) {
        // The count ends the kernel should the timer stand still.
        for (u64 ran = 0, last = now(), reads = 0; ran < nanos && reads < nanos; reads++) {
            const u64 time = now();
            if (time - last < PREEMPTED) ran += time - last;
            last = time;
        }
        done = 1;
    }
    // The other threads wait for the first, since a warp that exits may give up its place.
    __syncthreads();
    while (!done) {}
}

// The smallest step of the timer, or nothing if it stands still.
extern "C" __global__ void tick(volatile u64* smallest) {
    u64 best = ~0ull, last = now();
    for (unsigned reads = 0, steps = 0; reads < 200000 && steps < 64; reads++) {
        const u64 time = now();
        if (time == last) continue;
        best = min(best, time - last);
        last = time;
        steps++;
    }
    if (best != ~0ull) *smallest = best;
}

// Mapped host memory. The host writes only the first cache line, the GPU only the second.
struct Mailbox {
    u64 ping;  // a sequence number, or all ones to end the kernel
    u64 padding[15];
    u64 base;  // the time at which the kernel started
    u64 pong;  // sequence number << 48 | time since `base`: one word, so one atomic store
    u64 cycles;
    u64 lifetime;
};

struct Echo {
    volatile Mailbox* mailbox;
    u64 timeout;  // the host may be preempted, or blocked in this very launch
};

// Answers each ping with the time.
extern "C" __global__ void echo(const Echo job) {
    const u64 base = now();
    const long long first_cycle = clock64();
    job.mailbox->base = base;
    u64 answered = 0, elapsed = 0;
    // The count ends the kernel should the timer stand still.
    for (unsigned polls = 0; polls < 100000; polls++) {
        const u64 ping = job.mailbox->ping;
        // The branch on `ping` keeps the timer from being read before the ping has arrived.
        if (ping == ~0ull) break;
        elapsed = now() - base;
        if (elapsed > job.timeout) break;
        if (ping != answered) job.mailbox->pong = ping << 48 | elapsed;
        answered = ping;
    }
    job.mailbox->cycles = clock64() - first_cycle;
    job.mailbox->lifetime = max(now() - base, 1ull);
}
