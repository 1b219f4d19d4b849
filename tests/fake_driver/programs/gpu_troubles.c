// A 50 Hz loop of twelve kernels on the fake driver. About every tenth cycle meets the trouble that
// the argument names. It runs until it is killed.
//   none       nothing
//   mapper     another thread puts a long kernel into the loop's stream
//   more       the cycle decodes many more tokens
//   compile    the cycle compiles and loads a new kernel
//   grow       one kernel takes far longer
//   node:N     no loop but a 20 ms kernel, N ms into each 207 ms of the clock, as FAKE_RIVAL has them
#define _GNU_SOURCE
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define MICROS 1000L
#define MILLIS 1000000L

int cuInit(int), cuCtxSetCurrent(intptr_t), cuStreamCreate(void **, int), cuStreamSynchronize(void *);
int cuModuleLoadData(void **, const char *), cuModuleGetFunction(void **, const char *, const char *);
int cuLaunchKernel(void *, int, int, int, int, int, int, int, void *, void **, void **);

static void *stream;

static long now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC_RAW, &time);
    return time.tv_sec * 1000 * MILLIS + time.tv_nsec;
}

static void sleep_until_phase(long period, long phase) {
    long rest = period - (now() - phase) % period;
    nanosleep(&(struct timespec){0, rest}, NULL);
}

static void launch(const char *name, long nanos) {
    void *kernel;
    cuModuleGetFunction(&kernel, "", name);
    cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){&nanos}, NULL);
}

static void *map(void *phase) {
    pthread_setname_np(pthread_self(), "mapper");
    for (cuCtxSetCurrent(1);; cuStreamSynchronize(stream)) {
        sleep_until_phase(207 * MILLIS, (long)phase);
        launch("_Z14integrate_workPf", 20 * MILLIS);
    }
    return NULL;
}

static void compile(int number) {
    char name[32];
    void *module;
    for (long end = now() + 60 * MILLIS; now() < end;) {}
    snprintf(name, sizeof name, "triton_work_%d", number % 200);
    cuModuleLoadData(&module, "");
    launch(name, 10 * MICROS);
}

int main(int count, char **arguments) {
    const char *trouble = arguments[1];
    pthread_t mapper;
    cuInit(0), cuCtxSetCurrent(1), cuStreamCreate(&stream, 1);
    if (!strncmp(trouble, "node:", 5)) map((void *)(atol(trouble + 5) * MILLIS));
    if (!strcmp(trouble, "mapper")) pthread_create(&mapper, NULL, map, NULL);
    for (int cycle = 0, troubled = 0;; cycle++) {
        sleep_until_phase(20 * MILLIS, 0);
        int is_hit = cycle > 30 && rand() % 10 == 0;
        for (int layer = 0; layer < 10; layer++) {
            char name[16];
            snprintf(name, sizeof name, "layer_work_%d", layer);
            launch(name, layer == 3 ? 2 * MILLIS : is_hit && layer == 6 && !strcmp(trouble, "grow") ? 12 * MILLIS : 200 * MICROS);
        }
        if (is_hit && !strcmp(trouble, "compile")) compile(troubled++);
        for (int token = is_hit && !strcmp(trouble, "more") ? 30 : 2; token > 0; token--) launch("decode_work", 400 * MICROS);
        cuStreamSynchronize(stream);
    }
}
