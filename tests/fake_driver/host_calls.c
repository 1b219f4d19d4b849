// Functions of the program that run on a thread of the driver, when their stream gets to them.
#include <pthread.h>
#include <stdlib.h>

#include "fake.h"

struct host_call {
    struct stream *stream, *handle;
    void (*function)(void *);
    void (*callback)(struct stream *, int, void *);
    void *data;
    u64 not_before, number;
};

static void *call_in_turn(void *argument) {
    struct host_call *call = argument;
    struct stream *stream = call->stream;
    sleep_until(call->not_before);
    while (stream->busy || stream->host_calls_done != call->number) sleep_until(host_now() + 20000);
    if (call->number + 1 == stream->host_calls) unlock_managed(stream);
    if (call->function) call->function(call->data);
    else call->callback(call->handle, fault, call->data);
    stream->host_calls_done++;
    free(call);
    return NULL;
}

static int enqueue(struct host_call request) {
    struct stream *stream = request.stream = stream_of(request.handle);
    // Graphs hold only kernels here.
    if (stream->capture) return 900;
    request.not_before = turn_in(stream), request.number = stream->host_calls++;
    stream->commands++;
    struct host_call *call = malloc(sizeof *call);
    *call = request;
    pthread_t thread;
    if (pthread_create(&thread, NULL, call_in_turn, call)) abort();
    return pthread_detach(thread);
}

int cuLaunchHostFunc(struct stream *stream, void (*function)(void *), void *data) {
    MAY_FAIL();
    return enqueue((struct host_call){.handle = stream, .function = function, .data = data});
}

int cuStreamAddCallback(struct stream *stream, void (*callback)(struct stream *, int, void *), void *data, unsigned flags) {
    MAY_FAIL();
    return enqueue((struct host_call){.handle = stream, .callback = callback, .data = data});
}
