// A 100 Hz loop that meets a trouble on the host about once a second, and loses 40 ms to it.
// Usage: troubles none|slow|mutex|read. It runs for $SECS seconds, or else for 12.
#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <string>
#include <thread>

#define APART __attribute__((noinline))

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

const auto PERIOD = 10ms, TROUBLE = 40ms;
const int CYCLES_BETWEEN_TROUBLES = 93, BLOCKS = 1024, THREADS = 256;

static std::mutex map;
static sem_t asked, locked;
static int serial[2];
static volatile unsigned long sink;

__global__ void filter(float* cells) {
    float& cell = cells[blockIdx.x * THREADS + threadIdx.x];
    for (int step = 0; step < 2000; step++) cell = cell * 0.999f + 1;
}

static void check(int status) {
    if (status) fprintf(stderr, "error %d\n", status), exit(1);
}

// A macro, so that the time is spent in the function that uses it.
#define COMPUTE(time)                                               \
    for (auto end = Clock::now() + (time); Clock::now() < end;)     \
        for (int step = 0; step < 20000; step++) sink = sink * 31 + step

APART void track() { COMPUTE(1ms); }
APART void replan() { COMPUTE(TROUBLE); }
APART void rebuild_map() { COMPUTE(TROUBLE + 1ms); }

APART void read_map() {
    std::lock_guard<std::mutex> guard(map);
    sink = sink + 1;
}

APART void read_odometry() {
    char byte;
    check(read(serial[0], &byte, 1) != 1);
}

static void mapper() {
    pthread_setname_np(pthread_self(), "mapper");
    while (!sem_wait(&asked)) {
        std::lock_guard<std::mutex> guard(map);
        sem_post(&locked);
        rebuild_map();
    }
}

static void wheels() {
    while (!sem_wait(&asked)) {
        std::this_thread::sleep_for(TROUBLE);
        check(write(serial[1], "x", 1) != 1);
    }
}

int main(int count, char** words) {
    const std::string trouble = count == 2 ? words[1] : "";
    if (trouble != "none" && trouble != "slow" && trouble != "mutex" && trouble != "read") {
        fprintf(stderr, "Usage: troubles none|slow|mutex|read\n");
        return 2;
    }
    float* cells;
    check(cudaMalloc(&cells, BLOCKS * THREADS * sizeof(float)));
    check(pipe(serial) || sem_init(&asked, 0, 0) || sem_init(&locked, 0, 0));
    std::thread(trouble == "mutex" ? mapper : wheels).detach();

    const char* seconds = getenv("SECS");
    auto due = Clock::now();
    const auto end = due + std::chrono::duration<double>(seconds ? atof(seconds) : 12);
    for (int cycle = 1; due < end; cycle++) {
        filter<<<BLOCKS, THREADS>>>(cells);
        track();
        if (cycle % CYCLES_BETWEEN_TROUBLES == 0) {
            if (trouble == "slow") replan();
            if (trouble == "mutex") sem_post(&asked), sem_wait(&locked), read_map();
            if (trouble == "read") sem_post(&asked), read_odometry();
        }
        filter<<<BLOCKS, THREADS>>>(cells);
        check(cudaStreamSynchronize(0));
        while (due < Clock::now()) due += PERIOD;
        std::this_thread::sleep_until(due);
    }
}
