// A user's CUDA loop, for `gpulat watch` on the fake driver. Its arguments are NAME=NUMBER, with
// times in microseconds; `option` has the defaults. It prints "done" unless a driver call failed.
// With account=1, each cycle prints how long its launch calls took, and how long after it was due it ended.
// With RUNTIME_LIBRARY set, it only loads that CUDA runtime and prints its first answer.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define CHECK(call) do { int code = (call); if (code) printf("%s: %d\n", #call, code), exit(9); } while (0)

typedef void *Handle;
int cuInit(int), cuCtxSetCurrent(intptr_t), cuCtxSynchronize(void), cuDevicePrimaryCtxReset_v2(int);
int cuModuleGetFunction(Handle *, const char *, const char *);
int cuLaunchKernel(Handle, int, int, int, int, int, int, int, Handle, void **, void **);
int cuStreamCreate(Handle *, int), cuStreamDestroy_v2(Handle), cuStreamSynchronize(Handle), cuStreamQuery(Handle);
int cuEventCreate(Handle *, int), cuEventRecord(Handle, Handle), cuEventSynchronize(Handle);
int cuStreamWaitEvent(Handle, Handle, int), cuMemcpyDtoH_v2(void *, void *, size_t);
int cuStreamBeginCapture_v2(Handle, int), cuStreamEndCapture(Handle, Handle *);
int cuGraphInstantiateWithFlags(Handle *, Handle, long), cuGraphLaunch(Handle, Handle);
int cuMemAlloc_v2(void **, size_t), cuMemFree_v2(void *);
int cuLaunchHostFunc(Handle, void *, void *);
int cuGetProcAddress(const char *, void *, int, long);

enum wait { STREAM, CONTEXT, EVENT, POLL, DOWNLOAD, JOIN, OTHER_THREAD, PREVIOUS_EVENT, NEVER, HOST_FUNCTION };

static char **words;
static typeof(cuLaunchKernel) *launch_kernel = cuLaunchKernel;
static typeof(cuStreamSynchronize) *synchronize = cuStreamSynchronize;
static int (*push_range)(const char *), (*pop_range)(void);
static Handle functions[64];

static long option(const char *name, long otherwise) {
    for (char **word = words; *word; word++)
        if (!strncmp(*word, name, strlen(name)) && (*word)[strlen(name)] == '=') return atol(*word + strlen(name) + 1);
    return otherwise;
}

static long now(void) {
    struct timespec time;
    return clock_gettime(CLOCK_MONOTONIC, &time), time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

static void launch(int function, Handle stream, uint64_t micros) {
    uint64_t nanos = micros * 1000;
    CHECK(launch_kernel(functions[function], 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){&nanos}, NULL));
}

// As the CUDA runtime of this version does it.
static void resolve(int version, long flags) {
    int (*resolver)(const char *, void *, int, long, int *), outcome, answer = 0;
    CHECK(cuGetProcAddress("cuGetProcAddress", &resolver, version, 0));
    CHECK(resolver("cuLaunchKernel", &launch_kernel, version, flags, &outcome));
    CHECK(resolver("cuStreamSynchronize", &synchronize, version < 14000 ? version : 7000, flags, &outcome));
    int (*newer)(void *, int *);
    if (version >= 13000) CHECK(resolver("cuCtxSynchronize", &newer, version, 0, &outcome) || newer((void *)1, NULL));
    if (version >= 14000) CHECK(resolver("cuStreamSynchronize", &newer, version, 0, &outcome) || newer(NULL, &answer) || answer != 42);
}

// As NVTX's own headers do it.
static int ignore_range() { return 0; }
static void *core_table[16] = {[9] = &push_range, [11] = &pop_range};
static int table_of(int module, void ***table, unsigned *size) { return *table = core_table, *size = 16, module == 1; }
static const void *export_table(int id) {
    static struct { size_t size; void *table_of; } callbacks = {16, table_of};
    return id == 1 ? &callbacks : NULL;
}

static void load_nvtx(void) {
    const char *path = getenv("NVTX_INJECTION64_PATH");
    push_range = ignore_range, pop_range = ignore_range;
    int (*initialize)(void *) = path ? dlsym(dlopen(path, RTLD_LAZY), "InitializeInjectionNvtx2") : NULL;
    if (path) CHECK(!initialize(export_table));
}

struct waiter {
    sem_t launched, finished;
    Handle stream;
};

static void *wait_for_another(void *argument) {
    for (struct waiter *waiter = argument;; sem_post(&waiter->finished)) {
        sem_wait(&waiter->launched);
        CHECK(synchronize(waiter->stream));
    }
}

static void *allocate(void *unused) {
    for (void *memory;;) CHECK(cuMemAlloc_v2(&memory, 64) || cuMemFree_v2(memory));
}

static Handle capture(Handle stream) {
    Handle graph, instance;
    CHECK(cuStreamBeginCapture_v2(stream, 0));
    launch(0, stream, option("work", 300));
    usleep(500);
    CHECK(cuStreamEndCapture(stream, &graph) || cuGraphInstantiateWithFlags(&instance, graph, 0));
    return instance;
}

static void *loop(void *argument) {
    const long cycles = option("cycles", 100), period = option("period", 0), work = option("work", 300);
    const long launches = option("launches", 3), shapes = option("shapes", 1), devices = option("devices", 1);
    const long wait = option("wait", STREAM), graphs = option("graph", 0), resets = option("reset", 0);
    const long pause_every = option("pause_every", 0), trailing = option("trailing", 0), churn = option("churn", 0);
    const long own_stream = option("stream", wait != DOWNLOAD && devices == 1), random_sleep = option("random", 0);
    const long think = option("think", 0), account = option("account", 0);
    Handle stream = NULL, side, events[2], graph = NULL;
    struct waiter *waiter = calloc(1, sizeof *waiter);
    pthread_t thread;
    unsigned seed = 1;
    for (long cycle = 0, due = now(); cycle != cycles; cycle++) {
        if (cycle == 0 || (resets && cycle % resets == 0)) {
            if (cycle) CHECK(cuDevicePrimaryCtxReset_v2(0));
            CHECK((own_stream && cuStreamCreate(&stream, 1)) || cuStreamCreate(&side, 1));
            CHECK(cuEventCreate(events, 0) || cuEventCreate(events + 1, 0));
            waiter->stream = stream;
            if (wait == OTHER_THREAD) CHECK(pthread_create(&thread, NULL, wait_for_another, waiter));
        }
        const long began = now();
        push_range("frame"), push_range("layers");
        if (graphs && cycle % graphs == 0) launch(1, stream, 1), graph = capture(stream);
        for (int device = 0; device < devices; device++) {
            if (devices > 1) CHECK(cuCtxSetCurrent(device + 1));
            int first = rand_r(&seed) % shapes;
            if (graph) CHECK(cuGraphLaunch(graph, stream));
            for (int kernel = 0; kernel < launches && !graph; kernel++) {
                for (long until = now() + think; think && kernel == 1 && now() < until;) {}
                launch((first + kernel) % 64, stream, work / launches);
            }
        }
        const long launched = now();
        pop_range();
        if (churn) CHECK(cuStreamDestroy_v2(stream) || cuStreamCreate(&stream, 1) || cuCtxSynchronize());
        if (wait == EVENT || wait == JOIN || wait == PREVIOUS_EVENT) CHECK(cuEventRecord(events[cycle % 2], stream));
        for (int device = 0; device < devices && wait == STREAM; device++) {
            if (devices > 1) CHECK(cuCtxSetCurrent(device + 1));
            CHECK(synchronize(stream));
        }
        if (wait == CONTEXT) CHECK(cuCtxSynchronize());
        if (wait == EVENT || wait == PREVIOUS_EVENT) CHECK(cuEventSynchronize(events[(cycle + (wait != EVENT)) % 2]));
        while (wait == POLL && cuStreamQuery(stream) == 600) usleep(20);
        if (wait == DOWNLOAD) CHECK(cuMemcpyDtoH_v2(&thread, &due, 1));
        if (wait == JOIN) CHECK(cuStreamWaitEvent(side, events[cycle % 2], 0) || synchronize(side));
        if (wait == OTHER_THREAD) sem_post(&waiter->launched), sem_wait(&waiter->finished);
        if (wait == HOST_FUNCTION) CHECK(cuLaunchHostFunc(stream, sem_post, &waiter->finished) || sem_wait(&waiter->finished));
        pop_range();
        if (trailing) launch(63, stream, 1);
        if (account) printf("%ld %ld\n", launched - began, now() - (period ? due : began));
        if (cycle == option("announce", -1)) puts("running"), fflush(stdout);
        if (cycle == option("until_input", -1)) getchar();
        while (period && due <= now()) due += period;
        long pause = pause_every && cycle % pause_every == pause_every - 1 ? option("pause", 0) : 0;
        long rest = pause + (random_sleep ? rand_r(&seed) % random_sleep : period ? due - now() : 0);
        if (rest > 0) usleep(rest);
    }
    CHECK(cuCtxSynchronize());
    return NULL;
}

int main(int count, char **arguments) {
    words = arguments;
    if (getenv("RUNTIME_LIBRARY")) {
        int (*count_devices)(int *) = dlsym(dlopen(getenv("RUNTIME_LIBRARY"), RTLD_NOW), "cudaGetDeviceCount");
        return printf("cudaGetDeviceCount: %d\n", count_devices(&count)), 0;
    }
    CHECK(cuInit(0));
    load_nvtx();
    if (option("runtime", 0)) resolve(option("runtime", 0), option("flags", 0));
    char name[128] = "_Z4work";
    for (int index = 0; index < 64; index++, strcat(name, "i")) CHECK(cuModuleGetFunction(functions + index, "", name));
    if (option("look_for_newer", 0)) printf("%d\n", !!dlsym(RTLD_DEFAULT, "cuLaunchKernelEx"));
    pthread_t threads[512];
    if (option("allocate", 0)) CHECK(pthread_create(threads, NULL, allocate, NULL));
    for (int round = 0; round < option("rounds", 1); round++) {
        for (int index = 1; index < option("threads", 1); index++) CHECK(pthread_create(threads + index, NULL, loop, NULL));
        loop(NULL);
        for (int index = 1; index < option("threads", 1); index++) pthread_join(threads[index], NULL);
    }
    fflush(stdout);
    if (option("fork", 0) && !fork()) loop(NULL), exit(0);
    wait(NULL);
    if (option("exec", 0)) execl(arguments[0], arguments[0], "cycles=50", NULL);
    return puts("done"), 0;
}
