// Bare loops for measuring what `gpulat watch` costs. Each prints one line of JSON.
//   watched_loops costs    a tiny kernel and its wait, four overlapping streams, and launch calls
//   watched_loops memory   resident memory after one million launches, and after ten
//   watched_loops stamps   each cycle's time from the call to the kernel's own stamp
#include <cuda.h>
#include <time.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

typedef long long Time;
const int PINGS = 200;

__device__ Time device_now() {
    Time time;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time)::"memory");
    return time;
}

__global__ void work(volatile Time* stamp, Time length) {
    Time start = device_now();
    if (stamp) *stamp = start;
    while (device_now() - start < length) {}
}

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

static CUfunction function;
static cudaStream_t streams[4];
static volatile Time* shared;

static void launch(cudaStream_t stream, Time length = 0, volatile Time* stamp = nullptr) {
    void* arguments[] = {&stamp, &length};
    check(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, arguments, nullptr));
}

// The sorted times of a third of a second of cycles, after a warm-up.
template <typename Cycle> static std::vector<Time> timed(Cycle cycle) {
    std::vector<Time> times(200000);
    for (Time span : {50000000, 330000000}) {
        times.clear();
        for (Time end = host_now() + span, now = host_now(), next; now < end; now = next) {
            Time part = cycle();
            next = host_now();
            times.push_back(part ? part : next - now);
        }
    }
    std::sort(times.begin(), times.end());
    return times;
}

static void costs() {
    auto tiny = timed([] { return launch(streams[0]), check(cuStreamSynchronize(streams[0])), 0; });
    auto overlapping = timed([] {
        for (int kernel = 0; kernel < 16; kernel++) launch(streams[kernel % 4], 100000);
        for (auto stream : streams) check(cuStreamSynchronize(stream));
        return 0;
    });
    auto calls = timed([] {
        launch(streams[0]);
        Time began = host_now();
        for (int call = 0; call < 100; call++) launch(streams[0]);
        Time took = host_now() - began;
        return launch(streams[0]), check(cuStreamSynchronize(streams[0])), took;
    });
    printf("{\"tiny_per_s\": %.0f, \"streams_p50_ns\": %lld, \"streams_p99_ns\": %lld, \"call_ns\": %lld}\n",
           tiny.size() / 0.33, overlapping[overlapping.size() / 2], overlapping[overlapping.size() * 99 / 100],
           calls[calls.size() / 2] / 100);
}

static long resident_kib() {
    long pages = 0;
    FILE* file = fopen("/proc/self/statm", "r");
    check(fscanf(file, "%*d %ld", &pages) != 1 || fclose(file));
    return pages * sysconf(_SC_PAGESIZE) / 1024;
}

static void memory() {
    long early = 0;
    for (int count = 1; count <= 10000000; count++) {
        launch(streams[0]);
        if (count % 100 == 0) check(cuStreamSynchronize(streams[0]));
        if (count == 1000000) early = resident_kib();
    }
    printf("{\"one_million_kib\": %ld, \"ten_million_kib\": %ld}\n", early, resident_kib());
}

// The host's clock less the GPU's, from the closest of many exchanges with a running kernel.
static Time offset() {
    Time low = -(1ll << 62), high = 1ll << 62;
    memset((void*)shared, 0, (PINGS + 1) * sizeof(Time));
    echo<<<1, 1, 0, streams[1]>>>(shared, shared + 1);
    for (int i = 0; i < PINGS; i++) {
        Time sent = host_now();
        for (shared[0] = i + 1; !shared[i + 1];) {}
        high = std::min(high, host_now() - shared[i + 1]), low = std::max(low, sent - shared[i + 1]);
    }
    return check(cuStreamSynchronize(streams[1])), low + (high - low) / 2;
}

static void stamps() {
    std::vector<std::pair<Time, Time>> cycles;
    Time first = offset(), began = host_now();
    for (int cycle = 0; cycle < 2000; cycle++) {
        usleep(500 + rand() % 2000);
        Time submit = host_now();
        launch(streams[0], 20000, shared);
        check(cuStreamSynchronize(streams[0]));
        cycles.push_back({submit, Time(*shared)});
    }
    double drift = offset() - first;
    drift /= host_now() - began;
    const char* separator = "[";
    for (auto [submit, stamp] : cycles)
        printf("%s%lld", separator, stamp + first + Time(drift * (submit - began)) - submit), separator = ",";
    puts("]");
}

int main(int, char** arguments) {
    check(cudaHostAlloc((void**)&shared, (PINGS + 1) * sizeof(Time), cudaHostAllocMapped));
    check(cudaGetFuncBySymbol(&function, (void*)work));
    for (auto& stream : streams) check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    (!strcmp(arguments[1], "costs") ? costs : !strcmp(arguments[1], "memory") ? memory : stamps)();
}
