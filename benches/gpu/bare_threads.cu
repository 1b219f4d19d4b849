// The barest loop that does the work of `gpulat sweep threads`: each thread launches on a stream
// of its own and sleeps on an event, and the first also waits as a calibration does.
// Usage: bare_threads THREADS SECONDS. Prints one line of JSON.
#include <cuda.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <vector>

using Clock = std::chrono::steady_clock;

__global__ void stamp(volatile long* word) { *word = 1; }

__global__ void hold() {
    for (const long start = clock64(); clock64() - start < 600000;) {}
}

static void check(int status) {
    if (status) fprintf(stderr, "CUDA error %d\n", status), exit(1);
}

int main(int argc, char** argv) {
    if (argc != 3) return fputs("usage: bare_threads THREADS SECONDS\n", stderr), 2;
    const int count = atoi(argv[1]);
    cudaFunction_t kernel;
    check(cudaSetDeviceFlags(cudaDeviceScheduleSpin));
    check(cudaGetFuncBySymbol(&kernel, (const void*)stamp));

    std::atomic<int> warm{0};
    std::vector<long> longest(count);
    std::vector<std::thread> threads;
    for (int index = 0; index < count; index++) threads.emplace_back([&, index] {
        CUstream stream;
        CUevent event;
        check(cudaSetDevice(0));
        check(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
        check(cuEventCreate(&event, CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING));
        long* word;
        check(cudaHostAlloc((void**)&word, 64, cudaHostAllocMapped));
        void* parameters[] = {&word};
        auto calibration = Clock::now();
        auto launch = [&] {
            if (index == 0 && Clock::now() > calibration) {
                hold<<<1, 1, 0, stream>>>();
                for (const auto until = Clock::now() + std::chrono::microseconds(250); Clock::now() < until;) {}
                check(cuStreamSynchronize(stream));
                calibration = Clock::now() + std::chrono::milliseconds(20);
            }
            const auto before = Clock::now();
            check(cuLaunchKernel(kernel, 1, 1, 1, 4, 1, 1, 0, stream, parameters, nullptr));
            const long call = (Clock::now() - before).count();
            check(cuEventRecord(event, stream));
            check(cuEventSynchronize(event));
            return call;
        };
        for (int i = 0; i < 50; i++) launch();
        for (warm++; warm < count;) std::this_thread::yield();
        long most = 0;
        const auto end = Clock::now() + std::chrono::duration<double>(atof(argv[2]));
        while (Clock::now() < end) most = std::max(most, launch());
        longest[index] = most;
    });
    for (auto& thread : threads) thread.join();
    printf("{\"max_ns\": %ld}\n", *std::max_element(longest.begin(), longest.end()));
}
