// A program that shares the GPU with gpulat. Usage: neighbour busy|cycle SECONDS.
// `busy` keeps the whole GPU at work and prints its throughput; `cycle` runs a short kernel at
// 1 kHz and prints how long its cycles took.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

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
    if (argc != 3) return fputs("usage: neighbour busy|cycle SECONDS\n", stderr), 2;
    int multiprocessors;
    cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0);
    const int blocks = multiprocessors * 8;
    float* out;
    cudaMalloc(&out, blocks * 256 * sizeof(float));
    work<<<blocks, 256>>>(out, 1);
    finish();

    const auto start = Clock::now();
    const auto end = start + std::chrono::duration<double>(atof(argv[2]));
    if (!strcmp(argv[1], "busy")) {
        long kernels = 0;
        for (; Clock::now() < end; finish())
            for (int i = 0; i < 50; i++, kernels++) work<<<blocks, 256>>>(out, 100000);
        printf("{\"kernels_per_s\": %.2f}\n", kernels / std::chrono::duration<double>(Clock::now() - start).count());
        return 0;
    }
    std::vector<long> cycles;
    for (auto due = start; due < end; due = std::max(due + std::chrono::milliseconds(1), Clock::now())) {
        while (Clock::now() < due) {}
        work<<<blocks, 256>>>(out, 5000);
        finish();
        cycles.push_back(std::chrono::nanoseconds(Clock::now() - due).count());
    }
    std::sort(cycles.begin(), cycles.end());
    printf("{\"p50_ns\": %ld, \"p99_ns\": %ld, \"max_ns\": %ld}\n", cycles[cycles.size() / 2],
           cycles[cycles.size() * 99 / 100], cycles.back());
}
