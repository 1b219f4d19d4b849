// A stand-in for libcuda and cuBLAS that runs gpulat's kernels on the CPU.
//
// Environment variables shape it:
//   FAKE_DEVICES=N              how many GPUs (1)
//   FAKE_JETSON=1               shared memory, and managed memory that crashes as a Jetson's does
//   FAKE_FREE_MIB=N             free GPU memory (4096)
//   FAKE_TICK=N, FAKE_RATE=X    the timer's step (32) and speed (1.0)
//   FAKE_JUMP_AT=N              the timer jumps by a second at the Nth sgemv
//   FAKE_TEAR_EVERY=N           every Nth start stamp is torn
//   FAKE_RIVAL=PERIOD:BUSY      another context holds the GPU, in microseconds
//   FAKE_LATE_DEVICE=N          that GPU starts every sgemv 3 ms late
//   FAKE_FAIL=FUNCTION:CODE:N   from its Nth call on, the function returns CODE; -1 never returns
//   FAKE_SLOW=FUNCTION:TIME:N   every Nth call of the function takes TIME microseconds more
//   FAKE_FAULT_AT=N             from the Nth sgemv on, kernels fault without a word
//   FAKE_WRONG=1                sgemv skips its last row
//   FAKE_MPS=1                  the process is a client of MPS
//   FAKE_CONNECTIONS_FAIL=N     cuInit fails when CUDA_DEVICE_MAX_CONNECTIONS is N
//   FAKE_ALLOCATION=N           allocating device memory takes N microseconds
//   FAKE_VERSION=N              the CUDA version, which limits what cuGetProcAddress knows (11040)
//   FAKE_EVENT=N                recording an event takes N microseconds; their count is printed at the end
//   FAKE_NO_NAMES=1             kernels have no names, as before CUDA 12.3
//   FAKE_ALONE=1                not even the processes of one `gpulat selftest` share the GPU
//
// Any kernel whose name contains "work" only takes time: its argument, in nanoseconds.
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

typedef uint64_t u64;

enum kernel { SGEMV = 1, SGEMV_WARP, STAMP, SPIN, TICK, ECHO, BULK, WORK };

struct sgemv {
    const float *a, *x;
    float *y;
    _Atomic u64 *start, *end;
    unsigned columns, host_reads;
    void *tally;
    unsigned rows, lane_bits;
};

struct launch {
    enum kernel kernel;
    union {
        struct sgemv sgemv;
        u64 words[2];
    };
};

struct graph {
    struct launch *launches;
    size_t count;
};

struct stream {
    atomic_int busy;
    int device;
    struct graph *capture;
    unsigned flags;
    int urgent, green;
    // When the work kernels that it has been given will be over.
    _Atomic u64 working_until;
    // How many kernels, events and host functions it has been given.
    _Atomic u64 commands;
    _Atomic u64 host_calls, host_calls_done;
};

extern _Thread_local int current_device;
// Turns the handles of the default streams into streams.
struct stream *stream_of(struct stream *handle);
int is_busy(const struct stream *stream);
// When the GPU gets to what is put into the stream now.
u64 turn_in(const struct stream *stream);
// What may not be called during another thread's global capture breaks that capture.
int check_captures(void);

extern atomic_int fault;

double setting(const char *name, double otherwise);
u64 host_now(void);
void sleep_until(u64 host_time);

// Runs the kernel now, or on a thread if it has to wait or takes time.
void submit(struct stream *stream, const struct launch *launch);
void await_idle(struct stream *stream);

void submit_bulk(struct stream *stream, unsigned blocks, u64 block);
// When this process's bulk work lets a kernel of the stream start; 0 for at once.
u64 past_bulk(const struct stream *stream);

// The processes of one `gpulat selftest` share a GPU. Any other process has its own.
void join_shared_gpu(void);
void hold_shared_gpu(u64 until);
// When another process lets go of the GPU; 0 if none holds it.
u64 past_other_process(void);

// Managed memory on a Jetson: a launch takes it from the CPU, and a sync gives it back. Waiting for
// an event does so only if nothing follows that event in its stream, not even another event.
void lock_managed(struct stream *stream);
void unlock_managed(struct stream *stream);
void *as_gpu_sees(const void *address);

int injected(const char *function);
#define MAY_FAIL() do { int code = injected(__func__); if (code) return code; } while (0)
