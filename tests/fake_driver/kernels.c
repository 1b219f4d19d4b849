// The kernels of kernels/probe.cu, and the GPU's timer.
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "fake.h"

atomic_int fault;
static atomic_ullong sgemvs, jumped;

u64 host_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_RAW, &now);
    return now.tv_sec * 1000000000ull + now.tv_nsec;
}

void sleep_until(u64 host_time) {
    for (u64 now; (now = host_now()) < host_time;) {
        struct timespec rest = {(host_time - now) / 1000000000, (host_time - now) % 1000000000};
        nanosleep(&rest, NULL);
    }
}

static u64 device_now(void) {
    u64 tick = setting("FAKE_TICK", 32);
    u64 time = 1700000000000000000ull + (u64)(host_now() * setting("FAKE_RATE", 1)) + jumped;
    return time / tick * tick;
}

static void sgemv(const struct sgemv *job) {
    u64 count = ++sgemvs, tear = setting("FAKE_TEAR_EVERY", 0);
    if (count == setting("FAKE_JUMP_AT", 0)) jumped = 1000000000;
    if (count == setting("FAKE_FAULT_AT", 0)) fault = 700;
    if (fault) return;
    u64 start = device_now() - (tear && count % tear == 0 ? 1ull << 32 : 0);
    const float *x = as_gpu_sees(job->x);
    float *y = as_gpu_sees(job->y);
    for (size_t row = 0; row < job->rows - (size_t)setting("FAKE_WRONG", 0); row++) {
        y[row] = 0;
        for (size_t i = 0; i < job->columns; i++) y[row] += job->a[row * job->columns + i] * x[i];
    }
    if (job->end) *job->end = device_now();
    if (job->start) *job->start = start;
}

enum { PING = 0, BASE = 16, PONG, CYCLES, LIFETIME };

static void echo(_Atomic u64 *mailbox, u64 timeout) {
    u64 base = mailbox[BASE], answered = 0, ping, elapsed;
    while ((ping = mailbox[PING]) != ~0ull && (elapsed = device_now() - base) <= timeout) {
        if (ping != answered) mailbox[PONG] = ping << 48 | elapsed;
        answered = ping;
    }
    u64 lifetime = device_now() - base + 1;
    mailbox[CYCLES] = lifetime;
    mailbox[LIFETIME] = lifetime;
}

static void execute(const struct launch *launch) {
    _Atomic u64 *word = (_Atomic u64 *)launch->words[0];
    switch (launch->kernel) {
    case SGEMV: case SGEMV_WARP: sgemv(&launch->sgemv); break;
    case STAMP: if (word) *word = device_now(); break;
    case TICK: *word = setting("FAKE_TICK", 32); break;
    case ECHO: echo(word, launch->words[1]); break;
    case SPIN: case BULK: case WORK: break;
    }
}

struct pending {
    struct stream *stream;
    struct launch launch;
    u64 not_before;
};

static void *execute_later(void *argument) {
    struct pending *pending = argument;
    sleep_until(pending->not_before);
    execute(&pending->launch);
    pending->stream->busy = 0;
    free(pending);
    return NULL;
}

// When the GPU is free for a kernel that arrives now; 0 for at once.
static u64 free_at(const struct stream *stream) {
    const char *rival = getenv("FAKE_RIVAL");
    unsigned long long period, busy, now = host_now();
    if (stream->device == setting("FAKE_LATE_DEVICE", -1)) return now + 3000000;
    if (!rival || sscanf(rival, "%llu:%llu", &period, &busy) != 2) return past_other_process() ?: past_bulk(stream);
    u64 into_cycle = now % (period * 1000);
    return into_cycle < busy * 1000 ? now - into_cycle + busy * 1000 : 0;
}

u64 turn_in(const struct stream *stream) {
    u64 turn = free_at(stream) ?: host_now();
    return stream->working_until > host_now() ? stream->working_until : turn;
}

int is_busy(const struct stream *stream) {
    return stream->busy || stream->host_calls_done != stream->host_calls || stream->working_until > host_now();
}

void await_idle(struct stream *stream) {
    sleep_until(stream->working_until);
    while (stream->busy || stream->host_calls_done != stream->host_calls) sleep_until(host_now() + 20000);
}

void submit(struct stream *stream, const struct launch *launch) {
    if (stream->capture) {
        struct graph *graph = stream->capture;
        graph->launches = realloc(graph->launches, ++graph->count * sizeof *launch);
        graph->launches[graph->count - 1] = *launch;
        return;
    }
    stream->commands++;
    if (launch->kernel == WORK) {
        lock_managed(stream);
        stream->working_until = turn_in(stream) + launch->words[0];
        return;
    }
    await_idle(stream);
    lock_managed(stream);
    if (launch->kernel == SPIN) return hold_shared_gpu(stream->working_until = host_now() + launch->words[0]);
    u64 not_before = launch->kernel == SGEMV ? free_at(stream) : 0;
    if (!not_before && launch->kernel != ECHO) return execute(launch);

    // Stamped here, so that calibration has something to go on when no core is free for the thread.
    if (launch->kernel == ECHO) ((_Atomic u64 *)launch->words[0])[BASE] = device_now();
    struct pending *pending = malloc(sizeof *pending);
    *pending = (struct pending){stream, *launch, not_before};
    stream->busy = 1;
    pthread_t thread;
    if (pthread_create(&thread, NULL, execute_later, pending)) abort();
    pthread_detach(thread);
}
