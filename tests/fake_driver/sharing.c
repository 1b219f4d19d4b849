// Bulk work that fills the GPU, and the ways past it: stream priorities and green contexts.
#include <stdlib.h>

#include "fake.h"

enum { RESIDENT_BLOCKS = 8 * 8, SMALLEST_PARTITION = 2, NOT_SUPPORTED = 801 };

struct resource {
    char header[96];
    unsigned multiprocessors;
};

static _Atomic u64 bulk_until, bulk_block;

int cuStreamCreate(struct stream **, unsigned);

void submit_bulk(struct stream *stream, unsigned blocks, u64 block) {
    stream->working_until = turn_in(stream) + blocks / RESIDENT_BLOCKS * block;
    if (stream->green) return;
    bulk_block = block;
    bulk_until = stream->working_until;
}

u64 past_bulk(const struct stream *stream) {
    u64 now = host_now(), until = bulk_until;
    return now >= until ? 0 : stream->urgent ? now + (until - now) % bulk_block : until;
}

int cuCtxGetStreamPriorityRange(int *least, int *greatest) { return *least = 0, *greatest = -5, 0; }

int cuStreamCreateWithPriority(struct stream **stream, unsigned flags, int priority) {
    return cuStreamCreate(stream, flags) ?: ((*stream)->urgent = priority < 0, 0);
}

int cuStreamGetPriority(struct stream *stream, int *priority) { return *priority = -5 * stream_of(stream)->urgent, 0; }

int cuDeviceGetDevResource(int device, struct resource *all, unsigned type) {
    return setting("FAKE_VERSION", 11040) < 12040 ? NOT_SUPPORTED : (all->multiprocessors = 8, 0);
}

int cuDevSmResourceSplitByCount(struct resource *part, unsigned *groups, const struct resource *all,
                                struct resource *rest, unsigned flags, unsigned least) {
    part->multiprocessors = SMALLEST_PARTITION;
    rest->multiprocessors = all->multiprocessors - SMALLEST_PARTITION;
    return *groups = 1, 0;
}

int cuDevResourceGenerateDesc(void **description, struct resource *resource, unsigned count) { return *description = resource, 0; }
int cuGreenCtxCreate(void **context, void *description, int device, unsigned flags) { return *context = malloc(1), flags != 1; }
int cuGreenCtxDestroy(void *context) { return free(context), 0; }

int cuGreenCtxStreamCreate(struct stream **stream, void *context, unsigned flags, int priority) {
    return cuStreamCreate(stream, flags) ?: ((*stream)->green = 1, 0);
}
