// A 50 Hz loop of twelve kernels on the fake driver. About every tenth cycle meets the trouble that
// the argument names. It runs until it is killed.
//   none       nothing
//   mapper     another thread puts a long kernel into the loop's stream
//   more       the cycle decodes many more tokens
//   compile    the cycle compiles and loads a new kernel
//   grow       one kernel takes far longer
//   swap       a long kernel runs in place of a short one
//   bystander  as grow, while another thread launches a tiny kernel and waits for it much later
//   uneven     as mapper, but the long kernel is short three times in four
//   reload     every cycle loads a kernel again, and some compute for long
//   node:N     no loop but a 20 ms kernel, N ms into each 207 ms of the clock, as FAKE_RIVAL has them
#define _GNU_SOURCE
#include <pthread.h>
#include <semaphore.h>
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

#define IS(name) !strcmp(trouble, name)

static const char *trouble;
static _Thread_local void *stream;
static void *loops_stream;
static sem_t to_draw;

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
    cuCtxSetCurrent(1), stream = loops_stream;
    for (int count = 1;; count++) {
        sleep_until_phase((IS("uneven") ? 67 : 207) * MILLIS, (long)phase);
        launch("_Z14integrate_workPf", IS("uneven") && count % 4 ? 300 * MICROS : 20 * MILLIS);
        cuStreamSynchronize(stream);
    }
    return NULL;
}

static void *draw(void *unused) {
    for (cuCtxSetCurrent(1), cuStreamCreate(&stream, 1); !sem_wait(&to_draw); cuStreamSynchronize(stream)) {
        launch("draw_work", 20 * MICROS);
        nanosleep(&(struct timespec){0, 15 * MILLIS}, NULL);
    }
    return NULL;
}

static void __attribute__((noinline)) archive(void) {
    for (long end = now() + 60 * MILLIS; now() < end;) {}
}

static void compile(int number) {
    char name[32];
    void *module;
    archive();
    snprintf(name, sizeof name, "triton_work_%d", number % 200);
    cuModuleLoadData(&module, "");
    launch(name, 10 * MICROS);
}

int main(int count, char **arguments) {
    pthread_t other;
    trouble = arguments[1];
    cuInit(0), cuCtxSetCurrent(1), cuStreamCreate(&stream, 1), loops_stream = stream;
    if (!strncmp(trouble, "node:", 5)) map((void *)(atol(trouble + 5) * MILLIS));
    if (IS("mapper") || IS("uneven")) pthread_create(&other, NULL, map, NULL);
    if (IS("bystander")) pthread_create(&other, NULL, draw, NULL);
    for (int cycle = 0, troubled = 0;; cycle++) {
        sleep_until_phase(20 * MILLIS, 0);
        int is_hit = cycle > 30 && rand() % 10 == 0, grows = is_hit && (IS("grow") || IS("bystander"));
        if (grows) sem_post(&to_draw);
        for (int layer = 0; layer < 10; layer++) {
            char name[16];
            snprintf(name, sizeof name, "layer_work_%d", layer);
            if (layer == 6 && is_hit && IS("swap")) launch("relocalise_work", 12 * MILLIS);
            else launch(name, layer == 3 ? 2 * MILLIS : layer == 6 && grows ? 12 * MILLIS : 200 * MICROS);
        }
        if (is_hit && IS("compile")) compile(troubled++);
        if (is_hit && IS("reload")) archive();
        if (IS("reload")) {
            // The fake driver ignores the upper bits of a handle, so this is the same kernel anew.
            void *module, *kernel;
            cuModuleLoadData(&module, ""), cuModuleGetFunction(&kernel, "", "fft_work");
            cuLaunchKernel((char *)kernel + ((long)cycle << 16), 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){&(long){1}}, NULL);
        }
        for (int token = is_hit && IS("more") ? 30 : 2; token > 0; token--) launch("decode_work", 400 * MICROS);
        cuStreamSynchronize(stream);
    }
}
