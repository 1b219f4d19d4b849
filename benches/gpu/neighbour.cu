// A program that shares the GPU with gpulat. Usage: neighbour busy|cycle.
// `busy` keeps the whole GPU at work in batches of 50 kernels; `cycle` runs a short kernel at 1 kHz.
// It prints a line once it is at work. When its input closes, it prints the end (CLOCK_MONOTONIC)
// and the length of each batch or cycle, in nanoseconds.
#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <thread>

using Clock = std::chrono::steady_clock;

__global__ void work(float* out, int steps) {
    float value = threadIdx.x;
    for (int i = 0; i < steps; i++) value = fmaf(value, 0.999f, 1.0f);
    out[blockIdx.x * blockDim.x + threadIdx.x] = value;
}

static void finish() {
    if (cudaError_t status = cudaDeviceSynchronize()) fprintf(stderr, "CUDA error %d\n", status), exit(1);
}

int main(int argc, char** argv) {
    if (argc != 2) return fputs("usage: neighbour busy|cycle\n", stderr), 2;
    const bool busy = !strcmp(argv[1], "busy");
    int multiprocessors;
    cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0);
    const int blocks = multiprocessors * 8;
    float* out;
    cudaMalloc(&out, blocks * 256 * sizeof(float));
    work<<<blocks, 256>>>(out, 1);
    finish();
    puts("at work"), fflush(stdout);

    std::atomic<bool> closed{false};
    std::thread input([&] { getchar(), closed = true; });
    std::deque<std::pair<long, long>> cycles;
    const auto period = std::chrono::milliseconds(busy ? 0 : 1);
    for (auto due = Clock::now(); !closed; due = std::max(due + period, Clock::now())) {
        while (Clock::now() < due) {}
        for (int i = 0; i < (busy ? 50 : 1); i++) work<<<blocks, 256>>>(out, busy ? 100000 : 5000);
        finish();
        const auto done = Clock::now();
        cycles.emplace_back(done.time_since_epoch().count(), (done - due).count());
    }
    input.join();
    for (auto [end, length] : cycles) printf("%ld %ld\n", end, length);
}
