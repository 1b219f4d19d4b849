// The barest loop that does gpulat's default work flat out: a 4x2 sgemv through the driver API,
// polled by its stamps. Usage: bare_loop SECONDS. Prints one line of JSON.
#include <cuda.h>
#include <time.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <vector>

typedef long long Time;

__device__ Time device_now() {
    Time time;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time)::"memory");
    return time;
}

__global__ void sgemv(const float* a, const float* x, float* y, int columns, volatile Time* stamps) {
    Time start = device_now();
    float sum = 0;
    for (int i = 0; i < columns; i++) sum += a[threadIdx.x * columns + i] * x[i];
    y[threadIdx.x] = sum;
    __syncthreads();
    if (threadIdx.x == 0) {
        Time end = device_now();
        stamps[0] = start;
        stamps[1] = end;
    }
}

const int PINGS = 200;

__global__ void echo(volatile Time* ping, volatile Time* pongs) {
    for (int i = 0; i < PINGS; i++) {
        while (*ping != i + 1) {}
        pongs[i] = device_now();
    }
}

static Time host_now() {
    timespec now;
    clock_gettime(CLOCK_MONOTONIC_RAW, &now);
    return now.tv_sec * 1000000000ll + now.tv_nsec;
}

static void check(int status) {
    if (status) fprintf(stderr, "CUDA error %d\n", status), exit(1);
}

struct Offset {
    Time at, host_minus_device;
};

static Offset calibrate(volatile Time* ping, cudaStream_t stream) {
    volatile Time* pongs = ping + 16;
    for (int i = 0; i < 16 + PINGS; i++) ping[i] = 0;
    echo<<<1, 1, 0, stream>>>(ping, pongs);
    check(cudaGetLastError());
    Time low = -(1ll << 62), high = 1ll << 62;
    for (int i = 0; i < PINGS; i++) {
        Time sent = host_now();
        *ping = i + 1;
        while (!pongs[i]) {}
        high = std::min(high, host_now() - pongs[i]);
        low = std::max(low, sent - pongs[i]);
    }
    check(cudaStreamSynchronize(stream));
    return {host_now(), low + (high - low) / 2};
}

int main(int argc, char** argv) {
    const double seconds = argc > 1 ? atof(argv[1]) : 2;
    float *a, *x, *y;
    volatile Time *stamps, *mailbox;
    int columns = 2;
    cudaStream_t stream;
    cudaFunction_t kernel;
    for (float** buffer : {&a, &x, &y}) check(cudaMalloc(buffer, 32)), check(cudaMemset(*buffer, 1, 32));
    check(cudaHostAlloc((void**)&stamps, 4096, cudaHostAllocMapped));
    check(cudaHostAlloc((void**)&mailbox, 4096, cudaHostAllocMapped));
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    check(cudaGetFuncBySymbol(&kernel, (const void*)sgemv));
    void* parameters[] = {&a, &x, &y, &columns, &stamps};

    struct Sample {
        Time submit, start;
    };
    std::vector<Sample> samples(seconds * 500000 + 1000);
    auto launch = [&] {
        stamps[0] = stamps[1] = 0;
        Time submit = host_now();
        check(cuLaunchKernel(kernel, 1, 1, 1, 4, 1, 1, 0, stream, parameters, nullptr));
        while (!stamps[1] || !stamps[0]) {}
        return Sample{submit, stamps[0]};
    };
    for (int i = 0; i < 1000; i++) launch();

    const Offset before = calibrate(mailbox, stream);
    size_t count = 0;
    do samples[count] = launch();
    while (samples[count++].submit < before.at + seconds * 1e9 && count < samples.size());
    const Time elapsed = host_now() - before.at;
    const Offset after = calibrate(mailbox, stream);

    const double drift = double(after.host_minus_device - before.host_minus_device) / (after.at - before.at);
    std::vector<Time> latencies(count);
    for (size_t i = 0; i < count; i++)
        latencies[i] = samples[i].start + before.host_minus_device - samples[i].submit +
                       Time(drift * (samples[i].submit - before.at));
    std::sort(latencies.begin(), latencies.end());
    printf("{\"p50_ns\": %lld, \"p99_ns\": %lld, \"rate_hz\": %.0f}\n", latencies[count / 2],
           latencies[count * 99 / 100], count * 1e9 / elapsed);
}
