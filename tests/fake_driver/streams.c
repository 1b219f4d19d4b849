// Contexts, streams, events and captures. Misuse that would crash a real driver aborts.
#include <stdio.h>
#include <stdlib.h>

#include "fake.h"

enum { LEGACY = 1, PER_THREAD, MOST_DEVICES = 16, MOST_STREAMS = 4096 };
enum { NOT_READY = 600, CAPTURE_UNSUPPORTED = 900, CAPTURE_INVALIDATED };
enum { GLOBAL_MODE, THREAD_LOCAL_MODE, RELAXED_MODE };

struct event {
    struct stream *stream;
    _Atomic u64 time, place, place_among_others;
    int device, context;
};

static struct stream legacy[MOST_DEVICES];
static _Thread_local struct stream per_thread[MOST_DEVICES];
static struct stream *_Atomic created[MOST_STREAMS];
static atomic_int created_count, contexts[MOST_DEVICES], global_captures, capture_broken;
static _Thread_local int capture_mode, began_globally;

static void misuse(const char *what) { fprintf(stderr, "fake driver: %s\n", what), abort(); }

struct stream *stream_of(struct stream *handle) {
    if ((uintptr_t)handle > PER_THREAD) {
        if (handle->device < 0) misuse("a destroyed stream was used");
        return handle;
    }
    struct stream *stream = ((uintptr_t)handle == PER_THREAD ? per_thread : legacy) + current_device;
    return stream->device = current_device, stream;
}

static struct event *alive(struct event *event) {
    if (event->context != contexts[event->device]) misuse("an event of a destroyed context was used");
    return event;
}

int check_captures(void) {
    if (!global_captures || capture_mode != GLOBAL_MODE) return 0;
    capture_broken = 1;
    return CAPTURE_UNSUPPORTED;
}

int cuCtxGetCurrent(intptr_t *context) { return *context = current_device + 1, 0; }
int cuCtxGetDevice(int *device) { return *device = current_device, 0; }
int cuDevicePrimaryCtxReset_v2(int device) {
    contexts[device]++;
    return 0;
}

int cuCtxSynchronize(void) {
    for (int i = 0; i < created_count && i < MOST_STREAMS; i++)
        if (created[i] && created[i]->device == current_device) await_idle(created[i]), unlock_managed(created[i]);
    return await_idle(legacy + current_device), await_idle(per_thread + current_device), fault;
}

// From CUDA 13 on, the same name takes a context.
int cuCtxSynchronize_v2(intptr_t context) { return context == current_device + 1 ? cuCtxSynchronize() : 201; }

int cuStreamCreate(struct stream **stream, unsigned flags) {
    MAY_FAIL();
    *stream = calloc(1, sizeof **stream);
    (*stream)->device = current_device, (*stream)->flags = flags;
    created[created_count++ % MOST_STREAMS] = *stream;
    return 0;
}

int cuStreamDestroy_v2(struct stream *stream) { return await_idle(stream), stream->device = -1, 0; }
int cuStreamGetFlags(struct stream *stream, unsigned *flags) { return *flags = stream_of(stream)->flags, 0; }
int cuStreamQuery(struct stream *stream) { return fault ? fault : is_busy(stream_of(stream)) ? NOT_READY : 0; }

int cuStreamSynchronize(struct stream *stream) {
    MAY_FAIL();
    return stream = stream_of(stream), await_idle(stream), unlock_managed(stream), fault;
}

int cuEventCreate(struct event **event, unsigned flags) {
    MAY_FAIL();
    *event = calloc(1, sizeof **event);
    return (*event)->device = current_device, (*event)->context = contexts[current_device], 0;
}

int cuEventDestroy_v2(struct event *event) { return free(event), 0; }

// An event in the legacy stream stands behind the commands of all the streams that block.
static u64 commands_of_others(void) {
    u64 count = 0;
    for (int i = 0; i < created_count && i < MOST_STREAMS; i++) count += created[i] && !created[i]->flags ? created[i]->commands : 0;
    return count;
}

static atomic_int records;

__attribute__((destructor)) static void tell_records(void) {
    if (getenv("FAKE_EVENT") && records) printf("events: %d\n", records);
}

int cuEventRecord(struct event *event, struct stream *stream) {
    records++;
    for (u64 until = host_now() + 1000 * setting("FAKE_EVENT", 0); host_now() < until;) {}
    stream = stream_of(stream);
    if (alive(event)->device != stream->device) return 400;
    event->stream = stream, event->place = ++stream->commands;
    if (stream == legacy + stream->device) event->place_among_others = commands_of_others();
    event->time = stream->capture ? 0 : turn_in(stream);
    return 0;
}

static int reached(const struct event *event) {
    if (!event->stream || event->place != event->stream->commands) return 0;
    unlock_managed(event->stream);
    if (event->stream == legacy + event->device && event->place_among_others == commands_of_others())
        for (int i = 0; i < created_count && i < MOST_STREAMS; i++)
            if (created[i] && !created[i]->flags) unlock_managed(created[i]);
    return 0;
}

static int status_of(struct event *event) {
    if (alive(event)->stream && !event->time) misuse("an event was recorded into a capture, and asked about");
    return check_captures() ?: event->stream && (event->stream->busy || event->time > host_now()) ? NOT_READY : 0;
}

int cuEventQuery(struct event *event) { return status_of(event) ?: reached(event); }

int cuEventSynchronize(struct event *event) {
    if (!alive(event)->stream) return 0;
    while (event->stream->busy) await_idle(event->stream);
    return sleep_until(event->time), reached(event), fault;
}

int cuEventElapsedTime(float *millis, struct event *from, struct event *to) {
    int status = status_of(from) ?: status_of(to);
    return status ?: (*millis = (int64_t)(to->time - from->time) * setting("FAKE_RATE", 1) / 1e6, 0);
}

int cuStreamWaitEvent(struct stream *stream, struct event *event, unsigned flags) {
    stream = stream_of(stream);
    // Waiting for a captured event draws a stream into the capture.
    if (event->stream->capture) stream->capture = event->stream->capture;
    if (event->time > stream->working_until) stream->working_until = event->time;
    while (event->stream->busy) await_idle(event->stream);
    return 0;
}

int cuStreamIsCapturing(struct stream *stream, int *status) { return *status = !!stream_of(stream)->capture, 0; }

int cuThreadExchangeStreamCaptureMode(int *mode) {
    int previous = capture_mode;
    return capture_mode = *mode, *mode = previous, 0;
}

int cuStreamBeginCapture_v2(struct stream *stream, int mode) {
    global_captures += began_globally = mode == GLOBAL_MODE;
    return stream_of(stream)->capture = calloc(1, sizeof(struct graph)), 0;
}

int cuStreamEndCapture(struct stream *stream, struct graph **graph) {
    stream = stream_of(stream), global_captures -= began_globally;
    return *graph = stream->capture, stream->capture = NULL, capture_broken ? CAPTURE_INVALIDATED : 0;
}
